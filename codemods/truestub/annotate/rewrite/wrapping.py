"""Lay out a signature that its annotation pushed past the line length, as Black and ruff do."""

from __future__ import annotations

from dataclasses import dataclass

import libcst as cst

from truestub.annotate.rewrite.pragmas import split_pragma
from truestub.editing.header import columns

_EMPTY = cst.Module(body=[])


@dataclass(frozen=True)
class Layout:
    margin: str
    indent: str
    line_length: int
    uses_black: bool

    def fits(self, line: str) -> bool:
        return columns(self.margin + line) <= self.line_length


def wrap(
    header: str, annotation: str, pragma: str, comment: str, layout: Layout
) -> list[str] | None:
    """The lines for a one-line `header`, without margins. None if it is better left as it is."""
    try:
        function = cst.ensure_type(cst.parse_statement(f"{header}: ..."), cst.FunctionDef)
    except cst.ParserSyntaxError:
        return None
    params = _parameters(function.params)
    opening = function.with_changes(
        params=cst.Parameters(), whitespace_before_colon=cst.SimpleWhitespace("")
    )
    head = _EMPTY.code_for_node(opening).removesuffix(": ...\n").rstrip(" )")
    if not params:
        return _with_pragma(_returns(f"{head})", annotation, comment, layout, is_bare=True), pragma)
    placed = split_pragma(
        pragma, has_plain_parameters=not any(":" in p or "=" in p for p in params)
    )
    if placed is None:
        return None
    on_def, on_params = placed
    joined = layout.indent + ", ".join(params)
    has_comma = _EMPTY.code_for_node(function.params).rstrip().endswith(",")
    if on_params or (layout.fits(joined) and len(params) > 1 and not has_comma):
        middle = [joined + "," * (len(params) == 1) + on_params]
    else:
        middle = [f"{layout.indent}{param}," for param in params]
    return [head + on_def, *middle, *_returns(")", annotation, comment, layout, is_bare=False)]


def exploded(parameters: str) -> list[str] | None:
    """One line for each parameter."""
    try:
        function = cst.ensure_type(
            cst.parse_statement(f"def f({parameters}): ..."), cst.FunctionDef
        )
    except cst.ParserSyntaxError:
        return None
    return [f"{each}," for each in _parameters(function.params)]


def split_returns(annotation: str, comment: str, layout: Layout) -> list[str]:
    """The lines for the closing `)` of a header that is already wrapped."""
    return _returns(")", annotation, comment, layout, is_bare=False)


def _returns(head: str, annotation: str, comment: str, layout: Layout, is_bare: bool) -> list[str]:
    if not annotation:
        return [f"{head}:{comment}"]
    whole = f"{head} -> {annotation}:{comment}"
    node = cst.parse_expression(annotation)
    inner = layout.indent + annotation
    if layout.fits(whole):
        return [whole]
    # Without parameters, Black brackets the whole type where ruff splits inside it.
    opening = f"{head} -> {annotation.partition('[')[0]}["
    brackets_whole = (
        is_bare and layout.fits(inner) and (layout.uses_black or not layout.fits(opening))
    )
    if isinstance(node, cst.Subscript) and not brackets_whole:
        items = [_EMPTY.code_for_node(element.slice) for element in node.slice]
        joined = layout.indent + ", ".join(items)
        is_short = layout.fits(joined) or len(items) == 1
        lines = [joined] if is_short else [f"{layout.indent}{item}," for item in items]
        return [opening, *lines, f"]:{comment}"]
    if isinstance(node, cst.BinaryOperation):
        first, *rest = _union_members(node)
        split = [layout.indent + first, *(f"{layout.indent}| {member}" for member in rest)]
        return [f"{head} -> (", *([inner] if layout.fits(inner) else split), f"):{comment}"]
    return [f"{head} -> (", inner, f"):{comment}"] if is_bare and layout.fits(inner) else [whole]


def _union_members(node: cst.BaseExpression) -> list[str]:
    if isinstance(node, cst.BinaryOperation):
        return [*_union_members(node.left), *_union_members(node.right)]
    return [_EMPTY.code_for_node(node)]


def _parameters(params: cst.Parameters) -> list[str]:
    every = (
        *params.posonly_params,
        params.posonly_ind,
        *params.params,
        params.star_arg,
        *params.kwonly_params,
        params.star_kwarg,
    )
    written = []
    for each in every:
        if isinstance(each, cst.Param):
            written.append(_one(each))
        elif isinstance(each, cst.ParamSlash | cst.ParamStar):
            written.append("/" if isinstance(each, cst.ParamSlash) else "*")
    return written


def _one(param: cst.Param) -> str:
    star = param.star if isinstance(param.star, str) else ""
    bare = param.with_changes(comma=cst.MaybeSentinel.DEFAULT, star="")
    return star + _EMPTY.code_for_node(cst.Parameters(params=[bare])).strip()


def _with_pragma(lines: list[str], pragma: str) -> list[str]:
    return [lines[0] + pragma, *lines[1:]]
