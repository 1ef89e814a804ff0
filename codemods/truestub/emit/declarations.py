"""Fit new declarations to the imports directly above them, as formatters and isort would."""

from __future__ import annotations

from truestub.emit.layout import margin_of
from truestub.emit.sections import ImportNode, find_guard
from truestub.index.scopes import Module
from truestub.project.source import Splice, last_line


def joined(
    module: Module, imports: list[Splice], new: Splice, guard: str, indent: str
) -> list[Splice]:
    """The splices for both. Guarded declarations share a block with guarded imports."""
    source, newline = module.source, module.source.newline(1)
    head, _, body = new.text.rstrip().partition(newline)
    if head.startswith("class "):
        return [*imports, new]
    is_guarded = head == f"if {guard}:"

    def is_directly_above(end: int) -> bool:
        return end <= new.start and not source.data[end : new.start].strip()

    if is_guarded and (block := find_guard(module)) and not block.orelse:
        end = source.line_start(last_line(block) + 1)
        if is_directly_above(end) and margin_of(source.line(block.body[0].lineno)) == indent:
            return [*imports, Splice(end, end, f"{newline}{body}{newline}")]
    above = [each for each in imports if is_directly_above(each.end)]
    if above:
        last = max(reversed(above), key=lambda each: each.end)
        others, code = [each for each in imports if each is not last], last.text.rstrip()
        gap = last.text[len(code) :]
        if is_guarded and head in code.splitlines():
            return [*others, last._replace(text=f"{code}{newline * 2}{body}{gap}")]
        # isort wants two blank lines ahead of a `def`, but one ahead of other code.
        if (
            gap.count(newline) > 1
            and (gap.encode() + source.data[last.end : new.start]).count(newline.encode()) > 2
        ):
            return [*others, last._replace(text=last.text.removesuffix(newline)), new]
    ends = (last_line(each) for each in module.node.body if isinstance(each, ImportNode))
    line = source.line_at(new.start)
    if not head or line - 3 not in ends or not is_directly_above(source.line_start(line - 2)):
        return [*imports, new]
    return [*imports, new._replace(start=source.line_start(line - 1))]
