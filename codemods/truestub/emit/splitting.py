"""Split a type or a parameter that is too long for a line of its own, as Black and ruff do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import libcst as cst

from truestub.emit.header import columns

_EMPTY = cst.Module(body=[])


@dataclass(frozen=True)
class Layout:
    margin: str
    indent: str
    line_length: int
    uses_black: bool

    def fits(self, line: str) -> bool:
        return columns(self.margin + line) <= self.line_length

    @property
    def deeper(self) -> Layout:
        return replace(self, margin=self.margin + self.indent)


def code(node: cst.CSTNode) -> str:
    return _EMPTY.code_for_node(node)


def indented(lines: Sequence[str], layout: Layout) -> list[str]:
    return [layout.indent + each for each in lines]


def split_parameter(param: cst.Param, comment: str, layout: Layout) -> list[str]:
    """With its comma. Formatters split a default that has brackets before they split the type."""
    head = (param.star if isinstance(param.star, str) else "") + param.name.value
    default, tail = param.default, f",{comment}"
    if not param.annotation:
        return split(f"{head}=", default, tail, layout) if default else [head + tail]
    annotation = param.annotation.annotation
    if not default:
        return split(f"{head}: ", annotation, tail, layout)
    opening, *rest = split("", default, tail, replace(layout, line_length=0))
    *lines, last = split(f"{head}: ", annotation, f" = {opening}", layout)
    if not rest:
        return [*lines, last]
    return [*lines, *split(last.removesuffix(opening), default, tail, layout)]


def split(before: str, node: cst.BaseExpression, after: str, layout: Layout) -> list[str]:
    """The lines for an expression inside brackets, with the text on either side of it."""
    whole = before + code(node) + after
    if layout.fits(whole) or (node.lpar and not isinstance(node, cst.Tuple)):
        return [whole]
    items: Sequence[cst.CSTNode]
    match node:
        case cst.BinaryOperation(operator=cst.BitOr()):
            first, *middle, last = _members(node)
            parts = ((before, first, ""), *(("| ", m, "") for m in middle), ("| ", last, after))
            return [line for part in parts for line in split(*part, layout)]
        case cst.Subscript():
            opening, items, closing = f"{code(node.value)}[", [e.slice for e in node.slice], "]"
        case cst.Call(args=[_, *_]):
            opening, items, closing = f"{code(node.func)}(", node.args, ")"
        case cst.List() | cst.Tuple() | cst.Set() | cst.Dict() if node.elements:
            opening, items, closing = code(node)[0], node.elements, code(node)[-1]
        case _:
            return [whole]
    inner = _items(items, isinstance(node, cst.Subscript | cst.Call), layout.deeper)
    return [before + opening, *indented(inner, layout), closing + after]


def _items(items: Sequence[cst.CSTNode], may_share_line: bool, layout: Layout) -> list[str]:
    texts = [code(each).rstrip(", ") for each in items]
    if may_share_line and layout.fits(", ".join(texts)):
        return [", ".join(texts)]
    comma = "" if may_share_line and len(items) == 1 else ","
    lines = []
    for item, text in zip(items, texts, strict=True):
        if isinstance(item, cst.Index | cst.Element):
            lines += split("", item.value, comma, layout)
        else:
            lines.append(text + comma)
    return lines


def _members(node: cst.BaseExpression) -> list[cst.BaseExpression]:
    if isinstance(node, cst.BinaryOperation) and isinstance(node.operator, cst.BitOr):
        return [*_members(node.left), node.right] if not node.lpar else [node]
    return [node]
