"""Break a signature between its parameters, as Black and ruff do."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from truestub.emit.header import Comment
from truestub.index.scopes import Module

_PUNCTUATION = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[][(){},|:=]""")


@dataclass(frozen=True)
class Layout:
    """The lines that it takes and gives leave out `margin`, but count it in their width."""

    line_length: int
    indent: str
    uses_black: bool = False
    margin: str = ""

    @classmethod
    def of(cls, module: Module, line_length: int, uses_black: bool = False) -> Layout:
        """With the indent of the file's first class or function that has one."""
        for scope in module.descendants():
            outer = margin_of(module.source.line(scope.node.lineno))
            inner = margin_of(module.source.line(scope.node.body[0].lineno))
            if len(inner) > len(outer) and inner.startswith(outer):
                return cls(line_length, inner[len(outer) :], uses_black)
        return cls(line_length, "    ", uses_black)

    def at(self, margin: str) -> Layout:
        return replace(self, margin=margin)

    @property
    def deeper(self) -> Layout:
        return self.at(self.margin + self.indent)

    def fits(self, line: str) -> bool:
        return columns(self.margin + line) <= self.line_length

    def indented(self, lines: Iterable[str]) -> list[str]:
        return [each and self.indent + each for each in lines]

    def signature(self, head: str, parameters: Sequence[str], tail: str) -> list[str]:
        """`head(parameters)tail` in as few lines as fit."""
        whole = one_line(head, parameters, tail)
        return (
            [whole] if not parameters or self.fits(whole) else self.wrapped(head, parameters, tail)
        )

    def statement(self, text: str, before: str = "", after: str = "") -> list[str]:
        """A line that is too long is broken inside the union or the brackets that end `text`."""
        if self.fits(before + text + after):
            return [before + text + after]
        if len(_split(text, "|")) > 1:
            starts = (at + 2 for at, mark, depth in _depths(text) if mark in "=:" and not depth)
            start = max(starts, default=0)
            lines = self.deeper._item(text[start:], "")
            return [f"{before}{text[:start]}(", *self.indented(lines), f"){after}"]
        if (opening := _last_opening(text)) is None:
            return [before + text + after]
        head, inside, tail = before + text[: opening + 1], text[opening + 1 : -1], text[-1] + after
        items = _split(inside, ",")
        is_display = head[-2:-1] in (" ", "") and bool(items[1:])
        if self.deeper.fits(inside) and not is_display:
            return [head, self.indent + inside, tail]
        rows = (self.deeper._item(each, "," * (len(items) > 1)) for each in items)
        return [head, *self.indented(line for row in rows for line in row), tail]

    def _item(self, text: str, after: str) -> list[str]:
        """Inside brackets, a union needs none of its own."""
        first, *rest = _split(text, "|")
        if self.fits(text + after) or not rest:
            return self.statement(text, after=after)
        rows = [self.statement(first), *(self.statement(each, "| ") for each in rest[:-1])]
        return [line for row in (*rows, self.statement(rest[-1], "| ", after)) for line in row]

    def wrapped(self, head: str, parameters: Sequence[str], tail: str) -> list[str]:
        """The brackets get lines of their own, and the parameters share one if they fit it."""
        shared = ", ".join(parameters)
        if len(parameters) > 1 and self.deeper.fits(shared):
            return [f"{head}(", self.indent + shared, f"){tail}"]
        return self.exploded(head, parameters, tail)

    def exploded(
        self,
        head: str,
        parameters: Sequence[str],
        tail: str,
        comments: Sequence[Sequence[Comment]] = (),
    ) -> list[str]:
        """A line for each parameter. `comments` follow the opening bracket, then each of these."""
        rows = [f"{head}(", *self.indented(f"{each}," for each in parameters)]
        lines: list[str] = []
        for row, following in zip(rows, comments or [()] * len(rows), strict=True):
            lines.append(row)
            for text, has_own_line in following:
                if has_own_line:
                    lines.append(self.indent + text)
                else:
                    lines[-1] += f"  {text}"
        return [*lines, f"){tail}"]


def _depths(text: str) -> Iterator[tuple[int, str, int]]:
    """Each bracket and separator outside strings, with its offset and the depth after it."""
    depth = 0
    for found in _PUNCTUATION.finditer(text):
        depth += (found[0] in ("(", "[", "{")) - (found[0] in (")", "]", "}"))
        yield found.start(), found[0], depth


def _last_opening(text: str) -> int | None:
    openings = [at for at, mark, depth in _depths(text) if mark in ("(", "[") and depth == 1]
    return openings[-1] if text[-1:] in ")]" and openings and openings[-1] < len(text) - 2 else None


def _split(text: str, separator: str) -> list[str]:
    cuts = [at for at, mark, depth in _depths(text) if mark == separator and not depth]
    spans = zip([-1, *cuts], [*cuts, len(text)], strict=True)
    return [item for start, end in spans if (item := text[start + 1 : end].strip())]


def one_line(head: str, parameters: Sequence[str], tail: str) -> str:
    return f"{head}({', '.join(parameters)}){tail}"


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]


def columns(text: str) -> int:
    """The width of a line as formatters count it."""
    text = text.expandtabs(4)
    wide = 0 if text.isascii() else sum(unicodedata.east_asian_width(c) in "WF" for c in text)
    return len(text) + wide
