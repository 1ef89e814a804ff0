"""What one function's own body returns, whatever overrides it."""

from __future__ import annotations

import ast

from truestub.annotate.infer.calls import Calls
from truestub.annotate.infer.expressions import Expressions
from truestub.annotate.infer.flow import Chance, exits
from truestub.annotate.infer.joins import bounded, definite
from truestub.annotate.infer.judge import TypedJudge
from truestub.annotate.infer.memo import Table
from truestub.index.scopes import Function
from truestub.index.syntax import statements
from truestub.model.types import (
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
    Recursive,
    SelfType,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    members,
    substitute,
    union,
    walk,
    without,
)


class Bodies:
    def __init__(self, calls: Calls) -> None:
        self._calls, self._index = calls, calls.expressions.index
        self._types = Table[Function, Type](calls.expressions.memo)

    def returned(self, function: Function) -> Type:
        """The annotation that the body alone calls for. A placeholder returns nothing."""
        return self.closed(self._body(function), function)

    def _body(self, function: Function) -> Type:
        meanwhile = Recursive(function.ref)
        return self._types.get(function, function.outermost, meanwhile, self._read, function)

    def _read(self, function: Function) -> Type:
        if self._calls.expressions.traits(function).is_placeholder:
            return NEVER
        type_ = _body_type(self._calls, function)
        is_special = function.name.startswith("__") and function.name.endswith("__")
        type_ = without(type_, NOT_IMPLEMENTED) if is_special else type_
        return union(map(bounded, members(type_)))

    def closed(self, type_: Type, function: Function) -> Type:
        """Resolve recursion: a body that returns its own result adds nothing by that."""
        seen: set[Recursive] = set()
        pending = list(members(type_))
        kept: list[Type] = []
        for member in pending:
            if not isinstance(member, Recursive):
                kept.append(member)
            elif member not in seen:
                other = self._index.function(member.function)
                body = self._body(other)
                if self._types.is_under_way(other):
                    kept.append(member)
                    continue
                seen.add(member)
                owner = function.owner if member.is_direct else None
                pending += members(substitute(body, {}, SelfType(owner.ref) if owner else None))
        parts = [part for each in kept if not isinstance(each, Recursive) for part in walk(each)]
        is_relative = any(isinstance(part, SelfType | TypeVariable) for part in parts)
        if (
            any(isinstance(part, Recursive) for part in parts)
            or (seen and not kept)
            or (is_relative and not all(each.is_direct for each in seen))
        ):
            return Unknown(f"the result of `{function.name}` depends on itself")
        return union(kept)


def _body_type(calls: Calls, function: Function) -> Type:
    expressions = calls.expressions
    ending = exits(function.node.body, TypedJudge(calls, function))
    values = [node.value for node in ending.returns]
    returned = union(expressions.type_of(function, value) if value else NONE for value in values)
    if ending.falls is Chance.UNKNOWN and any(values) and NONE not in alternatives(returned):
        detail = "a context manager may swallow an error, so it may also return None"
        returned = union((returned, Unknown(detail, "unknown-flow")))
    elif ending.falls is not Chance.NO:
        returned = union((returned, NONE))
    return _generator(expressions, function, returned) if function.yields else returned


def _generator(expressions: Expressions, function: Function, returned: Type) -> Type:
    discarded = {n.value for n in statements(function.node.body) if isinstance(n, ast.Expr)}
    yielded = []
    for node in function.yields:
        if isinstance(node, ast.Yield):
            if node not in discarded:
                return Unknown("what is sent into the generator is unknown")
            yielded.append(expressions.type_of(function, node.value) if node.value else NONE)
            continue
        # A generator that delegates to itself yields nothing new there.
        for source in members(expressions.type_of(function, node.value)):
            if not (isinstance(source, Recursive) and source.function == function.ref):
                yielded.append(
                    expressions.item_of(source) or expressions.items_in(function, node.value)
                )
    instance = expressions.annotations.instance
    item = definite(union(yielded))
    if function.is_async:
        return instance("typing.AsyncGenerator", item, NONE)
    return instance("typing.Generator", item, NONE, NONE if returned is NEVER else returned)
