"""Make room for a comment on a line that ends in a backslash, by using brackets in its place."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator

from truestub.emit.proof import prove
from truestub.project.errors import InputError
from truestub.project.source import Source, Splice


def without_backslash(source: Source, line: int) -> Source:
    """With the same syntax tree and no line moved. If that cannot be had, it is as it was."""
    text = source.line(line).rstrip("\r\n")
    if not text.endswith("\\"):
        return source
    tree, start = source.parse(), source.line_start(line)
    gap = Splice(start + len(text[:-1].rstrip().encode()), start + len(text.encode()), "")
    for splices in _ways(source, tree, gap):
        with contextlib.suppress(InputError):
            new = Source(source.path, source.encode(source.spliced(splices)))
            prove(source, tree, new, 0)
            if ast.dump(new.parse()) == ast.dump(tree):
                return new
    return source


def _ways(source: Source, tree: ast.Module, gap: Splice) -> Iterator[list[Splice]]:
    def insertion(place: int, text: str) -> Splice:
        return Splice(place, place, text)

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
            yield [insertion(start, "("), gap, insertion(end, ")")]
        later = sorted((start, -end) for start, end in spans if start > gap.start)
        for _, end in later[:1]:
            yield [gap._replace(text=" ("), insertion(-end, ")")]
