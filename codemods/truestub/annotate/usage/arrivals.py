"""The values that are seen to arrive in a parameter, directly or through other bare ones."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.memo import Table
from truestub.annotate.usage.callers import Argument, Callers
from truestub.annotate.usage.uses import Uses, uses_in
from truestub.index.scopes import Binding, Function, Kind, Scope
from truestub.index.syntax import default_of
from truestub.model.types import (
    ANY,
    NONE,
    Instance,
    Recursive,
    Signature,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    is_instance_of,
)

_FARTHEST = 4  # How many variables a value is followed back through.
_FEW_CALLS = 8
_UNSEEN = Unknown("a caller passes a value of unknown type")


class Arrivals:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._callers = evaluator, Callers(evaluator)
        self._found = Table[tuple[Binding, int], list[Type]](evaluator.memo)
        self._known = Table[tuple[Function, str, int], list[Type]](evaluator.memo)

    def every(self, function: Function, name: str) -> list[Type]:
        """What each call passes, or nothing if there may be calls that cannot be seen."""
        calls = self._callers(function)
        return [
            self._evaluator.own(each.scope, each.node) if self._is_readable(each) else _UNSEEN
            for each in (calls.passed[name] if calls.are_all else ())
        ]

    def _is_readable(self, argument: Argument) -> bool:
        for each in argument.around:
            if isinstance(each, ast.Lambda):
                own = {arg.arg for arg in ast.walk(each.args) if isinstance(arg, ast.arg)}
                if any(getattr(node, "id", None) in own for node in ast.walk(argument.node)):
                    return False
            else:
                self._evaluator.own(argument.scope, each)  # Tells its targets from other variables.
        return True

    def direct(self, function: Function, name: str) -> Iterator[Type]:
        """From the calls that are sure to be this function's."""
        for each in self._callers(function).passed[name]:
            if each.is_certain and self._is_readable(each):
                yield from self.sources(each.scope, each.node, reach=0)

    def has_unknown(self, function: Function, name: str) -> bool:
        """Whether a call that is sure to be its own passes a value of which nothing is known."""
        return any(
            not self._is_readable(each) or not any(self.sources(each.scope, each.node))
            for each in self._callers(function).passed[name]
            if each.is_certain
        )

    def keywords(self, function: Function, name: str) -> Iterator[tuple[str | None, Type]]:
        """What the calls put into `**name`."""
        for each in self._callers(function).passed[name]:
            if each.is_certain:
                is_readable = self._is_readable(each)
                yield (
                    each.keyword,
                    self._evaluator.own(each.scope, each.node) if is_readable else _UNSEEN,
                )

    def known(self, function: Function, name: str, reach: int = _FARTHEST) -> list[Type]:
        """Not all that may arrive. The arguments of a generic class may be unknown."""
        key = (function, name, reach)
        return self._known.get(key, function.outermost, None, self._gather, *key)

    def _gather(self, function: Function, name: str, reach: int) -> list[Type]:
        passed, found = self._callers(function).passed[name], list[Type]()
        # An override has its base's callers too, which a deep hierarchy would read at each level.
        for base in self._evaluator.relatives.overridden(function)[:1]:
            if len(passed) > _FEW_CALLS and not base.module.is_stub:
                shared = set(self._callers(base).passed[name])
                if shared.issubset(passed):
                    found += self.known(base, name, reach)
                    passed = [each for each in passed if each not in shared]
        for each in filter(self._is_readable, passed):
            found += self.sources(each.scope, each.node, reach)
        return list(dict.fromkeys(found))

    def stored_beside(self, function: Function, uses: Uses) -> Iterator[Type]:
        """What else is put into, or added to, the attributes in which a parameter is stored."""
        for node in uses.stored:
            target = node.target if isinstance(node, ast.AnnAssign) else node.targets[0]
            if isinstance(target, ast.Attribute):
                slot = self._evaluator.variables.slot(function, target)
                for write in slot.writes if slot and not slot.declaration else ():
                    if write.kind in (Kind.ASSIGNMENT, Kind.AUGMENTED) and write.value:
                        yield from self.sources(write.scope, write.value, reach=0)

    def sources(self, scope: Scope, node: ast.expr, reach: int = _FARTHEST) -> Iterator[Type]:
        options = alternatives(self._evaluator.own(scope, node))
        told = [each for each in options if not isinstance(each, Unknown | Recursive)]
        yield from (each for each in told if each is not ANY and not isinstance(each, TypeVariable))
        if len(told) == len(options):
            return
        match node:
            case ast.Lambda():
                yield Signature(None, _UNSEEN)
            case ast.IfExp(_, body, orelse):
                yield from (v for each in (body, orelse) for v in self.sources(scope, each, reach))
            case ast.BoolOp(ast.Or(), [*guards, last]):
                found = (v for each in guards for v in self.sources(scope, each, reach))
                yield from (each for each in found if each is not NONE)
                yield from self.sources(scope, last, reach)
            case ast.BinOp() | ast.UnaryOp():
                yield from self._inexact(scope, node, reach)
            case ast.Name() | ast.Attribute() if reach:
                slot = self._evaluator.variables.slot(scope, node)
                # A variable that is set twice, or tested, may no longer hold None here.
                keeps_none = slot and len(slot.writes) == 1 and _is_untested(scope, node)
                for write in slot.writes if slot and not _is_type_tested(scope, node) else ():
                    written = self._written(write, reach - 1)
                    yield from (each for each in written if each is not NONE or keeps_none)

    def _inexact(self, scope: Scope, node: ast.BinOp | ast.UnaryOp, reach: int) -> list[Instance]:
        """`float` for arithmetic whose result cannot be an integer, whatever else it is."""
        if isinstance(node, ast.UnaryOp):
            operands = [node.operand]
        elif isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.Pow | ast.Div):
            operands = [node.left, node.right]
        else:
            return []
        values = [value for each in operands for value in self.sources(scope, each, reach)]
        are_numbers = all(is_instance_of(each, "int", "float") for each in values)
        is_float = isinstance(node.op, ast.Div) or any(is_instance_of(v, "float") for v in values)
        is_float &= are_numbers  # A path is divided too.
        return [self._evaluator.annotations.instance("float")] * is_float

    def _written(self, write: Binding, reach: int) -> list[Type]:
        return self._found.get(
            (write, reach), write.scope.outermost, [], self._follow, write, reach
        )

    def _follow(self, write: Binding, reach: int) -> list[Type]:
        scope, node = write.scope, write.node
        found: list[Type] = []
        if isinstance(node, ast.arg) and isinstance(scope, Function):
            is_variadic = node in (scope.node.args.vararg, scope.node.args.kwarg)
            if not is_variadic and not self._evaluator.signatures.declares(write):
                if default := default_of(scope.node, node):
                    found += self.sources(scope.parent, default, reach)
                found += self.known(scope, node.arg, reach)
        elif write.kind is Kind.ASSIGNMENT and write.value:
            found += self.sources(scope, write.value, reach)
        elif write.kind is Kind.LOOP and isinstance(write.value, ast.List | ast.Tuple):
            found += (v for each in write.value.elts for v in self.sources(scope, each, reach))
        return list(dict.fromkeys(found))


def _is_untested(scope: Scope, node: ast.Name | ast.Attribute) -> bool:
    if not isinstance(node, ast.Name) or not isinstance(scope, Function):
        return False
    uses = uses_in(scope)[node.id]
    return not (uses.may_be_none or uses.may_be_false)


def _is_type_tested(scope: Scope, node: ast.Name | ast.Attribute) -> bool:
    if not isinstance(node, ast.Name) or not isinstance(scope, Function):
        return False
    return uses_in(scope)[node.id].is_type_tested
