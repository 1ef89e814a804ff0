"""The element types of an undeclared list, set or dict, from all that is put into it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from truestub.annotate.infer.expressions import Expressions
from truestub.annotate.infer.slots import Slot
from truestub.index.scopes import Binding, Class, Function, Scope, enclosing
from truestub.index.syntax import Comprehension, FunctionNode, dotted
from truestub.model.types import (
    NEVER,
    Instance,
    Type,
    Unknown,
    alternatives,
    is_instance_of,
    union,
    walk,
)
from truestub.project.source import occurrences

_ADDERS = {"append", "appendleft", "add", "insert", "extend", "extendleft", "update", "setdefault"}
# Callees that only read a container that is passed to them.
_READERS = {
    *("all", "any", "bool", "chain", "copy", "deepcopy", "dict", "dumps", "enumerate", "filter"),
    *("frozenset", "isinstance", "iter", "len", "list", "map", "max", "min", "next", "print"),
    *("repr", "reversed", "set", "sorted", "str", "sum", "tuple", "zip", "cast"),
    *("join", "format", "debug", "info", "warning", "error", *_ADDERS),
}
_ADDS = re.compile(rb"\.(?:%s)\(|\[[^\n]*\] *[-+*/|]?=(?!=)" % "|".join(sorted(_ADDERS)).encode())

Addition = tuple[Type, ...]  # One type for a list or a set; a key and a value for a dict.


class _Tree(NamedTuple):
    parents: dict[ast.AST, ast.AST]
    by_name: dict[str, list[ast.expr]]


class Containers:
    def __init__(self, expressions: Expressions) -> None:
        self._expressions = expressions
        self._trees: dict[Scope, _Tree] = {}
        self._added_to: dict[Slot, bool] = {}
        self._uniform: set[Slot] = set()

    def is_uniform(self, slot: Slot) -> bool:
        """Whether `filled` found all of the container's elements to be of one type."""
        return slot in self._uniform

    def is_added_to(self, slot: Slot) -> bool:
        """Whether the text stores an item in a local variable, or calls `append` or the like."""
        if slot not in self._added_to:
            text = slot.home.text if isinstance(slot.home, Function) else b""
            ends = occurrences(text, slot.name.encode())
            self._added_to[slot] = any(_ADDS.match(text, end) for end in ends)
        return self._added_to[slot]

    def filled(self, slot: Slot, initial: Type) -> Type:
        """The container's type, given the types of the values that the variable is set to."""
        self._uniform.discard(slot)
        unknown = Unknown(f"not all that is put into `{slot.name}` is known")
        options = alternatives(initial)
        containers = [each for each in options if is_instance_of(each, "list", "set", "dict")]
        others = [each for each in options if each not in containers]
        first = containers[0] if containers else None
        if not isinstance(first, Instance):
            return unknown if list(self.additions(slot, 1)) else initial
        rows: list[Addition | None] = []
        for each in containers:
            rows.append(each.args if isinstance(each, Instance) and each.cls == first.cls else None)
        width = 2 if is_instance_of(first, "dict") else 1
        rows += self.additions(slot, width)
        known = [row for row in rows if row is not None and len(row) == width]
        if len(known) < len(rows) or any(map(_binds_two_names, slot.writes)):
            return unknown
        parts = (part for row in known for each in row for part in walk(each))
        if any(is_instance_of(part, "dict", "list", "set") for part in parts):
            if any(_takes_out(node, parents) for _, node, parents in self.uses(slot)):
                return unknown  # An inner container may be changed under another name.
        joins = self._expressions.joins
        columns = [{joins.widen(row[i]): None for row in known} for i in range(width)]
        if all(len(column.keys() - {NEVER}) == 1 for column in columns):
            self._uniform.add(slot)
        return union([Instance(first.cls, tuple(map(joins.join, columns))), *others])

    def additions(self, slot: Slot, width: int) -> Iterator[Addition | None]:
        """What each use puts in, or None for a use that may put in anything."""
        for scope, node, parents in self.uses(slot):
            parent = parents[node]
            # What came from elsewhere has its type already, whoever else gets to see it.
            is_handed_on = isinstance(parent, ast.Call | ast.keyword | ast.Assign)
            if _may_change(node, parent, parents) and (slot.is_fresh_container or not is_handed_on):
                is_plain = not _in_inner_scope(node, parents)
                yield self._addition(scope, node, parents, width) if is_plain else None

    def uses(self, slot: Slot) -> Iterator[tuple[Scope, ast.expr, dict[ast.AST, ast.AST]]]:
        for scope in self._users(slot):
            parents, by_name = self._parents_in(scope)
            for node in by_name.get(slot.name, ()):
                if isinstance(node, ast.Attribute) == slot.is_attribute:
                    yield scope, node, parents

    def _addition(
        self, scope: Scope, node: ast.expr, parents: dict[ast.AST, ast.AST], width: int
    ) -> Addition | None:
        def type_of(value: ast.expr) -> Type:
            return self._expressions.type_of(scope, value)

        def contents(value: ast.expr) -> Addition:
            if width == 2:
                return self._expressions.entries_in(scope, value)
            return (self._expressions.items_in(scope, value),)

        parent = parents[node]
        match parent, parents.get(parent):
            case ast.Attribute(attr=method), ast.Call(args=args, keywords=[]):
                if not args or any(isinstance(arg, ast.Starred) for arg in args):
                    return None
                if method in ("extend", "update"):
                    return contents(args[0]) if len(args) == 1 else None
                return tuple(map(type_of, args if method == "setdefault" else args[-1:]))
            case ast.Subscript(slice=key, ctx=ast.Store()), ast.Assign(value=value) | ast.AugAssign(
                value=value, op=ast.Add() | ast.Sub()
            ) if not isinstance(key, ast.Slice):
                return (type_of(key), type_of(value)) if width == 2 else (type_of(value),)
            case ast.AugAssign(op=ast.Add() | ast.BitOr(), value=value), _:
                return contents(value)
        return None

    def _users(self, slot: Slot) -> list[Scope]:
        home = slot.home
        if isinstance(home, Function) and not home.children:
            return [home]
        before = b"." if slot.is_attribute else b""
        modules = dict.fromkeys((home.module, *(write.scope.module for write in slot.writes)))
        scopes = [
            scope for module in modules for scope in module.scopes_mentioning(slot.name, before)
        ]
        if isinstance(home, Class):
            return scopes
        lookup = self._expressions.index.lookup
        meant = lookup(home, slot.name)
        inside = (scope for scope in scopes if home in enclosing(scope))
        return [scope for scope in inside if lookup(scope, slot.name) == meant]

    def _parents_in(self, scope: Scope) -> _Tree:
        if scope not in self._trees:
            parents, by_name = self._trees[scope] = _Tree({}, {})
            stack: list[ast.AST] = list(scope.node.body[::-1])
            while stack:
                node = stack.pop()
                if isinstance(node, ast.Name | ast.Attribute):
                    name = node.id if isinstance(node, ast.Name) else node.attr
                    by_name.setdefault(name, []).append(node)
                if not isinstance(node, FunctionNode | ast.ClassDef | ast.Name | ast.Constant):
                    children = list(ast.iter_child_nodes(node))
                    parents.update(dict.fromkeys(children, node))
                    stack += children[::-1]
        return self._trees[scope]


def _binds_two_names(write: Binding) -> bool:
    targets = write.node.targets if isinstance(write.node, ast.Assign) else ()
    return sum(isinstance(target, ast.Name) for target in targets) > 1


def _takes_out(node: ast.expr, parents: dict[ast.AST, ast.AST]) -> bool:
    """Whether a use gets at the container's items, other than to return one."""
    match parent := parents[node]:
        case ast.Subscript(value=value, ctx=ast.Load()):
            return value is node and not isinstance(parents[parent], ast.Return)
        case ast.Attribute(attr=method):
            return method in ("get", "items", "pop", "setdefault", "values")
        case ast.For(iter=iterable):
            return iterable is node
    return False


def _may_change(node: ast.expr, parent: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    match parent:
        case ast.Attribute(attr=method):
            return method in _ADDERS
        case ast.Subscript(value=value, ctx=context) if value is node:
            outer = parents[parent]
            changes_item = isinstance(outer, ast.Attribute | ast.Subscript) and _may_change(
                parent, outer, parents
            )
            return isinstance(context, ast.Store) or changes_item
        case ast.AugAssign(target=target):
            return target is node
        case ast.Assign(targets, value):
            return value is node and any(isinstance(target, ast.Name) for target in targets)
        case ast.keyword(arg=name):
            return name is not None and _may_change(node, parents[parent], parents)
        case ast.Call(func=callee):
            name = callee.attr if isinstance(callee, ast.Attribute) else dotted(callee)
            # What is passed on in the last statement can no longer change the result.
            return name not in _READERS and not isinstance(parents[parent], ast.Return | ast.Raise)
    return False


def _in_inner_scope(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> bool:
    while node in parents:
        node = parents[node]
        if isinstance(node, ast.Lambda | Comprehension):
            return True
    return False
