"""Split a parameter or a result that is too long for a line of its own, as Black and ruff do.

Each text here is one line of code with no comment in it.
"""

from __future__ import annotations

import ast
import warnings
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeGuard

from truestub.emit.layout import Layout


class _Brackets(NamedTuple):
    opening: str  # With whatever is called or subscripted.
    items: list[str]
    closing: str
    may_share_line: bool  # Unlike the items of a list or a dict.


def result_lines(head: str, annotation: str, comment: str, layout: Layout) -> list[str]:
    """`head` is all that precedes the arrow: a `)`, or a whole header without parameters."""
    start, end = f"{head} -> " if annotation else head, f":{comment}"
    if layout.fits(whole := start + annotation + end) or not annotation:
        return [whole]
    may_bracket = head != ")" and layout.deeper.fits(annotation)
    node = _parsed(annotation)
    if isinstance(node, ast.Subscript) and (brackets := _brackets(annotation, node)):
        # Without parameters, Black brackets the whole type where ruff splits inside it.
        if not may_bracket or (layout.fits(start + brackets.opening) and not layout.uses_black):
            return _split(start, annotation, end, layout)
    if may_bracket or isinstance(node, ast.BinOp):
        inner = _split("", annotation, "", layout.deeper)
        return [f"{start}(", *layout.indented(inner), f"){end}"]
    return [whole]


def parameter_lines(text: str, comment: str, layout: Layout) -> list[str]:
    """With its comma. Formatters split a default that has brackets before they split the type."""
    tail = f",{comment}"
    if layout.fits(text + tail) or text in ("/", "*"):
        return [text + tail]
    head, annotation, default = _parts(text)
    if not annotation:
        return _split(f"{head}=", default, tail, layout) if default else [head + tail]
    if not default:
        return _split(f"{head}: ", annotation, tail, layout)
    opening, *rest = _split("", default, tail, replace(layout, line_length=0))
    *lines, last = _split(f"{head}: ", annotation, f" = {opening}", layout)
    if not rest:
        return [*lines, last]
    return [*lines, *_split(last.removesuffix(opening), default, tail, layout)]


def _split(before: str, text: str, after: str, layout: Layout) -> list[str]:
    """The lines for an expression inside brackets, with the text on either side of it."""
    whole = before + text + after
    node = None if layout.fits(whole) else _parsed(text)
    if _is_union(node):
        first, *middle, last = _cut(text.encode(), _operands(node), b"|", 0, len(text.encode()))
        parts = ((before, first, ""), *(("| ", each, "") for each in middle), ("| ", last, after))
        return [line for part in parts for line in _split(*part, layout)]
    if not node or not (brackets := _brackets(text, node)):
        return [whole]
    opening, items, closing, may_share_line = brackets
    inner = [", ".join(items)]
    if not may_share_line or not layout.deeper.fits(inner[0]):
        comma = "" if may_share_line and len(items) == 1 else ","
        inner = [line for each in items for line in _split("", each, comma, layout.deeper)]
    return [before + opening, *layout.indented(inner), closing + after]


def _parsed(text: str) -> ast.expr | None:
    """None for an expression in brackets that it does not need, or for what is no expression."""
    try:
        with warnings.catch_warnings(action="ignore"):
            node = ast.parse(text, mode="eval").body
    except SyntaxError:  # `*items`, `key=value` or `key: value`
        return None
    return None if node.col_offset else node


def _parts(parameter: str) -> tuple[str, str, str]:
    """Its stars and name, its annotation and its default."""
    data = f"def f({parameter}): ...".encode()
    with warnings.catch_warnings(action="ignore"):
        end = next(n for n in ast.walk(ast.parse(data)) if isinstance(n, ast.arg)).end_col_offset
    head, _, annotation = data[len("def f(") : end].decode().partition(":")
    default = data[end : -len("): ...")].decode().partition("=")[2]
    return head.strip(), annotation.strip(), default.strip()


def _is_union(node: ast.expr | None) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr)


def _operands(node: ast.BinOp) -> list[ast.expr]:
    found = [node.right]
    while _is_union(left := node.left) and left.col_offset == node.col_offset:
        found.append((node := left).right)
    return [node.left, *reversed(found)]


def _brackets(text: str, node: ast.expr) -> _Brackets | None:
    data, start = text.encode(), 1
    items: Sequence[ast.expr | ast.keyword]
    match node:
        case ast.Subscript(head, inner):
            start = data.index(b"[", head.end_col_offset) + 1
            items = (
                inner.elts if isinstance(inner, ast.Tuple) and _is_bare(data, inner) else [inner]
            )
        case ast.Call(head, args, keywords):
            start = data.index(b"(", head.end_col_offset) + 1
            items = sorted([*args, *keywords], key=lambda each: each.col_offset)
        case ast.List(items) | ast.Set(items) | ast.Dict(_, items):
            pass
        case ast.Tuple(items) if not _is_bare(data, node):
            pass
        case _:
            return None
    if not items:
        return None
    *texts, last = _cut(data, items, b",", start, -1)
    if len(items) > 1 or not isinstance(node, ast.Subscript):  # `x[a,]` is not `x[a]`.
        last = last.removesuffix(",").rstrip()
    is_shared = isinstance(node, ast.Subscript | ast.Call)
    return _Brackets(data[:start].decode(), [*texts, last], text[-1], is_shared)


def _is_bare(data: bytes, node: ast.Tuple) -> bool:
    """Whether it has no brackets of its own, as `(a), (b)` has none."""
    if not node.elts:
        return False
    first = node.elts[0]
    comma = data.find(b",", first.end_col_offset)  # `x[*a]` has a tuple and no comma.
    opened = data.count(b"(", node.col_offset, first.col_offset)
    return opened == data.count(b")", first.end_col_offset, comma)


def _cut(
    data: bytes, nodes: Sequence[ast.expr | ast.keyword], mark: bytes, start: int, end: int
) -> list[str]:
    """The text of each node with any brackets around it: all that lies between two marks."""
    marks = (data.index(mark, each.end_col_offset) for each in nodes[:-1])
    return [data[a + 1 : b].decode().strip() for a, b in pairwise([start - 1, *marks, end])]
