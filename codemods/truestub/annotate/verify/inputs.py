"""The signatures from which an expression takes its type, each with its distance."""

from __future__ import annotations

import ast
import enum
import heapq
import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.pyrefly.doubts import sources
from truestub.index.resolve import definitions
from truestub.index.scopes import Binding, Class, Function, Kind, Scope
from truestub.index.syntax import dotted, own_nodes
from truestub.model.types import ClassOf

_FARTHEST = 6
# What these give depends on the types of their arguments.
_GENERIC = {
    *("abs", "copy", "deepcopy", "dict", "enumerate", "frozenset", "get", "iter", "list", "max"),
    *("min", "next", "reversed", "round", "set", "sorted", "sum", "tuple", "zip"),
}
_FILLING = ("add", "append", "appendleft", "extend", "insert", "setdefault", "update")


class Role(enum.Enum):
    RESULT = enum.auto()
    ARGUMENTS = enum.auto()  # It is called here, so its parameters matter.
    VALUE = enum.auto()  # It is used without a call, so its whole signature matters.
    WRITER = enum.auto()  # It sets an attribute, whose type mypy takes only from typed functions.


class Written(NamedTuple):
    """An assignment that may get an annotation."""

    scope: Scope
    line: int
    name: str


class Input(NamedTuple):
    function: Function | Written | str  # A name, if it is used on an object of unknown class.
    role: Role | str  # Or the name of a parameter that is read.


_Step = tuple[int, Input | tuple[Scope, ast.AST]]


class Inputs:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def of(self, scope: Scope, nodes: Iterable[ast.AST], is_loose: bool) -> dict[Input, int]:
        """Unless loose, only what surely goes into the type: not tests, or most arguments."""
        order, found, seen = itertools.count(), dict[Input, int](), set[ast.AST]()
        queue = [(0, next(order), scope, node) for node in nodes]
        while queue:
            distance, _, place, node = heapq.heappop(queue)
            if node in seen or distance > _FARTHEST:
                continue
            seen.add(node)
            for length, step in self._steps(place, node, is_loose):
                if not isinstance(step, Input):
                    heapq.heappush(queue, (distance + length, next(order), *step))
                elif step.role is not Role.ARGUMENTS or not distance:
                    found[step] = min(found.get(step, 2 * _FARTHEST), distance + length)
        return found

    def _steps(self, scope: Scope, node: ast.AST, is_loose: bool) -> Iterator[_Step]:
        match node:
            case ast.Call(func, args, keywords):
                yield from self._call(scope, node, is_loose)
                if is_loose or (dotted(func) or "").rpartition(".")[2] in _GENERIC:
                    yield from ((0, (scope, each)) for each in (*args, *keywords))
            case ast.Name(ctx=ast.Del()):
                pass
            case ast.Name() | ast.Attribute():
                yield from self._read(scope, node, is_loose)
            case ast.JoinedStr() | ast.UnaryOp(ast.Not()) if not is_loose:
                pass
            case ast.Compare(ops=[ast.Is() | ast.IsNot() | ast.In() | ast.NotIn()]) if not is_loose:
                pass
            case ast.IfExp(_, body, orelse) if not is_loose:
                yield from ((0, (scope, each)) for each in (body, orelse))
            case _:
                yield from ((0, (scope, each)) for each in ast.iter_child_nodes(node))

    def _call(self, scope: Scope, call: ast.Call, is_loose: bool) -> Iterator[_Step]:
        evaluator, func = self._evaluator, call.func
        if isinstance(func, ast.Attribute):
            yield 0, (scope, func.value)
        if callee := evaluator.calls.callee(scope, func):
            for each in definitions(callee.function):
                yield from ((0, Input(each, role)) for role in (Role.RESULT, Role.ARGUMENTS))
                yield from _returned(each) if is_loose else ()
        elif isinstance(made := evaluator.own(scope, func), ClassOf):
            cls = evaluator.hierarchy.class_of(made.instance)
            for each in self._methods(cls, "__init__", "__new__"):
                yield 0, Input(each, Role.ARGUMENTS)
                yield (each.name == "__init__") * _FARTHEST, Input(each, Role.RESULT)
        else:
            yield 0, (scope, func)
            name = func.attr if isinstance(func, ast.Attribute) else "__call__"
            yield from ((0, Input(name, role)) for role in (Role.RESULT, Role.ARGUMENTS))

    def _methods(self, cls: Class | None, *names: str) -> Iterator[Function]:
        found = (self._evaluator.hierarchy.member(cls, name) for name in names if cls)
        return (each[1] for each in found if each and isinstance(each[1], Function))

    def _read(
        self, scope: Scope, node: ast.Name | ast.Attribute, is_loose: bool
    ) -> Iterator[_Step]:
        evaluator = self._evaluator
        if isinstance(node, ast.Attribute):
            yield 0, (scope, node.value)
        if slot := evaluator.variables.slot(scope, node):
            for write in slot.writes:
                yield from _written(write, slot.name, slot.is_attribute, is_loose)
            if isinstance(slot.home, Function):
                yield from ((1, (slot.home, each)) for each in _put_into(slot.home, slot.name))
        elif callee := evaluator.calls.callee(scope, node):
            is_property = evaluator.traits(callee.function).is_property
            for each in definitions(callee.function):
                yield 0, Input(each, Role.RESULT if is_property else Role.VALUE)
                yield from _returned(each) if is_loose and is_property else ()
        elif isinstance(node, ast.Attribute) and not evaluator.calls.symbol(scope, node):
            yield 0, Input(node.attr, Role.RESULT)  # Perhaps a property.


def _written(write: Binding, name: str, is_attribute: bool, is_loose: bool) -> Iterator[_Step]:
    scope = write.scope
    if write.kind is Kind.PARAMETER and isinstance(scope, Function):
        yield 0, Input(scope, name)
    elif isinstance(write.defines, Function):
        yield 0, Input(write.defines, Role.VALUE)
    elif write.annotation is None:
        yield 0, Input(Written(scope, write.node.lineno, name), Role.VALUE)
        yield from ((1, (scope, each)) for each in sources(write))
        if is_attribute and is_loose and isinstance(scope, Function):
            yield 1, Input(scope, Role.WRITER)
    elif is_loose and write.value:  # The value narrows a union.
        yield 3, (scope, write.value)


def _returned(function: Function) -> Iterator[_Step]:
    """pyright reads through a function that has no return annotation."""
    if not function.node.returns and not function.module.is_stub:
        yield from ((3, (function, each)) for each in results_of(function))


def results_of(function: Function) -> list[ast.expr]:
    nodes = own_nodes(function.node.body)
    given = (e.value for e in nodes if isinstance(e, ast.Return | ast.Yield | ast.YieldFrom))
    return [each for each in given if each]


def _put_into(function: Function, name: str) -> Iterator[ast.expr]:
    text = function.text
    if f"{name}.".encode() not in text and f"{name}[".encode() not in text:
        return
    for node in own_nodes(function.node.body):
        match node:
            case ast.Call(ast.Attribute(ast.Name(held), method), args) if held == name:
                yield from args if method in _FILLING else ()
            case ast.Assign([ast.Subscript(ast.Name(held), key)], value) if held == name:
                yield from (key, value)
