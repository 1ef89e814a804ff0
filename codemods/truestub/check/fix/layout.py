"""Lay out a `def` line as formatters do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from truestub.emit.header import columns
from truestub.index.scopes import Module


@dataclass(frozen=True)
class Style:
    line_length: int
    indent: str

    @classmethod
    def of(cls, stub: Module, line_length: int) -> Style:
        bodies = (each.node.body[0] for each in stub.children)
        margins = (margin_of(stub, node.lineno) for node in bodies)
        outer = (margin_of(stub, each.node.lineno) for each in stub.children)
        steps = (inner[len(own) :] for own, inner in zip(outer, margins, strict=True))
        return cls(line_length, next(filter(None, steps), "    "))

    def wrapped(self, margin: str, head: str, parts: Sequence[str], tail: str) -> list[str]:
        """`head(parts)tail` in as few lines as fit, each with its margin."""
        joined, inner = ", ".join(parts), margin + self.indent
        if not parts or columns(f"{margin}{head}({joined}){tail}") <= self.line_length:
            return [f"{margin}{head}({joined}){tail}"]
        is_short = len(parts) > 1 and columns(inner + joined) <= self.line_length
        middle = [inner + joined] if is_short else [f"{inner}{part}," for part in parts]
        return [f"{margin}{head}(", *middle, f"{margin}){tail}"]


def margin_of(stub: Module, line: int) -> str:
    text = stub.source.line(line)
    return text[: len(text) - len(text.lstrip())].rpartition("\f")[2]
