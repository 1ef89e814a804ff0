"""What is asked of a parameter's value, in its function and wherever that hands it on."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.usage.callers import bind, target_of
from truestub.index.layout import Origin
from truestub.index.scopes import Function, Scope
from truestub.index.syntax import dotted, parameters
from truestub.model.types import Type

_FARTHEST = 3
_ITERATE = {
    *(
        "all",
        "any",
        "chain",
        "deque",
        "enumerate",
        "extend",
        "filter",
        "from_iterable",
        "frozenset",
    ),
    *("islice", "iter", "join", "list", "map", "max", "min", "set", "sorted", "sum", "tuple"),
    *("writelines", "zip", "zip_longest", "groupby", "union", "difference", "intersection"),
}
_BY_BUILTIN = {"len": "__len__", "reversed": "__reversed__", "next": "__next__"}
_BY_BUILTIN |= {"dict": "keys", "update": "keys", "OrderedDict": "keys"}
_ONLY_LOOK = {"isinstance", "repr", "str", "type", "id", "bool", "print", "format", "callable"}
_GIVE_ITEMS = ("items", "values", "get", "pop")
_SUBSCRIPTS = {ast.Load: "__getitem__", ast.Store: "__setitem__", ast.Del: "__delitem__"}


@dataclass
class Needs:
    members: set[str] = field(default_factory=set)
    calls: list[tuple[Function, ast.Call]] = field(default_factory=list)  # Of the value itself.
    declared: list[Type] = field(default_factory=list)  # By the parameters that it goes to.
    passes: int = 0  # How often it is gone through.
    is_stored: bool = False
    is_unpacked: bool = False
    is_truth_tested: bool = False
    is_type_tested: bool = False
    has_text_keys: bool = False
    uses_items: bool = False  # It asks something of what it holds.
    item_members: set[str] = field(default_factory=set)
    uses_result: bool = False  # Of a call of the value.
    escapes: bool = False  # To a place that may ask more of it.


def needs_of(evaluator: Evaluator, variables: Iterable[tuple[Function, str]]) -> Needs:
    search = _Search(evaluator)
    for function, name in variables:
        search.follow(function, name, _FARTHEST)
    return search.needs


class _Tree:
    def __init__(self, function: Scope) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.reads: dict[str | None, list[ast.expr]] = {}
        for node in (each for line in function.node.body for each in ast.walk(line)):
            self.parents.update(dict.fromkeys(ast.iter_child_nodes(node), node))
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                self.reads.setdefault(dotted(node), []).append(node)


_TREES: WeakKeyDictionary[Scope, _Tree] = WeakKeyDictionary()


def reads_of(function: Scope, name: str) -> Iterator[tuple[ast.expr, dict[ast.AST, ast.AST]]]:
    """The places where its body reads a dotted name, with the parent of each node."""
    if function not in _TREES:
        _TREES[function] = _Tree(function)
    tree = _TREES[function]
    return ((each, tree.parents) for each in tree.reads.get(name, ()))


class _Search:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self.needs = evaluator, Needs()
        self._seen: set[tuple[Function, str]] = set()

    def follow(self, function: Function, name: str, reach: int) -> None:
        if reach < 0:
            self.needs.escapes = True
        elif (function, name) not in self._seen:
            self._seen.add((function, name))
            for node, parents in reads_of(function, name):
                self._use(function, node, parents, reach)

    def _use(
        self, function: Function, node: ast.AST, parents: dict[ast.AST, ast.AST], reach: int
    ) -> None:
        needs = self.needs
        match parent := parents[node]:
            case ast.Attribute(attr=member):
                needs.members.add(member)
                if member in _GIVE_ITEMS and isinstance(call := parents[parent], ast.Call):
                    self._item(function, call, parents, reach)
            case ast.Subscript(value, _, context) if value is node:
                needs.members.add(_SUBSCRIPTS[type(context)])
                follow = self._use if isinstance(parent.slice, ast.Slice) else self._item
                escapes = needs.escapes
                follow(function, parent, parents, reach)
                needs.escapes = escapes  # Only a part of it goes there.
                needs.has_text_keys |= isinstance(getattr(parent.slice, "value", None), str)
            case ast.For() | ast.comprehension() | ast.Starred() | ast.YieldFrom():
                self._iterated()
                self._item(function, node, parents, reach)
            case ast.AsyncFor():
                needs.members.add("__aiter__")
            case ast.Compare(_, [ast.In() | ast.NotIn()], [container]) if container is node:
                needs.members.add("__contains__")
            case ast.BinOp(op=operator) | ast.AugAssign(op=operator):
                needs.members.add(f"__{type(operator).__name__.lower().removeprefix('bit')}__")
            case ast.Call(head) if head is node:
                needs.members.add("__call__")
                needs.calls.append((function, parent))
                needs.uses_result |= not isinstance(parents[parent], ast.Expr)
            case ast.Call():
                self._passed(function, parent, node, reach)
            case ast.keyword(None) | ast.Dict([None, *_]):
                needs.members.add("keys")
                needs.has_text_keys |= isinstance(parent, ast.keyword)
            case ast.keyword() if isinstance(outer := parents[parent], ast.Call):
                self._passed(function, outer, node, reach)
            case ast.IfExp(test) | ast.If(test) | ast.While(test) | ast.UnaryOp(_, test) if (
                test is node
            ):
                needs.is_truth_tested = True
            case ast.BoolOp() | ast.IfExp():
                self._use(function, parent, parents, reach)
            case ast.Assign([target, *_]) | ast.AnnAssign(target):
                self._assigned(function, target, reach)
            case ast.Compare(ops=[ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_]):
                needs.members.add("__lt__")
            case ast.Compare() | ast.FormattedValue():
                pass
            case _:
                needs.escapes |= not isinstance(parent, ast.Assert | ast.Expr)

    def _item(
        self, function: Function, node: ast.AST, parents: dict[ast.AST, ast.AST], reach: int
    ) -> None:
        """`node` is an item, or a loop goes through it."""
        if reach < 1:
            return
        inner = _Search(self._evaluator)
        if isinstance(loop := parents[node], ast.For | ast.comprehension):
            for name in (each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name)):
                inner.follow(function, name, 0)
        else:
            inner._use(function, node, parents, 0)
        found = inner.needs
        self.needs.item_members |= found.members
        self.needs.uses_items |= bool(found.members or found.declared or found.uses_items)

    def _iterated(self) -> None:
        self.needs.members.add("__iter__")
        self.needs.passes += 1

    def _assigned(self, function: Function, target: ast.expr, reach: int) -> None:
        receiver = self._evaluator.traits.receiver(function)
        match target:
            case ast.Tuple() | ast.List():
                self.needs.is_unpacked = self.needs.escapes = True
            case ast.Name(name):
                self.follow(function, name, reach)
            case ast.Attribute(ast.Name(holder), name) if holder == receiver and function.owner:
                self.needs.is_stored = True
                for each in function.owner.children:
                    if isinstance(each, Function) and f".{name}".encode() in each.text:
                        self.follow(each, f"{holder}.{name}", reach - 1)
            case _:
                self.needs.escapes = True

    def _passed(self, function: Function, call: ast.Call, node: ast.AST, reach: int) -> None:
        target = target_of(self._evaluator, function, call)
        if target and target.function.module.origin is not Origin.STDLIB:
            callee, bound = target.function, bind(call, target.function, target.is_bound)
            for arg in (each for each in parameters(callee.node) if bound.get(each.arg) is node):
                if declared := self._evaluator.signatures.parameter(callee, arg):
                    self.needs.declared.append(declared)
                elif not callee.module.is_stub:
                    self.follow(callee, arg.arg, reach - 1)
                return
        head = call.func
        name = head.attr if isinstance(head, ast.Attribute) else dotted(head)
        self.needs.is_type_tested |= name in ("isinstance", "callable", "hasattr", "type")
        self.needs.uses_items |= name in ("sum", "join", "writelines", "max", "min")
        if name in _ITERATE:
            self._iterated()
        elif name in _BY_BUILTIN:
            self.needs.members.add(_BY_BUILTIN[name])
        elif name not in _ONLY_LOOK:
            self.needs.escapes = True
