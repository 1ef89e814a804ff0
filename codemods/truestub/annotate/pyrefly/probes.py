"""A module's text with `reveal_type` around the expressions that we ask about."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Collection, Mapping, Sequence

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
    bodies: Mapping[Function, Splice],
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
    probed = {function.outermost for function, _ in probes}
    cuts = [cut for function, cut in bodies.items() if function not in probed]
    kept = [each for each in edits if not _is_inside(each, cuts)]
    text = source.spliced([*kept, *splices, *cuts]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines: dict[int, int] = {}
    line, offset = 1, 0
    for mark in _MARK.finditer(text):
        line += text.count(b"\n", offset, mark.start())
        offset = mark.start()
        lines[line] = int(mark[1])
    return text, lines


def _is_inside(edit: Splice, cuts: Sequence[Splice]) -> bool:
    position = bisect.bisect_left(cuts, edit.start, key=lambda cut: cut.start)
    return position > 0 and edit.start < cuts[position - 1].end


def _outermost_first(wrapper: tuple[ast.expr, str, str]) -> tuple[object, ...]:
    node, opening, _ = wrapper
    return (position(node), [-number for number in end_position(node)], opening)


def needless_bodies(scope: Scope) -> dict[Function, Splice]:
    """Cuts for the bodies that tell pyrefly nothing about others. They halve its work."""
    source, found = scope.module.source, dict[Function, Splice]()
    for child in scope.children:
        if not isinstance(child, Function):
            found |= needless_bodies(child)
            continue
        text = child.text
        declares = b"global " in text or (child.owner is not None and _STORE.search(text))
        if not declares and not (child.is_async and child.yields):
            found[child] = Splice(
                find_header(source, child.node).colon + 1, source.end(child.node), " pass"
            )
    return found
