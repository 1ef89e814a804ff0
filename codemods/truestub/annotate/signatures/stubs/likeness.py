"""Whether two pieces of syntax say the same about types."""

from __future__ import annotations

import ast
from collections.abc import Hashable

from truestub.annotate.signatures.stubs.files import last_name
from truestub.index.annotations import TYPING_ALIASES
from truestub.index.syntax import dotted, subscript_items


def unquoted(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            return ast.parse(node.value.strip(), mode="eval").body
        except (SyntaxError, ValueError):
            pass
    return node


def plainly(node: ast.AST) -> frozenset[Hashable]:
    """The members of a union, whatever their quotes, modules, order and spelling in `typing`."""
    node = unquoted(node) if isinstance(node, ast.expr) else node
    match node:
        case ast.Constant(value):
            return frozenset({repr(value)})
        case ast.BinOp(left, ast.BitOr(), right):
            return plainly(left) | plainly(right)
        case ast.Subscript() if last_name(node) == "Literal":
            return frozenset(map(_literal, subscript_items(node)))
        case ast.Subscript(head):
            name, parts = last_name(node), [*map(plainly, subscript_items(node))]
            if name in ("Optional", "Union"):
                return frozenset[Hashable]({"None"} if name == "Optional" else ()).union(*parts)
            return frozenset({(plainly(head), *parts)})
        case ast.Name() | ast.Attribute() if dotted(node):
            name = last_name(node)
            return frozenset({TYPING_ALIASES.get(name, name).rpartition(".")[2]})
    label = getattr(node, "name", None) or getattr(node, "arg", None)
    parts = [*map(plainly, ast.iter_child_nodes(node))]
    return frozenset({(type(node).__name__, str(label), tuple(parts))})


def _literal(node: ast.expr) -> str:
    text = ast.unparse(node)
    return ".".join(text.split(".")[-2:]) if dotted(node) else text
