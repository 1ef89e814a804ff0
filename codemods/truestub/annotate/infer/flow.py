"""Control flow: which `return` statements can run, and whether a body can run off its end."""

from __future__ import annotations

import ast
import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol


class Chance(enum.IntEnum):
    """Whether something can happen. `min` means "and", and `max` means "or"."""

    NO = 0
    UNKNOWN = 1
    YES = 2


class Judge(Protocol):
    """Answers the questions about flow that need types."""

    def call_returns(self, call: ast.expr) -> Chance: ...
    def swallows(self, manager: ast.expr, is_async: bool) -> Chance: ...
    def is_waiting_for(self, node: ast.expr) -> bool: ...
    def misses(self, match: ast.Match) -> Chance: ...


@dataclass
class Exits:
    falls: Chance = Chance.YES
    breaks: bool = False
    returns: list[ast.Return] = field(default_factory=list)

    def merge(self, other: Exits) -> Exits:
        """The exits of a choice between two paths."""
        falls = max(self.falls, other.falls)
        return Exits(falls, self.breaks or other.breaks, self.returns + other.returns)

    def then(self, other: Exits) -> Exits:
        """The exits of one path followed by another."""
        if self.falls is Chance.NO:
            return self
        falls = min(self.falls, other.falls)
        return Exits(falls, self.breaks or other.breaks, self.returns + other.returns)


def exits(block: Sequence[ast.stmt], judge: Judge | None) -> Exits:
    """How a block can end. Without a judge, whatever is in doubt is taken to go on.

    Types matter only for the last statement on each path, so the judge is spared the others.
    """
    result = Exits()
    for node in block:
        if result.falls is Chance.NO:
            break
        if step := _statement(node, judge if node is block[-1] else None):
            result = result.then(step)
    return result


def _statement(node: ast.stmt, judge: Judge | None) -> Exits | None:
    match node:
        case ast.Expr(ast.Call() as call) | ast.Expr(ast.Await(ast.Call()) as call) if judge:
            return Exits(judge.call_returns(call))
        case ast.Return():
            return Exits(Chance.NO, returns=[node])
        case ast.Raise() | ast.Continue():
            return Exits(Chance.NO)
        case ast.Break():
            return Exits(Chance.NO, breaks=True)
        case ast.Assert(test) if _truth(test) is False:
            return Exits(Chance.NO)
        case ast.If(test, body, orelse):
            if (truth := _truth(test)) is not None:
                return exits(body if truth else orelse, judge)
            return exits(body, judge if orelse else None).merge(exits(orelse, judge))
        case ast.While() | ast.For() | ast.AsyncFor():
            inside = exits(node.body, None)
            left = Exits(Chance.YES if inside.breaks else Chance.NO, returns=inside.returns)
            is_endless = isinstance(node, ast.While) and _truth(node.test)
            return left if is_endless else left.merge(exits(node.orelse, judge))
        case ast.With() | ast.AsyncWith():
            return _with(node, judge)
        case ast.Try() | ast.TryStar():
            return _try(node, judge)
        case ast.Match():
            return _match(node, judge)
    return None


def _with(node: ast.With | ast.AsyncWith, judge: Judge | None) -> Exits:
    result = exits(node.body, judge)
    if result.falls is Chance.YES or all(map(_cannot_raise, node.body)):
        return result
    is_async = isinstance(node, ast.AsyncWith)
    for item in node.items:
        swallows = judge.swallows(item.context_expr, is_async) if judge else Chance.YES
        result.falls = max(result.falls, swallows)
    return result


def _try(node: ast.Try | ast.TryStar, judge: Judge | None) -> Exits:
    result = exits(node.body, None if node.orelse else judge).then(exits(node.orelse, judge))
    for handler in node.handlers:
        result = result.merge(exits(handler.body, judge))
    final = exits(node.finalbody, None)
    if final.falls is Chance.NO:  # `finally` overrules whatever was under way.
        return final
    return Exits(result.falls, result.breaks or final.breaks, result.returns + final.returns)


def _match(node: ast.Match, judge: Judge | None) -> Exits:
    result = Exits(Chance.NO)
    for case in node.cases:
        result = result.merge(exits(case.body, judge))
        if case.guard is None and is_irrefutable(case.pattern):
            return result
    if result.falls is not Chance.YES:
        result.falls = max(result.falls, judge.misses(node) if judge else Chance.YES)
    return result


def is_irrefutable(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchAs):
        return pattern.pattern is None or is_irrefutable(pattern.pattern)
    return isinstance(pattern, ast.MatchOr) and any(map(is_irrefutable, pattern.patterns))


def _truth(test: ast.expr) -> bool | None:
    return bool(test.value) if isinstance(test, ast.Constant) else None


def _cannot_raise(node: ast.stmt) -> bool:
    return isinstance(node, ast.Return) and isinstance(node.value, ast.Constant | None)
