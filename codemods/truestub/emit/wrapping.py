"""Lay out a signature that its annotation pushed past the line length, as Black and ruff do."""

from __future__ import annotations

from collections.abc import Sequence

import libcst as cst

from truestub.emit.pragmas import split_pragma
from truestub.emit.splitting import Layout, code, indented, split, split_parameter

_Parameter = cst.Param | cst.ParamSlash | cst.ParamStar


def wrap(
    header: str, annotation: str, pragma: str, comment: str, layout: Layout
) -> list[str] | None:
    """The lines for a one-line `header`, without margins. None if it is better left as it is."""
    try:
        function = cst.ensure_type(cst.parse_statement(f"{header}: ..."), cst.FunctionDef)
    except cst.ParserSyntaxError:
        return None
    nodes = _parameters(function.params)
    params = list(map(_text, nodes))
    opening = function.with_changes(
        params=cst.Parameters(), whitespace_before_colon=cst.SimpleWhitespace("")
    )
    head = code(opening).removesuffix(": ...\n").rstrip(" )")
    if not params:
        return _with_pragma(_returns(f"{head})", annotation, comment, layout, is_bare=True), pragma)
    placed = split_pragma(
        pragma, has_plain_parameters=not any(":" in p or "=" in p for p in params)
    )
    if placed is None:
        return None
    on_def, on_params = placed
    joined = layout.indent + ", ".join(params)
    has_comma = code(function.params).rstrip().endswith(",")
    if on_params or (layout.fits(joined) and len(params) > 1 and not has_comma):
        middle = [joined + "," * (len(params) == 1) + on_params]
    else:
        middle = indented(_one_per_line(nodes, "", layout.deeper), layout)
    return [head + on_def, *middle, *_returns(")", annotation, comment, layout, is_bare=False)]


def exploded(parameters: str, comment: str, layout: Layout) -> list[str] | None:
    """One line for each parameter."""
    try:
        function = cst.ensure_type(
            cst.parse_statement(f"def f({parameters}): ..."), cst.FunctionDef
        )
    except cst.ParserSyntaxError:
        return None
    return _one_per_line(_parameters(function.params), comment, layout)


def _one_per_line(nodes: Sequence[_Parameter], comment: str, layout: Layout) -> list[str]:
    lines = []
    for node in nodes:
        own = comment if node is nodes[-1] else ""
        line = f"{_text(node)},{own}"
        is_long = not layout.fits(line)
        lines += (
            split_parameter(node, own, layout)
            if is_long and isinstance(node, cst.Param)
            else [line]
        )
    return lines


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
        return split(f"{head} -> ", node, f":{comment}", layout)
    if isinstance(node, cst.BinaryOperation):
        return [
            f"{head} -> (",
            *indented(split("", node, "", layout.deeper), layout),
            f"):{comment}",
        ]
    return [f"{head} -> (", inner, f"):{comment}"] if is_bare and layout.fits(inner) else [whole]


def _parameters(params: cst.Parameters) -> list[_Parameter]:
    every = (
        *params.posonly_params,
        params.posonly_ind,
        *params.params,
        params.star_arg,
        *params.kwonly_params,
        params.star_kwarg,
    )
    return [each for each in every if isinstance(each, _Parameter)]


def _text(param: _Parameter) -> str:
    if not isinstance(param, cst.Param):
        return "/" if isinstance(param, cst.ParamSlash) else "*"
    star = param.star if isinstance(param.star, str) else ""
    bare = param.with_changes(comma=cst.MaybeSentinel.DEFAULT, star="")
    return star + code(cst.Parameters(params=[bare])).strip()


def _with_pragma(lines: list[str], pragma: str) -> list[str]:
    return [lines[0] + pragma, *lines[1:]]
