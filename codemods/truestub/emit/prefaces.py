"""Statements that only declare a type, put in ahead of one that is there."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truestub.emit.assignments import Assignment, StandIn
from truestub.emit.layout import Layout, margin_of
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import is_docstring
from truestub.project.source import Splice


class Overload(NamedTuple):
    decorators: Sequence[str]
    head: str  # As in `async def name`.
    parameters: Sequence[str]
    result: str  # With its arrow.

    def __str__(self) -> str:
        return f"({', '.join(self.parameters)}){self.result}"

    def lines(self, room: int, indent: str) -> Iterator[str]:
        """Wrapped as Black would."""
        yield from (f"@{each}" for each in self.decorators)
        whole, inner = f"{self.head}{self}: ...", indent + ", ".join(self.parameters)
        if len(whole) <= room or not self.parameters:
            yield whole
            return
        is_hugged = len(inner) <= room and len(self.parameters) > 1
        yield f"{self.head}("
        yield from [inner] if is_hugged else (f"{indent}{each}," for each in self.parameters)
        yield f"){self.result}: ..."


class Overloads(StandIn):
    """The place above a function."""

    def __init__(self, function: Function, overloads: Sequence[Overload]) -> None:
        super().__init__(function.name, function.node.lineno, function.parent)
        self.implementation, self._overloads = function, overloads

    def preface(self, _: str, layout: Layout) -> Splice:
        line = _first_line(self.module, self.implementation.node)
        room = layout.line_length - len(margin_of(self.module.source.line(line)))
        lines = [text for each in self._overloads for text in each.lines(room, layout.indent)]
        return _above(self.module, line, lines)


class BareAnnotation(Assignment):
    """`target: T` on a line of its own, for a variable whose assignments cannot take one."""

    def __init__(self, target: str, statement: ast.stmt, scope: Scope, holder: Scope) -> None:
        self._line, self._text = _first_line(scope.module, statement), target
        super().__init__(ast.Name(target.rpartition(".")[2], lineno=self._line), scope, holder)
        self.has_room = starts_line(scope.module, statement) and not is_docstring(statement)
        self.is_hidden = False  # From the running program, by an `if` with the test `guard`.
        self.guard = ""

    def preface(self, annotation: str, layout: Layout) -> Splice:
        text = f"{self._text}: {annotation}"
        lines = [f"if {self.guard}:", layout.indent + text] if self.guard else [text]
        return _above(self.module, self._line, lines)


def hidden_in(holder: Module | Class, name: str) -> BareAnnotation:
    """At the top of a class, where only a checker sees it."""
    body = holder.node.body
    place = BareAnnotation(name, body[is_docstring(body[0]) and len(body) > 1], holder, holder)
    place.is_hidden = True
    return place


def joined_prefaces(splices: Sequence[Splice]) -> Iterator[Splice]:
    """Guarded lines at one place share their `if`, and have a blank line below them."""
    blocks: dict[tuple[int, str], list[str]] = {}
    for each in splices:
        head, *rest = each.text.splitlines(keepends=True)
        if head.lstrip().startswith("if "):
            blocks.setdefault((each.start, head), []).extend(rest)
    for (start, head), lines in blocks.items():
        yield Splice(start, start, "".join((head, *lines, head[len(head.rstrip()) :])))
    yield from (each for each in splices if not each.text.lstrip().startswith("if "))


def starts_line(module: Module, node: ast.stmt) -> bool:
    source = module.source
    start = source.line_start(node.lineno)
    is_continued = source.data[:start].endswith((b"\\\n", b"\\\r\n", b"\\\r"))
    ahead = source.data[start : source.start(node)]
    return not is_continued and not ahead.strip() and not source.segment(node).startswith(b"elif")


def _first_line(module: Module, node: ast.stmt) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    if not decorators:
        return node.lineno
    source = module.source
    return source.line_at(source.data.rindex(b"@", 0, source.start(decorators[0])))


def _above(module: Module, line: int, lines: Sequence[str]) -> Splice:
    source = module.source
    margin, start = margin_of(source.line(line)), source.line_start(line)
    return Splice(start, start, "".join(margin + each + source.newline(line) for each in lines))
