"""A module's text with `reveal_type` around the expressions that we ask about."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterator, Sequence

from truestub.emit.header import find_header
from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import end_position, position
from truestub.project.source import Splice

_STORE = re.compile(
    rb"\.\w+(?: *(?:=(?!=)|:[^\n=]*\w)|(?:, *[\w.*]+)+\)? *=(?!=))| as \w+\.|for \w+\."
)
_MARK = re.compile(rb"reveal_type\(\( # truestub probe (\d+)\n")


def probed_text(
    module: Module,
    edits: Sequence[Splice],
    probes: Sequence[tuple[Function, ast.expr]],
    doubts: Collection[ast.expr],
) -> tuple[bytes, dict[int, int]]:
    """The module with its edits and probes, and the number of the probe on each line."""
    source = module.source
    # A call to a function that does not exist is of unknown type, whatever its argument.
    wrappers = [(node, "truestub_doubts(", ")") for node in doubts]
    for number, (_, node) in enumerate(probes):
        wrappers.append((node, f"(\nreveal_type(( # truestub probe {number}\n", ")))"))
    splices: list[Splice] = []
    for node, opening, closing in sorted(wrappers, key=_outermost_first):
        start, end = source.start(node), source.end(node)
        splices += (Splice(start, start, opening), Splice(end, end, closing))
    cuts = list(_needless_bodies(module, {function.outermost for function, _ in probes}))
    kept = [each for each in edits if not any(cut.start < each.start < cut.end for cut in cuts)]
    text = source.spliced([*kept, *splices, *cuts]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines: dict[int, int] = {}
    line, offset = 1, 0
    for mark in _MARK.finditer(text):
        line += text.count(b"\n", offset, mark.start())
        offset = mark.start()
        lines[line] = int(mark[1])
    return text, lines


def _outermost_first(wrapper: tuple[ast.expr, str, str]) -> tuple[object, ...]:
    node, opening, _ = wrapper
    return (position(node), [-number for number in end_position(node)], opening)


def _needless_bodies(scope: Scope, probed: set[Function | None]) -> Iterator[Splice]:
    """Cuts for the bodies that tell pyrefly nothing that we ask about. They halve its work."""
    source = scope.module.source
    for child in scope.children:
        if not isinstance(child, Function):
            yield from _needless_bodies(child, probed)
        elif child not in probed:
            text = child.text
            declares = b"global " in text or (child.owner is not None and _STORE.search(text))
            if not declares and not (child.is_async and child.yields):
                start = find_header(source, child.node).colon + 1
                yield Splice(start, source.end(child.node), " pass")
