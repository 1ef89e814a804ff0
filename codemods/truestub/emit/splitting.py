"""Split a parameter or a result that is too long for a line of its own, as Black and ruff do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import libcst as cst

from truestub.emit.layout import Layout

_code = cst.Module(body=[]).code_for_node


def split_result(head: str, annotation: str, comment: str, layout: Layout) -> list[str]:
    """`head` is all that precedes the arrow: a `)`, or a whole header without parameters."""
    try:
        node = cst.parse_expression(annotation)
    except cst.ParserSyntaxError:
        node = None
    inner, start, end = layout.indent + annotation, f"{head} -> ", f":{comment}"
    may_bracket = head != ")" and layout.fits(inner)
    if isinstance(node, cst.Subscript):
        # Without parameters, Black brackets the whole type where ruff splits inside it.
        can_open = layout.fits(f"{start}{_code(node.value)}[")
        if not may_bracket or (can_open and not layout.uses_black):
            return _split(start, node, end, layout)
    if isinstance(node, cst.BinaryOperation):
        return [f"{start}(", *layout.indented(_split("", node, "", layout.deeper)), f"){end}"]
    return [f"{start}(", inner, f"){end}"] if may_bracket else [start + annotation + end]


def split_parameter(text: str, comment: str, layout: Layout) -> list[str]:
    """With its comma. Formatters split a default that has brackets before they split the type."""
    tail = f",{comment}"
    try:
        params = cst.ensure_type(cst.parse_statement(f"def f({text}): ..."), cst.FunctionDef).params
    except cst.ParserSyntaxError:  # A `/` or a `*`.
        return [text + tail]
    param = cst.ensure_type([*params.params, params.star_kwarg or params.star_arg][0], cst.Param)
    head = (param.star if isinstance(param.star, str) else "") + param.name.value
    default = param.default
    if not param.annotation:
        return _split(f"{head}=", default, tail, layout) if default else [head + tail]
    annotation = param.annotation.annotation
    if not default:
        return _split(f"{head}: ", annotation, tail, layout)
    opening, *rest = _split("", default, tail, replace(layout, line_length=0))
    *lines, last = _split(f"{head}: ", annotation, f" = {opening}", layout)
    if not rest:
        return [*lines, last]
    return [*lines, *_split(last.removesuffix(opening), default, tail, layout)]


def _split(before: str, node: cst.BaseExpression, after: str, layout: Layout) -> list[str]:
    """The lines for an expression inside brackets, with the text on either side of it."""
    whole = before + _code(node) + after
    if layout.fits(whole) or (node.lpar and not isinstance(node, cst.Tuple)):
        return [whole]
    items: Sequence[cst.CSTNode]
    match node:
        case cst.BinaryOperation(operator=cst.BitOr()):
            first, *middle, last = _members(node)
            parts = ((before, first, ""), *(("| ", m, "") for m in middle), ("| ", last, after))
            return [line for part in parts for line in _split(*part, layout)]
        case cst.Subscript():
            opening, items, closing = f"{_code(node.value)}[", [e.slice for e in node.slice], "]"
        case cst.Call(args=[_, *_]):
            opening, items, closing = f"{_code(node.func)}(", node.args, ")"
        case cst.List() | cst.Tuple() | cst.Set() | cst.Dict() if node.elements:
            opening, items, closing = _code(node)[0], node.elements, _code(node)[-1]
        case _:
            return [whole]
    inner = _items(items, isinstance(node, cst.Subscript | cst.Call), layout.deeper)
    return [before + opening, *layout.indented(inner), closing + after]


def _items(items: Sequence[cst.CSTNode], may_share_line: bool, layout: Layout) -> list[str]:
    texts = [_code(each).rstrip(", ") for each in items]
    if may_share_line and layout.fits(", ".join(texts)):
        return [", ".join(texts)]
    comma = "" if may_share_line and len(items) == 1 else ","
    lines = []
    for item, text in zip(items, texts, strict=True):
        if isinstance(item, cst.Index | cst.Element):
            lines += _split("", item.value, comma, layout)
        else:
            lines.append(text + comma)
    return lines


def _members(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.BitOr):
        return [*_members(node.left), node.right] if not node.lpar else [node]
    return [node]
