"""The questions about control flow that only types can answer."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from truestub.annotate.infer.calls import Calls
from truestub.annotate.infer.flow import Chance, exits, is_irrefutable
from truestub.annotate.infer.oracle import PENDING
from truestub.index.resolve import full_name
from truestub.index.scopes import Class, Function
from truestub.index.syntax import dotted, own_nodes, statements
from truestub.model.types import (
    NEVER,
    NONE,
    Instance,
    Literal,
    SelfType,
    Type,
    alternatives,
    first_unknown,
    is_instance_of,
)

_NEVER_SWALLOW = {"builtins.open", "_io.open", "tempfile.TemporaryDirectory"}


class TypedJudge:
    def __init__(self, calls: Calls, function: Function, outer: tuple[Function, ...] = ()) -> None:
        self._chain = (*outer, function)  # Managers can enter each other in a circle.
        self._calls, self._expressions = calls, calls.expressions
        self._hierarchy = calls.expressions.hierarchy
        self._function = function

    def call_returns(self, call: ast.expr) -> Chance:
        """A call is taken to return unless it is known not to: the extra None is never false."""
        expressions, function = self._expressions, self._function
        plain = call.value if isinstance(call, ast.Await) else call
        callee = isinstance(plain, ast.Call) and self._calls.callee(function, plain.func)
        if callee:
            if exits(callee.function.node.body, None).returns and not callee.function.node.returns:
                return Chance.YES  # Spares most callees a full inference.
            result = expressions.own(function, call)
        elif self._returns_values:
            result = expressions.type_of(function, call)
        else:
            result = expressions.own(function, call)
        return Chance.NO if result is NEVER else Chance.UNKNOWN if result is PENDING else Chance.YES

    @cached_property
    def _returns_values(self) -> bool:
        return any(node.value for node in exits(self._function.node.body, None).returns)

    def swallows(self, manager: ast.expr, is_async: bool) -> Chance:
        expressions, function = self._expressions, self._function
        if isinstance(manager, ast.Call):
            if full_name(self._calls.symbol(function, manager.func)) in _NEVER_SWALLOW:
                return Chance.NO
            name = (dotted(manager.func) or "").rpartition(".")[2]
            # Their stubs say `bool | None`, which by convention means that they do not.
            if name == "subTest" or (name.endswith("ExitStack") and b"suppress(" in function.text):
                return Chance.YES
            callee = self._calls.callee(function, manager.func)
            if callee and expressions.traits(callee.function).is_context_manager:
                return self._generator_swallows(callee.function)
        name = "__aexit__" if is_async else "__exit__"
        options = alternatives(expressions.type_of(function, manager))
        return max((self._exit_swallows(each, name) for each in options), default=Chance.NO)

    def _exit_swallows(self, manager: Type, name: str) -> Chance:
        if manager is NONE:
            return Chance.NO
        cls = self._hierarchy.class_of(manager)
        found = cls and self._hierarchy.member(cls, name)
        if not found or not isinstance(method := found[1], Function):
            return Chance.UNKNOWN
        options = alternatives(self._expressions.result(method))
        if all(
            each is NONE or (isinstance(each, Literal) and each.text == "False") for each in options
        ):
            return Chance.NO
        if first_unknown(self._expressions.result(method)):
            return Chance.UNKNOWN
        if not self._expressions.signatures.result(
            method
        ):  # Our own result, which takes in the overrides.
            return Chance.YES
        if method.module.is_stub or self._expressions.traits(method).is_placeholder:
            # By the typing convention, `bool` may swallow and `bool | None` does not.
            swallows = NONE not in options and any(is_instance_of(o, "bool") for o in options)
            return Chance.YES if swallows else Chance.NO
        values = [node.value for node in exits(method.node.body, None).returns if node.value]
        if all(isinstance(value, ast.Constant) and not value.value for value in values):
            return Chance.NO
        says_yes = any(isinstance(value, ast.Constant) and value.value for value in values)
        return Chance.YES if says_yes or NONE not in options else Chance.UNKNOWN

    def _generator_swallows(self, generator: Function) -> Chance:
        """A `@contextmanager` swallows what it catches around its `yield` and does not raise."""
        chance = Chance.NO
        for node in statements(generator.node.body):
            if not isinstance(node, ast.Try | ast.TryStar | ast.With | ast.AsyncWith):
                continue
            if not any(isinstance(inner, ast.Yield) for inner in own_nodes(node.body)):
                continue
            if isinstance(node, ast.Try | ast.TryStar):
                endings = [exits(handler.body, None) for handler in node.handlers]
                caught = any(each.falls or each.returns for each in endings)
                if caught or exits(node.finalbody, None).returns:
                    return Chance.YES
            elif generator not in self._chain:
                inner = TypedJudge(self._calls, generator, self._chain)
                for item in node.items:
                    is_async = isinstance(node, ast.AsyncWith)
                    chance = max(chance, inner.swallows(item.context_expr, is_async))
        return chance

    def is_waiting_for(self, node: ast.expr) -> bool:
        return self._expressions.type_of(self._function, node) is PENDING

    def misses(self, match: ast.Match) -> Chance:
        """Whether the subject can match no case."""
        subject = self._expressions.type_of(self._function, match.subject)
        if subject is PENDING:
            return Chance.UNKNOWN
        patterns = [p for case in match.cases if not case.guard for p in _choices(case.pattern)]
        covered = list(filter(None, map(self._covers, patterns)))
        values = [value for option in alternatives(subject) for value in self._values(option)]
        fits = self._hierarchy.fits
        is_total = all(any(fits(value, each) for each in covered) for value in values)
        return Chance.NO if is_total and not first_unknown(subject) else Chance.YES

    def _values(self, type_: Type) -> list[Type]:
        type_ = Instance(type_.cls) if isinstance(type_, SelfType) else type_
        if isinstance(type_, Instance):
            if is_instance_of(type_, "bool"):
                return [Literal("True", type_), Literal("False", type_)]
            cls = self._hierarchy.index.cls(type_.cls)
            names = self._hierarchy.enum_members(cls)
            if names and not self._hierarchy.derives_from(cls, "enum.Flag"):
                return [Literal(name, type_) for name in names]
        return [type_]

    def _covers(self, pattern: ast.pattern) -> Type | None:
        match pattern:
            case ast.MatchSingleton(value):
                return self._expressions.annotations.constant(value)
            case ast.MatchValue(value):
                type_ = self._expressions.own(self._function, value)
                return type_ if isinstance(type_, Literal) else None
            case ast.MatchClass(cls, patterns, _, keyword_patterns):
                symbol = self._expressions.index.resolve(self._function, cls)
                # `case float()` does not match an int, though an int passes for a float.
                if isinstance(symbol, Class) and symbol.name not in ("float", "complex"):
                    is_total = all(map(is_irrefutable, (*patterns, *keyword_patterns)))
                    return Instance(symbol.ref) if is_total else None
        return None


def _choices(pattern: ast.pattern) -> Iterator[ast.pattern]:
    if isinstance(pattern, ast.MatchOr):
        for each in pattern.patterns:
            yield from _choices(each)
    elif isinstance(pattern, ast.MatchAs) and pattern.pattern:
        yield from _choices(pattern.pattern)
    else:
        yield pattern
