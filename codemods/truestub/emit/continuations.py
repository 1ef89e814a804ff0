"""Make room for a comment on a line that ends in a backslash, or in the midst of a string."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterable, Iterator, Set

from truestub.emit.ignores import line_ends
from truestub.emit.layout import margin_of
from truestub.project.errors import InputError
from truestub.project.source import Source, Splice, last_line

_INDENT = "    "


def with_room(source: Source, lines: Set[int]) -> Source:
    """With the same syntax tree. A line for which that cannot be had stays as it is."""
    for line in sorted(
        (each for each in lines - line_ends(source).keys() if each > 0), reverse=True
    ):
        tree = source.parse()
        ways = (*_ahead_of_string(source, tree, line), *_for_backslash(source, tree, line))
        source = _first_that_holds(source, tree, ways)
    return source


def _first_that_holds(source: Source, tree: ast.Module, ways: Iterable[list[Splice]]) -> Source:
    for splices in ways:
        with contextlib.suppress(InputError):
            new = Source(source.path, source.encode(source.spliced(splices)))
            if ast.dump(new.parse()) == ast.dump(tree):
                return new
    return source


def _insertion(place: int, text: str) -> Splice:
    return Splice(place, place, text)


def _ahead_of_string(source: Source, tree: ast.Module, line: int) -> Iterator[list[Splice]]:
    """The string then starts on the next line."""
    strings = (each for each in ast.walk(tree) if isinstance(each, ast.Constant | ast.JoinedStr))
    for node in [each for each in strings if each.lineno == line < last_line(each)][:1]:
        start, margin = source.start(node), margin_of(source.line(line))
        ahead, opening = source.data[source.line_start(line) : start], source.newline(line) + margin
        if ahead.strip():
            gap = Splice(start - len(ahead) + len(ahead.rstrip()), start, opening + _INDENT)
            yield [gap]
            yield [_insertion(start, f"({opening}{_INDENT}"), _insertion(source.end(node), ")")]


def _for_backslash(source: Source, tree: ast.Module, line: int) -> Iterator[list[Splice]]:
    text, first = source.line(line).rstrip("\r\n"), source.line_start(line)
    if not text.endswith("\\"):
        return
    gap = Splice(first + len(text[:-1].rstrip().encode()), first + len(text.encode()), "")
    yield [gap]  # It is inside brackets already.
    around = (
        each
        for each in ast.walk(tree)
        if isinstance(each, ast.stmt) and source.start(each) <= gap.start < source.end(each)
    )
    for statement in list(around)[-1:]:
        nodes = (each for each in ast.walk(statement) if isinstance(each, ast.expr))
        spans = [(source.start(each), source.end(each)) for each in nodes]
        if isinstance(statement, ast.ImportFrom):
            spans = [(source.start(statement.names[0]), source.end(statement))]
        for start, end in (each for each in spans if each[0] <= gap.start < each[1]):
            yield [_insertion(start, "("), gap, _insertion(end, ")")]
        later = sorted((start, -end) for start, end in spans if start > gap.start)
        for _, end in later[:1]:
            yield [gap._replace(text=" ("), _insertion(-end, ")")]
        following = source.line_start(line + 1) + len(margin_of(source.line(line + 1)))
        for start in (start for start, end in spans if end == gap.start):
            yield [_insertion(start, "("), gap, _insertion(following, ") ")]
