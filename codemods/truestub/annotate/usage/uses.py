"""What a function's body does with each of its parameters."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from truestub.index.scopes import Function
from truestub.index.syntax import Comprehension, FunctionNode, dotted, is_constant

_TYPE_TESTS = re.compile(r"(?i)(.*\.)?(_?is_?\w+|callable|hasattr|getattr|type|cast)")
_TESTING = ast.If | ast.IfExp | ast.While
_TEXT_ONLY = ("casefold", "isdecimal", "isidentifier", "isnumeric", "isprintable")
_TEXT_OR_BYTES = {
    *("endswith", "lstrip", "partition", "removeprefix", "removesuffix"),
    *("rfind", "rpartition", "rsplit", "rstrip", "startswith", "strip"),
}
# Patterns, trees, tables and tokenizers have these too, but hardly take the same arguments.
_SHARED = {
    "find": r"\W+",
    "replace": r"\W+\0.*",
    "split": r"\W+",
    "encode": r"(?i)(utf|ascii|latin|iso.?8859|idna).*",
}


@dataclass
class Uses:
    members: set[str] = field(default_factory=set)  # That the value must have.
    passes: list[ast.Call] = field(default_factory=list)  # On every path that has a value.
    compared: list[ast.expr] = field(default_factory=list)
    combined: list[ast.expr] = field(default_factory=list)  # By arithmetic.
    assigned: list[ast.expr | None] = field(default_factory=list)
    stored: list[ast.Assign | ast.AnnAssign] = field(default_factory=list)  # Like `passes`.
    is_text: bool = False  # It gets a call that only a string answers.
    may_be_false: bool = False  # A test of its truth may be one for None.
    may_be_none: bool = False
    is_index: bool = False  # It is used where only an integer will do.
    is_type_tested: bool = False
    tested_classes: list[ast.expr] = field(default_factory=list)  # By `isinstance`.


_READ: WeakKeyDictionary[Function, dict[str, Uses]] = WeakKeyDictionary()


def uses_in(function: Function) -> dict[str, Uses]:
    if function in _READ:
        return _READ[function]
    found = _READ[function] = defaultdict(Uses)

    def visit(node: ast.AST, doubted: frozenset[str], is_nested: bool) -> None:
        """`doubted` has the names that a test around the node mentions; "*" is all of them."""
        if isinstance(node, ast.Try) and node.handlers:
            doubted |= {"*"}
        for name, value in _assignments(node):
            found[name].assigned.append(value)
        if isinstance(node, ast.If | ast.IfExp):
            doubted |= _used_two_ways(node)
        is_nested |= isinstance(node, FunctionNode | ast.ClassDef | ast.Lambda | Comprehension)
        inner = doubted | _tested(node) if isinstance(node, _TESTING) else doubted
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.Name | ast.Constant | ast.expr_context):
                visit(child, inner, is_nested)
            elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Load):
                _note(found[child.id], child, node)
        if isinstance(node, ast.Call) and not is_nested and "*" not in doubted:
            for each in (*node.args, *(keyword.value for keyword in node.keywords)):
                if isinstance(each, ast.Name) and each.id not in doubted:
                    found[each.id].passes.append(node)
            if (text := _used_as_text(node)) and text not in doubted:
                found[text].is_text = True
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(node.value, ast.Name):
            if not is_nested and doubted.isdisjoint(("*", node.value.id)):
                found[node.value.id].stored.append(node)

    for line in function.node.body:
        visit(line, frozenset(), False)
    return found


def _used_as_text(call: ast.Call) -> str | None:
    """Bytes have most methods of a string, but not with a string for an argument."""
    match call:
        case ast.Call(ast.Attribute(ast.Name(name), method), arguments):
            items = (item for each in arguments for item in getattr(each, "elts", [each]))
            values = (each.value for each in items if isinstance(each, ast.Constant))
            texts = [each for each in values if isinstance(each, str)]
            if method in _SHARED:
                return name if re.fullmatch(_SHARED[method], "\0".join(texts)) else None
            return name if method in _TEXT_ONLY or (method in _TEXT_OR_BYTES and texts) else None
    return None


def _tested(node: ast.If | ast.IfExp | ast.While) -> set[str]:
    """The names in a test that says more of them than whether they are there."""
    parts = ast.walk(node.test)
    plain = (each for each in parts if not (isinstance(each, ast.Call) and _used_as_text(each)))
    telling = (
        e
        for e in plain
        if isinstance(e, ast.Call) or (isinstance(e, ast.Compare) and not _is_none_test(e))
    )
    return {name.id for each in telling for name in ast.walk(each) if isinstance(name, ast.Name)}


def _used_two_ways(node: ast.If | ast.IfExp) -> set[str]:
    """The names that both branches use, but do not hand to the same function."""
    if not node.orelse:
        return set()
    first, second = (_takers(e if isinstance(e, list) else [e]) for e in (node.body, node.orelse))
    return {name for name in first.keys() & second.keys() if first[name].isdisjoint(second[name])}


def _takers(branch: Iterable[ast.AST]) -> dict[str, set[str]]:
    """For each name that is used, the functions that it is passed to."""
    found: dict[str, set[str]] = defaultdict(set)
    for each in (node for part in branch for node in ast.walk(part)):
        if isinstance(each, ast.Name):
            found.setdefault(each.id, set())
        elif isinstance(each, ast.Call):
            for name in _names((*each.args, *(named.value for named in each.keywords))):
                found[name].add(dotted(each.func) or "")
    return found


def _names(nodes: Iterable[ast.expr]) -> set[str]:
    return {each.id for each in nodes if isinstance(each, ast.Name)}


def _is_none_test(node: ast.Compare) -> bool:
    return len(node.ops) == 1 and is_constant(node.comparators[0], None)


def _assignments(node: ast.AST) -> list[tuple[str, ast.expr | None]]:
    """The value is None where it is not plain to see."""
    if isinstance(node, ast.Assign) and (names := _names(node.targets)):
        return [(name, node.value) for name in names]
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        is_division = isinstance(node.op, ast.Div)
        return [
            (
                node.target.id,
                ast.copy_location(ast.Constant(0.5), node) if is_division else node.value,
            )
        ]
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = zip(targets, values, strict=True)
            return [(each.id, value) for each, value in pairs if isinstance(each, ast.Name)]
        case ast.NamedExpr(ast.Name(name), value) | ast.For(
            ast.Name(name), ast.Constant() as value
        ):
            return [(name, value)]
        case ast.For(ast.Name(name), ast.List(values) | ast.Tuple(values)):
            return [(name, value) for value in values]
    stores = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.Name))
    return [(each.id, None) for each in stores if not isinstance(each.ctx, ast.Load)]


def _note(uses: Uses, name: ast.Name, parent: ast.AST) -> None:
    match parent:
        case ast.Attribute(attr=member):
            uses.members.add(member)
            uses.is_type_tested |= member == "__class__"
        case ast.Subscript(value=value) if value is name:
            uses.members.add("__getitem__")
        case ast.Subscript() | ast.Slice() | ast.Call(ast.Name("range")):
            uses.is_index = True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            uses.combined.append(right if left is name else left)
        case ast.For(iter=value) | ast.comprehension(iter=value) | ast.Starred(value=value) if (
            value is name
        ):
            uses.members.add("__iter__")
        case ast.Assign([ast.Tuple() | ast.List()]):
            uses.members.add("__iter__")
        case ast.Compare(_, [ast.In() | ast.NotIn()], [container]) if container is name:
            uses.members.add("__contains__")
        case ast.Call(func=callee) if callee is name:
            uses.members.add("__call__")
        case ast.Call(ast.Name("isinstance"), [first, classes]) if first is name:
            uses.is_type_tested = True
            uses.tested_classes += getattr(classes, "elts", [classes])
        case ast.Call(func=callee, args=[first, *_]) if first is name:
            uses.is_type_tested |= bool(_TYPE_TESTS.fullmatch(dotted(callee) or ""))
            uses.members |= {"__len__"} if dotted(callee) == "len" else set()
        case ast.UnaryOp(op=ast.Not()) | ast.BoolOp() | ast.If() | ast.IfExp():
            uses.may_be_false = True
        case ast.Match():
            uses.is_type_tested = True
        case ast.Compare() if _is_none_test(parent):
            uses.may_be_none = True
        case ast.Compare(left=left, ops=ops, comparators=others):
            if isinstance(ops[0], ast.In | ast.NotIn):
                uses.compared += getattr(others[0], "elts", ()) if left is name else ()
            elif isinstance(ops[0], ast.Is | ast.IsNot):
                uses.is_type_tested = True  # As for a sentinel, or `is True`.
            else:
                uses.compared += (each for each in (left, *others) if each is not name)
