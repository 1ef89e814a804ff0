"""The type of an expression: from our own analysis where that is exact, else from the oracle."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable

from truestub.annotate.infer.bodies import Bodies
from truestub.annotate.infer.calls import Calls
from truestub.annotate.infer.expressions import Expressions, Facts
from truestub.annotate.infer.fields import is_descriptor
from truestub.annotate.infer.joins import bounded, definite
from truestub.annotate.infer.memo import Table
from truestub.annotate.infer.operators import binary, unary
from truestub.annotate.infer.oracle import PENDING, Oracle
from truestub.annotate.infer.variables import Variables
from truestub.index.layout import Origin
from truestub.index.resolve import definitions
from truestub.index.scopes import Binding, Class, Function, Kind, Scope
from truestub.index.syntax import Comprehension, position
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    SCALARS,
    FixedTuple,
    Instance,
    Literal,
    Recursive,
    Type,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    is_recursive,
    union,
    walk,
    without,
)

_CIRCULAR: Type = Unknown("a value depends on itself")

_PLAIN_COMPARISONS = (*SCALARS, "dict", "frozenset", "list", "set", "tuple")


class Evaluator(Expressions):
    """`weigh` gives the evidence that decides the result of a function that has no annotation."""

    def __init__(
        self,
        facts: Facts,
        weigh: Callable[[Function, Evaluator], Evidence],
        oracle: Oracle | None = None,
    ) -> None:
        super().__init__(facts)
        self._weigh, self._oracle = weigh, oracle
        self._types = Table[ast.expr, Type](self.memo)
        self.results = Table[Function, Evidence](
            self.memo, keeps=lambda each: not is_recursive(each.type), decides_sites=True
        )
        self.calls = Calls(self)
        self.variables = Variables(self.calls)
        self.bodies = Bodies(self.calls)

    def result(self, function: Function) -> Type:
        if declared := self.signatures.result(function):
            return declared
        found = self.proposal(function)
        if not isinstance(found.type, Unknown):
            self.memo.depend_on(frozenset([found.site]))
        return found.type

    def proposal(self, function: Function) -> Evidence:
        return self.results.get(function, function.outermost, None, self._weigh, function, self)

    def type_of(self, scope: Scope, node: ast.expr) -> Type:
        own = self.own(scope, node)
        is_settled = first_unknown(own) is None and ANY not in alternatives(own)
        if (
            is_settled
            or self._oracle is None
            or _is_composed(node)
            or self._is_hopeless(scope, node)
        ):
            return own
        answer = self._oracle.ask(scope, node)
        if answer is None or (
            answer is not PENDING and (first_unknown(answer) or _is_vague(answer))
        ):
            return own
        return self._unless_field(scope, node, answer) or own

    def _unless_field(self, scope: Scope, node: ast.expr, answer: Type) -> Type | None:
        """A checker gives a model's field for its value, where only it knows the model."""
        cls = self.hierarchy.class_of(answer)
        if isinstance(node, ast.Attribute) and cls and cls.module.origin is not Origin.STDLIB:
            if not is_descriptor(self.hierarchy, cls) and self._may_be_field(cls):
                holder = self.type_of(scope, node.value)
                if holder is PENDING:
                    return holder
                owner = self.hierarchy.class_of(without(holder, NONE))
                slot = owner and self.slots.attribute(owner, node.attr)
                return None if slot and self.variables.is_field(slot) else answer
        return answer

    def _may_be_field(self, cls: Class) -> bool:
        """To ask about the holder costs a round, so it is done only for classes so named."""
        return any(each.name.endswith(("Field", "Column")) for each in self.hierarchy.mro(cls))

    def _is_hopeless(self, scope: Scope, node: ast.expr) -> bool:
        """Whether it starts from an untyped, untested parameter, as `x.items()[0]` may."""
        while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
            node = node.func if isinstance(node, ast.Call) else node.value
        if not isinstance(node, ast.Name) or not isinstance(scope, Function):
            return False
        match scope.names.bindings.get(node.id):
            case [Binding(kind=Kind.PARAMETER) as write] if node not in self.hidden:
                if self.signatures.declares(write):
                    return False
                text = scope.text
                is_tested = b"isinstance" in text or b"type(" in text or b"match " in text
                return not is_tested and isinstance(self.own(scope, node), Unknown)
        return False

    def own(self, scope: Scope, node: ast.expr) -> Type:
        if isinstance(node, ast.Constant):
            return self.annotations.constant(node.value)
        return self._types.get(node, scope.outermost, _CIRCULAR, self._own, scope, node)

    def _own(self, scope: Scope, node: ast.expr) -> Type:
        evaluate = self._item if node in self.hidden else self._evaluate
        return evaluate(scope, node) or self.unknown(scope, node)

    def _evaluate(self, scope: Scope, node: ast.expr) -> Type | None:
        instance = self.annotations.instance
        match node:
            case ast.Name() | ast.Attribute():
                return self.variables.read(scope, node)
            case ast.Call():
                return self.calls.call(scope, node)
            case ast.JoinedStr():
                return instance("str")
            case ast.UnaryOp(operator, operand):
                if isinstance(operator, ast.Not):
                    return instance("bool")
                return unary(self.annotations, operator, self.own(scope, operand))
            case ast.BinOp():
                return self._arithmetic(scope, node)
            case ast.Compare():
                return instance("bool") if self._compares_plainly(scope, node) else None
            case ast.BoolOp():
                return self._boolean(scope, node)
            case ast.IfExp(_, body, orelse):
                return union((self.type_of(scope, body), self.type_of(scope, orelse)))
            case ast.NamedExpr(_, value):
                return self.type_of(scope, value)
            case ast.Await(value):
                return self.argument_as(self.own(scope, value), "typing.Awaitable")
            case ast.Subscript():
                return self._subscript(scope, node)
        return self._display(scope, node)

    def _arithmetic(self, scope: Scope, node: ast.BinOp) -> Type | None:
        chain = [node]  # In a loop, because generated code chains thousands of operators.
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        result: Type | None = self._operand(scope, chain[-1].left)
        for step in reversed(chain):
            if result is None or isinstance(result, Unknown):
                return None
            result = binary(self.annotations, result, step.op, self._operand(scope, step.right))
        return result

    def _operand(self, scope: Scope, node: ast.expr) -> Type:
        """In `super().size() + 1`, the base's annotation would wait for this very override."""
        match node, scope:
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), name) as head), Function(
                owner=Class() as owner
            ) if name == scope.name:
                callee = self.calls.callee(scope, head)
                if callee and self._runs_own_body(callee.function, owner):
                    return self.bodies.returned(callee.function)
        return self.own(scope, node)

    def _runs_own_body(self, base: Function, caller: Class) -> bool:
        """Whether it is bare, and no other class can come between it and a caller's `super()`."""
        is_plain = not (base.node.decorator_list or base.is_async or base.module.is_stub)
        if not is_plain or self.signatures.result(base) or len(definitions(base)) > 1:
            return False
        return not any(e.has_several_bases for e in self.index.survey.descendants(caller.name))

    def _display(self, scope: Scope, node: ast.expr) -> Type | None:
        instance = self.annotations.instance
        if isinstance(node, Comprehension):
            self._hide_targets(node)
        match node:
            case ast.Tuple(items) if not any(isinstance(item, ast.Starred) for item in items):
                return FixedTuple(tuple(bounded(definite(self.type_of(scope, i))) for i in items))
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return instance(type(node).__name__.lower(), self._elements(scope, items))
            case ast.ListComp(item):
                return instance("list", self._elements(scope, [item]))
            case ast.SetComp(item):
                return instance("set", self._elements(scope, [item]))
            case ast.GeneratorExp(item):
                is_async = any(each.is_async for each in node.generators)
                if not is_async and not any(isinstance(n, ast.Await) for n in ast.walk(item)):
                    return instance("typing.Iterator", self._elements(scope, [item]))
            case ast.DictComp(key, value):
                return self._dict(scope, [(key, value)])
            case ast.Dict(keys, values):
                return self._dict(scope, zip(keys, values, strict=True))
        return None

    def _hide_targets(self, node: Comprehension) -> None:
        """A comprehension's targets are not the function's variables of the same name."""
        parts = (part for each in node.generators for part in ast.walk(each.target))
        targets = {part.id for part in parts if isinstance(part, ast.Name)}
        outside = set(ast.walk(node.generators[0].iter))
        for name in ast.walk(node):
            if isinstance(name, ast.Name) and name.id in targets and name not in outside:
                other = self.hidden.get(name)
                if other is None or position(other) < position(node):  # The innermost binds it.
                    self.hidden[name] = node

    def _item(self, scope: Scope, name: ast.expr) -> Type | None:
        match self.hidden[name].generators:
            case [ast.comprehension(ast.Name(), iterable, [], 0)]:
                return self.item_of(self.own(scope, iterable))
        return None

    def _elements(self, scope: Scope, items: Iterable[ast.expr]) -> Type:
        types = (
            self.items_in(scope, item.value)
            if isinstance(item, ast.Starred)
            else self.type_of(scope, item)
            for item in items
        )
        return self.joins.join(types)

    def _dict(self, scope: Scope, pairs: Iterable[tuple[ast.expr | None, ast.expr]]) -> Type:
        entries = [
            (self.type_of(scope, key), self.type_of(scope, value))
            if key
            else self.entries_in(scope, value)
            for key, value in pairs
        ]
        keys = self.joins.join(key for key, _ in entries)
        return self.annotations.instance("dict", keys, self.joins.join(v for _, v in entries))

    def _subscript(self, scope: Scope, node: ast.Subscript) -> Type | None:
        container = self.own(scope, node.value)
        if isinstance(node.slice, ast.Slice):
            if is_instance_of(container, "str", "bytes", "list", "tuple"):
                return self.joins.widen(container)
            return None
        match container, node.slice:
            case FixedTuple(items), ast.Constant(int(number)) if number < len(items):
                item: Type | None = items[number]
            case Instance(_, (_, value)), _ if is_instance_of(container, "dict"):
                item = value
            case _ if is_instance_of(container, "str"):
                item = self.annotations.instance("str")
            case _ if is_instance_of(container, "list", "tuple"):
                is_index = is_instance_of(self.own(scope, node.slice), "int")
                item = self.item_of(container) if is_index else None
            case _:
                item = None
        # An item of a union type may have been narrowed by a test.
        return item if item and len(alternatives(item)) == 1 else None

    def _compares_plainly(self, scope: Scope, node: ast.Compare) -> bool:
        """Arrays, tensors and query builders give other things than bool for `<` and `==`."""
        operands = [node.left, *node.comparators]
        for index, operator in enumerate(node.ops):
            if isinstance(operator, ast.Is | ast.IsNot | ast.In | ast.NotIn):
                continue
            for operand in operands[index : index + 2]:
                for option in alternatives(self.own(scope, operand)):
                    is_plain = option is NONE or isinstance(option, FixedTuple)
                    if not is_plain and not is_instance_of(option, *_PLAIN_COMPARISONS):
                        return False
        return True

    def _boolean(self, scope: Scope, node: ast.BoolOp) -> Type | None:
        *guards, last = node.values
        types = [self.own(scope, guard) for guard in guards]
        if isinstance(node.op, ast.Or):
            types = [without(each, NONE) for each in types]
        elif not all(is_instance_of(o, *SCALARS) for each in types for o in alternatives(each)):
            return None
        types.append(self.own(scope, last))
        options = [option for each in types for option in alternatives(each)]
        if any(isinstance(option, Unknown | Recursive) or option is NEVER for option in options):
            return None
        return union(option.base if isinstance(option, Literal) else option for option in types)


def _is_vague(answer: Type) -> bool:
    """Whether a checker's `Any` stands in for what it could not tell, as it mostly does.

    The exception is `dict[str, Any]`, which is how authors themselves describe such a value.
    """
    classes = (part for part in walk(answer) if isinstance(part, Instance | FixedTuple))
    return any(
        ANY in (each.items if isinstance(each, FixedTuple) else each.args)
        for each in classes
        if not (isinstance(each, Instance) and each.cls.name in ("dict", "Mapping", "Coroutine"))
    )


def _is_composed(node: ast.expr) -> bool:
    """Whether the oracle has been asked about each part, so that the whole adds nothing."""
    return isinstance(node, ast.IfExp | ast.Tuple | ast.List | ast.Set | ast.Dict | ast.Constant)
