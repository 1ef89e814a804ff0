"""Which assignments can reach a use of a variable, and what tests it has passed on the way."""

from __future__ import annotations

import ast
import sys
from bisect import bisect_left
from collections.abc import Collection, Sequence
from typing import NamedTuple

from truestub.annotate.infer.flow import Chance, Judge
from truestub.index.scopes import Module, Scope
from truestub.index.syntax import (
    Comprehension,
    FunctionNode,
    dotted,
    is_constant,
    position,
    statements,
)
from truestub.project.source import occurrences

# The origin that stands for every assignment, once there are too many to tell apart.
ANYWHERE = ast.Pass(lineno=0, col_offset=0)
MOST_VALUES = 48
_STRAIGHT = (ast.Expr, ast.Assign, ast.AugAssign)
_CLASS_TESTS = {"isinstance", "issubclass", "callable", "type"}


class Reach(NamedTuple):
    origin: ast.stmt | None  # None for the value that the variable had on entry.
    not_none: bool = False
    tested: bool = False  # By a test that may pick among the members of a union.
    class_tested: bool = False  # By a test that may narrow any type.


State = frozenset[Reach]
_DEAD: State = frozenset()


class Trace(NamedTuple):
    uses: dict[ast.expr, State]
    needed_types: bool  # If not, it holds for good.

    def at(self, use: ast.expr) -> list[Reach]:
        return sorted(self.uses.get(use, ()), key=_source_order)


def reaching(scope: Scope, name: str, binders: Collection[ast.AST], judge: Judge | None) -> Trace:
    """The values at each use of a dotted name, where `binders` are the statements that set it."""
    tracer = _Tracer(name, _lines_with(scope, name.rpartition(".")[2]), binders, judge)
    tracer.block(scope.node.body, frozenset({Reach(None)}))
    return Trace(tracer.found, tracer.has_judged)


def _lines_with(scope: Scope, word: str) -> list[int]:
    source = scope.module.source
    start = 0 if isinstance(scope, Module) else source.start(scope.node)
    text = source.data if isinstance(scope, Module) else source.segment(scope.node)
    return [source.line_at(start + end - 1) for end in occurrences(text, word.encode())]


def _source_order(reach: Reach) -> tuple[object, ...]:
    return (position(reach.origin) if reach.origin else (0, 0), reach[1:])


class _Tracer:
    def __init__(
        self, name: str, lines: list[int], binders: Collection[ast.AST], judge: Judge | None
    ) -> None:
        self._name = name
        self._lines = [*lines, sys.maxsize]
        self._binders = binders
        self._judge = judge
        self._breaks = self._continues = _DEAD
        self.found: dict[ast.expr, State] = {}
        self.has_judged = False
        self._finals: dict[tuple[ast.stmt, Reach], State] = {}

    def block(self, block: Sequence[ast.stmt], state: State) -> State:
        for node in block:
            if not state:
                break
            state = self._statement(node, state)
            if len(state) > MOST_VALUES:
                state = frozenset(reach._replace(origin=ANYWHERE) for reach in state)
        return state

    def _statement(self, node: ast.stmt, state: State) -> State:
        if isinstance(node, _STRAIGHT) and not self._may_mention(node):
            return state
        match node:
            case ast.If(test, body, orelse):
                self._look(test, state)
                yes, no = self._test(test, state)
                after_yes, after_no = self.block(body, yes), self.block(orelse, no)
                if yes != no and self._ends_in_exit(body):  # As in `if x is None: fail()`.
                    after_yes = _DEAD
                return state if (after_yes, after_no) == (yes, no) else after_yes | after_no
            case ast.While() | ast.For() | ast.AsyncFor():
                return self._loop(node, state)
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    self._look(item.context_expr, state)
                entered = self._bound(node, state)
                after = self.block(node.body, entered)
                interrupted = entered | self._inside(node.body)
                return after | self._swallowed(node, interrupted) if after else interrupted
            case ast.Try() | ast.TryStar():
                return self._try(node, state)
            case ast.Match(subject, cases):
                self._look(subject, state)
                inner = state | self._bound(node, state)
                if self._mentions(subject):
                    inner = frozenset(reach._replace(class_tested=True) for reach in inner)
                return inner.union(*(self.block(case.body, inner) for case in cases))
        self._look(node, state)
        match node:
            case ast.Break():
                self._breaks |= state
            case ast.Continue():
                self._continues |= state
            case ast.Assert(test):
                return self._test(test, state)[0]
            case ast.Return() | ast.Raise():
                pass
            case _:
                return self._bound(node, state)
        return _DEAD

    def _ends_in_exit(self, block: Sequence[ast.stmt]) -> bool:
        match block[-1]:
            case ast.Expr(ast.Call() as call) if self._judge:
                self.has_judged = True
                return self._judge.call_returns(call) is Chance.NO
        return False

    def _swallowed(self, node: ast.With | ast.AsyncWith, interrupted: State) -> State:
        """The states that get past the block if a manager swallows an error."""
        judge, is_async = self._judge, isinstance(node, ast.AsyncWith)
        if judge is None or not self._inside(node.body):
            return _DEAD
        self.has_judged = True
        managers = [item.context_expr for item in node.items]
        unsure = [each for each in managers if judge.swallows(each, is_async) is not Chance.NO]
        if any(map(judge.is_waiting_for, unsure)):
            return frozenset(reach._replace(class_tested=True) for reach in interrupted)
        return interrupted if unsure else _DEAD

    def _loop(self, node: ast.While | ast.For | ast.AsyncFor, state: State) -> State:
        outer = self._breaks, self._continues
        self._breaks = self._continues = _DEAD
        if not isinstance(node, ast.While):
            self._look(node.iter, state)
        while True:
            if isinstance(node, ast.While):
                self._look(node.test, state)
                entered, left = self._test(node.test, state)
                left = _DEAD if is_constant(node.test, True) else left
            else:
                entered, left = self._bound(node, state), state
            again = state | self.block(node.body, entered) | self._continues
            if again == state:
                break
            state = again
        breaks = self._breaks
        self._breaks, self._continues = outer
        return breaks | self.block(node.orelse, left)

    def _try(self, node: ast.Try | ast.TryStar, state: State) -> State:
        interrupted = state | self._bound(node, state) | self._inside(node.body)
        after = self.block(node.orelse, self.block(node.body, state))
        for handler in node.handlers:
            after |= self.block(handler.body, interrupted)
        if node.finalbody:
            # It also runs on the way out by `break` or `continue`, and what it sets goes along.
            last = self._finally(node, interrupted | self._inside([node]))
            self._breaks |= last if self._breaks else _DEAD
            self._continues |= last if self._continues else _DEAD
        return self._finally(node, after)

    def _finally(self, node: ast.Try | ast.TryStar, state: State) -> State:
        """Once for each value, or a block nested in n others would be traced 2**n times."""
        if not node.finalbody:
            return state
        if not any(
            isinstance(inner, ast.Try | ast.TryStar) for inner in statements(node.finalbody)
        ):
            return self.block(node.finalbody, state)
        for reach in state:
            if (node, reach) not in self._finals:
                self._finals[node, reach] = self.block(node.finalbody, frozenset({reach}))
        return _DEAD.union(*(self._finals[node, reach] for reach in state))

    def _bound(self, node: ast.stmt, state: State) -> State:
        return frozenset({Reach(node)}) if state and node in self._binders else state

    def _inside(self, block: Sequence[ast.stmt]) -> State:
        return frozenset(Reach(node) for node in statements(block) if node in self._binders)

    def _look(self, node: ast.stmt | ast.expr, state: State) -> None:
        """Record the state at each use inside `node`."""
        if isinstance(node, ast.Name | ast.Attribute) and dotted(node) == self._name:
            self.found[node] = self.found[node] | state if node in self.found else state
        elif isinstance(node, FunctionNode | ast.ClassDef) or not self._may_mention(node):
            pass
        elif isinstance(node, ast.IfExp):
            yes, no = self._test(node.test, state)
            for part, known in ((node.test, state), (node.body, yes), (node.orelse, no)):
                self._look(part, known)
        elif isinstance(node, ast.BoolOp):
            for value in node.values:
                self._look(value, state)
                state = self._test(value, state)[isinstance(node.op, ast.Or)]
        else:
            if isinstance(node, Comprehension):
                for test in (test for each in node.generators for test in each.ifs):
                    state = self._test(test, state)[0]
            for child in ast.iter_child_nodes(node):
                parts = [child] if isinstance(child, ast.expr) else ast.iter_child_nodes(child)
                for inner in parts:
                    if isinstance(inner, ast.expr):
                        self._look(inner, state)

    def _test(self, test: ast.expr, state: State) -> tuple[State, State]:
        """The states in which a test is true, and false."""
        if not self._may_mention(test):
            return state, state
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                yes, no = self._test(operand, state)
                return no, yes
            case ast.BoolOp(operator, values):
                is_or = isinstance(operator, ast.Or)
                settled = _DEAD
                for value in values:
                    outcomes = self._test(value, state)
                    state, settled = outcomes[is_or], settled | outcomes[not is_or]
                return (settled, state) if is_or else (state, settled)
            case ast.Compare(left, [ast.Is() | ast.IsNot() as operator], [ast.Constant(None)]):
                if dotted(left) == self._name:
                    present = frozenset(reach._replace(not_none=True) for reach in state)
                    return (state, present) if isinstance(operator, ast.Is) else (present, state)
                return state, state
            case ast.Name() | ast.Attribute():
                if dotted(test) == self._name:
                    return frozenset(reach._replace(not_none=True) for reach in state), state
                return state, state
        if self._mentions(test):
            calls = (dotted(node.func) for node in ast.walk(test) if isinstance(node, ast.Call))
            by_class = not _CLASS_TESTS.isdisjoint(calls)
            state = frozenset(
                reach._replace(tested=True, class_tested=by_class or reach.class_tested)
                for reach in state
            )
        return state, state

    def _may_mention(self, node: ast.stmt | ast.expr) -> bool:
        return self._lines[bisect_left(self._lines, node.lineno)] <= (node.end_lineno or 0)

    def _mentions(self, node: ast.expr) -> bool:
        return self._may_mention(node) and any(dotted(n) == self._name for n in ast.walk(node))
