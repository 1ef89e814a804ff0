"""Measure a function's header: where it ends, which `ast` does not record, and how wide it is."""

from __future__ import annotations

import re
import unicodedata
from typing import NamedTuple

from truestub.index.syntax import FunctionNode, parameters
from truestub.project.source import Source

_PUNCTUATION = re.compile(rb"#[^\r\n]*|[):]")


class Header(NamedTuple):
    start: int  # Of `def` or `async`.
    close: int  # Just past the last closing bracket.
    colon: int


def find_header(source: Source, node: FunctionNode) -> Header:
    args = parameters(node)
    parts = (*args, *node.args.defaults, *node.args.kw_defaults, *getattr(node, "type_params", ()))
    start = source.start(node)
    # Past the last of these there is only punctuation, space and comments.
    close = max((source.end(part) for part in (*parts, node.returns) if part), default=start)
    for found in _PUNCTUATION.finditer(source.data, close):
        if found.group() == b":":
            return Header(start, close, found.start())
        if found.group() == b")":
            close = found.end()
    raise AssertionError(f"{source.path}:{node.lineno}: a parsed header has no colon")


def columns(text: str) -> int:
    """The width of a line as formatters count it."""
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in text.expandtabs(4))
