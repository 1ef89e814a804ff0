"""Find the punctuation and the comments of a function's header, which `ast` does not record."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from truestub.index.syntax import FunctionNode, parameters
from truestub.project.source import Source

_PUNCTUATION = re.compile(rb"#[^\r\n]*|[):]")
_MARK = re.compile(rb"#[^\r\n]*|->|[(),/*:]")


class Header(NamedTuple):
    start: int  # Of `def` or `async`.
    close: int  # Just past the last closing bracket.
    colon: int


class Comment(NamedTuple):
    text: str
    has_own_line: bool


@dataclass
class Item:
    """What stands between two commas: a parameter, or with no `arg` a `/` or a `*`."""

    start: int
    end: int
    arg: ast.arg | None
    comments: list[Comment] = field(default_factory=list)  # Up to the next item.


class ParameterList(NamedTuple):
    open: int  # At the bracket.
    comments: list[Comment]  # Ahead of the first item.
    items: list[Item]
    has_trailing_comma: bool
    result: int | None  # Just past the `->`.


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


def find_parameters(source: Source, node: FunctionNode) -> ParameterList:
    generics = map(source.end, getattr(node, "type_params", ()))
    marks = _MARK.finditer(source.data, max(generics, default=source.start(node)))
    open_ = next(each.start() for each in marks if each[0] == b"(")
    *inside, _closing, (_, end, last) = _tokens(source, node, open_ + 1)
    opening: list[Comment] = []
    items: list[Item] = []
    is_between = True
    for start, stop, token in inside:
        arg = token if isinstance(token, ast.arg) else None
        if isinstance(token, bytes) and token.startswith(b"#"):
            before = source.data[source.line_start(source.line_at(start)) : start]
            comment = Comment(token.decode(), not before.strip())
            (items[-1].comments if items else opening).append(comment)
        elif token == b",":
            is_between = True
        elif is_between:
            items.append(Item(start, stop, arg))
            is_between = False
        else:  # The name after its stars, or a bracket around the default.
            items[-1] = Item(items[-1].start, stop, items[-1].arg or arg)
    result = end if last == b"->" else None
    return ParameterList(open_, opening, items, is_between and bool(items), result)


def _tokens(
    source: Source, node: FunctionNode, position: int
) -> Iterator[tuple[int, int, bytes | ast.arg]]:
    """From `position` to the `->` or the colon. A parameter and its default are one token."""
    args = node.args
    defaults = dict(zip([*args.posonlyargs, *args.args][::-1], args.defaults[::-1], strict=False))
    ends = {**defaults, **dict(zip(args.kwonlyargs, args.kw_defaults, strict=True))}
    for arg in parameters(node):
        for mark in _MARK.finditer(source.data, position, source.start(arg)):
            yield mark.start(), mark.end(), mark[0]
        position = source.end(ends.get(arg) or arg)
        yield source.start(arg), position, arg
    for mark in _MARK.finditer(source.data, position):
        yield mark.start(), mark.end(), mark[0]
        if mark[0] in (b"->", b":"):
            return
