"""Whether two pieces of syntax say the same about types."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping
from functools import partial

from truestub.index.annotations import TYPING_ALIASES
from truestub.index.syntax import dotted, subscript_items


def last_name(node: ast.expr) -> str:
    """`c` for `a.b.c`, `a.b.c[...]` or `a.b.c(...)`."""
    if isinstance(node, ast.Subscript | ast.Call):
        node = node.value if isinstance(node, ast.Subscript) else node.func
    return (dotted(node) or "").rpartition(".")[2]


def unquoted(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            return ast.parse(node.value.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            pass
    return node


def names_in(node: ast.AST) -> list[str]:
    """The last part of each name in an annotation, from left to right, looking inside quotes."""
    node = unquoted(node) if isinstance(node, ast.expr) else node
    if isinstance(node, ast.Name | ast.Attribute) and dotted(node):
        return [last_name(node)]
    return [name for each in ast.iter_child_nodes(node) for name in names_in(each)]


def plainly(node: ast.AST, renamed: Mapping[str, str] | None = None) -> frozenset[Hashable]:
    """The members of a union, whatever their quotes, modules, order and spelling in `typing`."""
    node = unquoted(node) if isinstance(node, ast.expr) else node
    same = partial(plainly, renamed=renamed)
    match node:
        case ast.Constant(value):
            return frozenset({repr(value)})
        case ast.BinOp(left, ast.BitOr(), right):
            return same(left) | same(right)
        case ast.Subscript() if last_name(node) == "Literal":
            return frozenset(map(_literal, subscript_items(node)))
        case ast.Subscript(head):
            name, parts = last_name(node), [*map(same, subscript_items(node))]
            if name in ("Optional", "Union"):
                return frozenset[Hashable]({"None"} if name == "Optional" else ()).union(*parts)
            return frozenset({(same(head), *parts)})
        case ast.Name() | ast.Attribute() if dotted(node):
            name = (renamed or {}).get(last_name(node), last_name(node))
            return frozenset({TYPING_ALIASES.get(name, name).rpartition(".")[2]})
    label = getattr(node, "name", None) or getattr(node, "arg", None)
    parts = [*map(same, ast.iter_child_nodes(node))]
    return frozenset({(type(node).__name__, str(label), tuple(parts))})


def _literal(node: ast.expr) -> str:
    text = ast.unparse(node)
    return ".".join(text.split(".")[-2:]) if dotted(node) else text
