"""The type of a name or an attribute at the place where it is read."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache

from truestub.annotate.infer.calls import Callee, Calls
from truestub.annotate.infer.containers import Containers
from truestub.annotate.infer.fields import is_field
from truestub.annotate.infer.judge import TypedJudge
from truestub.annotate.infer.memo import Table
from truestub.annotate.infer.operators import binary
from truestub.annotate.infer.reaching import ANYWHERE, MOST_VALUES, Reach, Trace, reaching
from truestub.annotate.infer.slots import Slot
from truestub.index.resolve import Variable, full_name
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope
from truestub.index.syntax import default_of, dotted, is_constant
from truestub.model.types import (
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
    ClassOf,
    Instance,
    Literal,
    SelfType,
    Type,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    union,
    walk,
    without,
)

_Update = tuple[ast.operator, ast.expr]
_TYPE_IGNORE = re.compile(r"#\s*(?:type|pyright|pyrefly|ty):\s*ignore\b")
_NO_TRACE = Trace({}, needed_types=True)


class Variables:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._expressions = calls, (expressions := calls.expressions)
        self._hierarchy, self._annotations = expressions.hierarchy, expressions.annotations
        self._traits, self._slots = expressions.traits, expressions.slots
        self._signatures = expressions.signatures
        self.containers = Containers(expressions)
        self._types = Table[Slot, Type](expressions.memo)
        self._doubts = Table[Slot, bool](expressions.memo)
        self._later = Table[Slot, dict[Type, set[Scope]]](expressions.memo)
        self._traces = Table[tuple[Scope, str, bool], Trace](expressions.memo)
        self._plain_traces: dict[tuple[Scope, str, bool], Trace] = {}  # They need no types.
        self._assignments = cache(_assignments)

    def read(self, scope: Scope, node: ast.Name | ast.Attribute) -> Type | None:
        calls = self._calls
        symbol = calls.symbol(scope, node)
        if full_name(symbol) == "builtins.NotImplemented":
            return NOT_IMPLEMENTED
        if isinstance(symbol, Class):
            return ClassOf(Instance(symbol.ref))
        if isinstance(symbol, Module):
            return None
        if isinstance(symbol, Variable) and not isinstance(symbol.scope, Class):
            return self._at_use(scope, node, self._slots.variable(symbol), None)
        if callee := calls.callee(scope, node):
            return self._function(scope, node, callee)
        if not isinstance(node, ast.Attribute):
            return None
        receiver = self._expressions.own(scope, node.value)
        receiver = receiver.instance if isinstance(receiver, ClassOf) else receiver
        nominal = self._hierarchy.nominal(receiver)
        if nominal and node.attr in self._hierarchy.enum_members(
            self._hierarchy.index.cls(nominal.cls)
        ):
            return Literal(node.attr, nominal)
        slot = self.slot(scope, node)
        return self._at_use(scope, node, slot, receiver) if slot else None

    def _function(self, scope: Scope, node: ast.expr, callee: Callee) -> Type | None:
        calls = self._calls
        if callee.function.name == "__class__" and callee.receiver:
            return ClassOf(callee.receiver)
        if not self._traits(callee.function).is_property:
            return calls.as_value(callee)
        value = calls.invoke(callee)
        reaches = self._reaches(scope, node, ())
        return union(self._narrowed(value, each) for each in reaches) if value and reaches else None

    def slot(self, scope: Scope, node: ast.Name | ast.Attribute) -> Slot | None:
        """The variable or attribute that an expression reads."""
        symbol = self._calls.symbol(scope, node)
        if isinstance(symbol, Variable) and not isinstance(symbol.scope, Class):
            return self._slots.variable(symbol)
        if not isinstance(node, ast.Attribute) or isinstance(symbol, Module | Class | Function):
            return None
        receiver = without(self._expressions.own(scope, node.value), NONE)
        cls = self._hierarchy.class_of(
            receiver.instance if isinstance(receiver, ClassOf) else receiver
        )
        if cls is None or node.attr in self._hierarchy.enum_members(cls):
            return None
        _, member = self._hierarchy.member(cls, node.attr) or (None, None)
        if member and not isinstance(member, Variable) and not self._slots.is_shadowed(cls, member):
            return None
        return self._slots.attribute(cls, node.attr)

    def declaration(self, slot: Slot) -> Binding | None:
        """The write that gives it a type, which may be a parameter that has been decided."""
        first = slot.writes[0] if slot.writes else None
        if first and self._signatures.declares(first):
            return first
        return slot.declaration or self._signatures.decided_write(slot.writes)

    def class_variable(self, variable: Variable) -> Type | None:
        """The type of an attribute that a class body declares or sets."""
        assert isinstance(variable.scope, Class)
        slot = self._slots.attribute(variable.scope, variable.name)
        if slot and not slot.declaration:
            # The slot also holds the property that this attribute overrides.
            writes = tuple(each for each in slot.writes if each.kind is not Kind.DEFINITION)
            slot = replace(slot, writes=writes)
        return self.slot_type(slot) if slot else None

    def is_doubtful(self, slot: Slot) -> bool:
        """Whether a type checker, which goes by a variable's first value, may be wrong about it."""
        return self._doubts.get(slot, slot.owner, True, self._is_doubtful, slot)

    def is_field(self, slot: Slot) -> bool:
        """Whether the class has a field of a framework here, where an instance has a value."""
        writes = (
            w for w in slot.writes if w.value and isinstance(w.scope, Class) and slot.rewriters
        )
        return any(is_field(self._hierarchy, self._made(slot, w), slot.rewriters) for w in writes)

    def _made(self, slot: Slot, write: Binding) -> Type:
        """For a call of a class, an instance, whatever its type arguments are."""
        call = write.value
        cls = self._calls.symbol(write.scope, call.func) if isinstance(call, ast.Call) else None
        return Instance(cls.ref) if isinstance(cls, Class) else self._value(slot, write)

    def _is_doubtful(self, slot: Slot) -> bool:
        if self.is_field(slot) or any(each.is_type_alias for each in slot.writes):
            return True
        if declared := self.declaration(slot):
            return self._has_implicit_none(declared)
        if slot.home.module.is_stub:
            return False
        values = [write.value for write in slot.writes]
        if not self._is_filled(slot):
            if isinstance(slot.home, Function):
                return any(write.scope is not slot.home for write in slot.writes)
            if len(values) == 1 and slot.is_complete and not is_constant(values[0], None):
                return False
        type_ = self._expressions.joins.widen(self.slot_type(slot))
        if any(isinstance(part, Unknown) or len(alternatives(part)) > 1 for part in walk(type_)):
            return True
        # One type may also be the join of several, as `float` is of `0` and `0.5`.
        first = next((each for each in slot.writes if each.kind is Kind.ASSIGNMENT), None)
        initial = first and self._expressions.joins.widen(self._written(slot, first))
        return initial != type_ and not self.containers.is_uniform(slot)

    def _at_use(
        self, scope: Scope, node: ast.expr, slot: Slot, receiver: Type | None
    ) -> Type | None:
        here, assigned, has_walrus = self._assignments(slot, scope, dotted(node))
        is_local = slot.home is scope and len(here) == len(slot.writes)
        declared = self.declaration(slot)
        if slot.may_be_descriptor or has_walrus or self._is_filled(slot):
            here, assigned, is_local = [], {}, False

        def general() -> Type:
            type_ = self.slot_type(slot)
            if isinstance(slot.home, Class):
                seen = self._calls.seen_from(type_, slot.home, receiver)
                return seen or self._expressions.unknown(scope, node)
            return type_

        def on_entry() -> Type:
            if not is_local:
                return general()
            entry = [write for write in here if write.kind is Kind.PARAMETER]
            return self._written(slot, entry[0]) if entry else NEVER

        if not assigned and isinstance(on_entry(), Unknown):
            return None  # Spares the trace, as for most parameters of untyped code.
        types = []
        for reach in self._reaches(scope, node, assigned):
            if reach.origin is ANYWHERE:
                value = general()
            elif reach.origin is None or reach.origin not in assigned:
                value = on_entry()
            else:
                write = assigned[reach.origin]
                value = self._assigned(slot, write, general() if declared else None)
                if not is_local and _may_be_rewritten(slot, write, node):
                    value = (
                        general() if declared else union((value, *self._later_writes(slot, scope)))
                    )
            types.append(self._narrowed(value, reach))
        type_ = union(types)
        return None if type_ is NEVER or isinstance(type_, Unknown) else type_

    def _is_filled(self, slot: Slot) -> bool:
        """Whether it is an undeclared container, whose type depends on what is put into it."""
        if self.declaration(slot):
            return False
        if slot.is_fresh_container:
            return True
        if not self.containers.is_added_to(slot):
            return False
        values = (self._written(slot, w) for w in slot.writes if w.kind is not Kind.AUGMENTED)
        options = alternatives(union(values))
        return any(
            isinstance(o, Unknown) or is_instance_of(o, "dict", "list", "set") for o in options
        )

    def _later_writes(self, slot: Slot, scope: Scope) -> list[Type]:
        """What other functions may set a variable to while `scope` runs."""
        circular: dict[Type, set[Scope]] = {_circular(slot): set()}
        found = self._later.get(slot, slot.owner, circular, self._rewritten_by, slot)
        return [type_ for type_, scopes in found.items() if scopes != {scope}]

    def _rewritten_by(self, slot: Slot) -> dict[Type, set[Scope]]:
        found: dict[Type, set[Scope]] = {}
        for write in filter(_can_run_again, slot.writes):
            is_augmented = write.kind is Kind.AUGMENTED
            type_ = self.slot_type(slot) if is_augmented else self._written(slot, write)
            type_ = type_ if slot.is_set_by_holder else self._seen_by_others(slot, type_)
            found.setdefault(type_, set()).add(write.scope)
        return found

    def _assigned(self, slot: Slot, write: Binding, declared: Type | None) -> Type:
        """A variable's type right after a write. It narrows a union, as in a type checker."""
        if write.kind is Kind.AUGMENTED:
            return self.slot_type(slot)
        is_parameter = slot.writes[0].kind is Kind.PARAMETER
        if declared is None:
            return self._written(slot, write)
        if len(alternatives(declared)) == 1 and not is_parameter:
            return declared
        value = self._value(slot, write)
        fitting = [each for each in alternatives(declared) if self._hierarchy.fits(value, each)]
        return fitting[0] if len(fitting) == 1 and not isinstance(value, Instance) else value

    def _reaches(self, scope: Scope, node: ast.expr, binders: Collection[ast.AST]) -> list[Reach]:
        name = dotted(node)
        is_receiver = isinstance(scope, Function) and name == self._traits.receiver(scope)
        if name is None or (is_receiver and not binders):
            return [Reach(None)]
        key = (scope, name, bool(binders))
        trace = self._plain_traces.get(key)
        if trace is None:
            judge = TypedJudge(self._calls, scope) if isinstance(scope, Function) else None
            trace = self._traces.get(
                key, scope.outermost, _NO_TRACE, reaching, scope, name, binders, judge
            )
            if not trace.needed_types:
                self._plain_traces[key] = trace
        return trace.at(node)

    def _narrowed(self, type_: Type, reach: Reach) -> Type:
        if reach.not_none:
            type_ = without(type_, NONE)
        if reach.class_tested or (reach.tested and len(alternatives(type_)) > 1):
            return Unknown("a test narrows the value")
        return type_

    def slot_type(self, slot: Slot) -> Type:
        """The type that a variable can have anywhere."""
        return self._types.get(slot, slot.owner, _circular(slot), self._join_writes, slot)

    def _join_writes(self, slot: Slot) -> Type:
        unknown = Unknown(f"the type of `{slot.name}` is unknown")
        declared = self.declaration(slot)
        if self.is_field(slot):
            return Unknown(f"`{slot.name}` is a field, and an instance has its value instead")
        if declared and (len(slot.writes) == 1 or declared.kind is not Kind.PARAMETER):
            type_ = self._written(slot, declared)
        elif not slot.is_complete:
            return unknown
        else:
            is_filled = self._is_filled(slot)
            updates = {} if is_filled else _updates(slot)
            plain = (w for w in slot.writes if w.kind is not Kind.AUGMENTED and w not in updates)
            type_ = union(self._written(slot, write) for write in plain)
            if is_filled:
                type_ = self.containers.filled(slot, type_)
            else:
                type_ = self._updated(slot, type_, updates)
            if is_filled or not slot.is_set_by_holder:
                type_ = self._seen_by_others(slot, type_)
            # What starts as None or empty, and is set nowhere in sight, is set out of sight.
            is_blank = type_ in (NONE, NOT_IMPLEMENTED) or NEVER in walk(type_)
            if is_blank and not isinstance(slot.home, Function):
                return unknown
        if slot.is_set_in_class:  # It may be a descriptor.
            for cls in filter(None, map(self._hierarchy.class_of, alternatives(type_))):
                if self._hierarchy.member(cls, "__get__"):
                    return unknown
        return type_

    def _seen_by_others(self, slot: Slot, type_: Type) -> Type:
        """`Self` is the object that stored the value, which may not be the one that reads it."""
        return type_ if isinstance(slot.home, Function) else self._expressions.joins.detached(type_)

    def _updated(self, slot: Slot, type_: Type, updates: Mapping[Binding, _Update]) -> Type:
        for write, (operator, operand) in updates.items():
            value = self._expressions.type_of(write.scope, operand)
            if result := binary(self._annotations, type_, operator, value):
                type_ = self._expressions.joins.join((type_, result))
            elif isinstance(write.node, ast.AugAssign):
                unknown = self._expressions.unknown(write.scope, write.node.target)
                return first_unknown(value) or unknown
            else:
                type_ = union((type_, self._written(slot, write)))
        return type_

    def _written(self, slot: Slot, write: Binding) -> Type:
        if write.kind is Kind.PARAMETER and isinstance(write.scope, Function):
            return self._parameter(slot.name, write, write.scope)
        if decided := self._signatures.variable(write):
            return decided
        if write.annotation is not None:
            declared = self._annotations.read(write.scope, write.annotation)
            bare = full_name(self._expressions.index.resolve(write.scope, write.annotation))
            if bare not in ("typing.Final", "typing.ClassVar"):
                return union((declared, NONE)) if self._has_implicit_none(write) else declared
        return self._value(slot, write)

    def _value(self, slot: Slot, write: Binding) -> Type:
        if write.value is not None and write.kind is Kind.ASSIGNMENT and not write.is_type_alias:
            return self._expressions.type_of(write.scope, write.value)
        if write.value is not None and write.kind is Kind.LOOP:
            return self._expressions.items_in(write.scope, write.value)
        return Unknown(f"the type of `{slot.name}` is unknown")

    def _parameter(self, name: str, write: Binding, function: Function) -> Type:
        assert isinstance(write.node, ast.arg)
        declared = self._signatures.parameter(function, write.node)
        if declared is None:
            if function.owner and name == self._traits.receiver(function):
                receiver = SelfType(function.owner.ref)
                return ClassOf(receiver) if self._traits(function).takes_class else receiver
            return Unknown(f"the parameter `{name}` has no annotation")
        args = function.node.args
        if write.node is args.vararg:
            return self._annotations.instance("tuple", declared)
        if write.node is args.kwarg:
            return self._annotations.instance("dict", self._annotations.instance("str"), declared)
        return union((declared, NONE)) if self._has_implicit_none(write) else declared

    def _has_implicit_none(self, write: Binding) -> bool:
        """Whether a declaration reads `x: int = None`, with no comment that excuses it."""
        scope, declared = write.scope, None
        if isinstance(write.node, ast.arg) and isinstance(scope, Function):
            if is_constant(default_of(scope.node, write.node), None):
                declared = self._signatures.parameter(scope, write.node)
        elif write.annotation and is_constant(write.value, None):
            if not _TYPE_IGNORE.search(scope.module.source.line(write.node.lineno)):
                declared = self._annotations.read(scope, write.annotation)
        if declared is None or first_unknown(declared):
            return False
        return not self._hierarchy.fits(NONE, declared)


def _updates(slot: Slot) -> dict[Binding, _Update]:
    """Each `x += 1`, and each `x = x + 1` whose second `x` may have any of its values."""
    is_traced = isinstance(slot.home, Function) and len(slot.writes) < MOST_VALUES
    found: dict[Binding, _Update] = {}
    for write in slot.writes:
        match write.node:
            case ast.AugAssign(_, operator, operand):
                found[write] = operator, operand
            case ast.Assign([target], ast.BinOp(left, operator, operand)) if not is_traced:
                if dotted(left) and dotted(left) == dotted(target):
                    found[write] = operator, operand
    return found


def _circular(slot: Slot) -> Type:
    return Unknown(f"the type of `{slot.name}` depends on itself")


def _assignments(
    slot: Slot, scope: Scope, name: str | None
) -> tuple[list[Binding], dict[ast.AST, Binding], bool]:
    """A scope's writes to a name, those that assign by their statements, and if one is a `:=`."""
    if slot.is_attribute:
        here = [write for target, write in scope.names.attributes if dotted(target) == name]
    else:
        here = slot.by_scope.get(scope, [])
    assigning = (w for w in here if w.kind is not Kind.PARAMETER and not _only_declares(w))
    has_walrus = any(isinstance(write.node, ast.NamedExpr) for write in here)
    return here, {write.node: write for write in assigning}, has_walrus


def _can_run_again(write: Binding) -> bool:
    return isinstance(write.scope, Function) and write.scope.name != "__init__"


def _may_be_rewritten(slot: Slot, write: Binding, use: ast.expr) -> bool:
    """Whether a call stands between a write and a use: for an attribute, a call on its object."""
    source = write.scope.module.source
    between = source.data[source.end(write.node) : source.start(use)]
    if not isinstance(use, ast.Attribute) or not slot.is_attribute:
        return b"(" in between
    owner = re.escape(source.segment(use.value))
    return bool(re.search(rb"\b%s(?:\.\w+\(|\s*[,)])|super\(" % owner, between))


def _only_declares(write: Binding) -> bool:
    return isinstance(write.node, ast.AnnAssign) and write.value is None
