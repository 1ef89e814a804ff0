"""Add and remove overloads and setters, and turn a variable into a property."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from truestub.check.corrections import (
    DeclarationChange,
    NewOverload,
    NewSetter,
    RemoveOverload,
    ToProperty,
)
from truestub.check.fix.members import MemberWriter
from truestub.check.fix.printer import StubPrinter
from truestub.check.stubs.declarations import declared_function
from truestub.check.types.reading import Reader
from truestub.emit.layout import Layout, margin_of
from truestub.index.scopes import Class, Function
from truestub.index.syntax import first_line, is_docstring
from truestub.project.source import Source, Splice, last_line


class DeclarationEdits:
    def __init__(self, reader: Reader, printer: StubPrinter, layout: Layout) -> None:
        self._reader, self._printer, self._layout = reader, printer, layout
        self._source = printer.place.module.source
        self.removed: set[ast.AST] = set()

    def splices(self, changes: Sequence[DeclarationChange]) -> Iterator[Splice]:
        """An overload goes only in a round in which its function gains none."""
        added = [each for each in changes if isinstance(each, NewOverload)]
        for function in dict.fromkeys(each.scope for each in added):
            yield from self._add_overloads(function, [e for e in added if e.scope is function])
        busy = {each.scope.fullname for each in added}
        for each in changes:
            if isinstance(each, RemoveOverload) and each.scope.fullname not in busy:
                busy.add(each.scope.fullname)
                yield from self._remove_overload(each.scope)
            elif isinstance(each, NewSetter):
                yield from self._add_setter(each)
            elif isinstance(each, ToProperty):
                yield from self._to_property(each)

    def _writer(self, function: Function) -> MemberWriter | None:
        place = function.parent
        if isinstance(place, Function) or not _has_own_lines(self._source, function.node):
            return None
        return MemberWriter(self._reader, self._printer.at(place), self._layout, set())

    def _add_overloads(self, last: Function, changes: Sequence[NewOverload]) -> Iterator[Splice]:
        declared, writer = declared_function(self._printer.bridge.index, last), self._writer(last)
        if writer is None or isinstance(last.parent, Function) or "final" in declared.marks:
            return
        if "overload" not in declared.marks:
            at = self._source.start_of_code(first_line(last.node))
            mark = f"@{self._printer.at(last.parent).typing('overload')}"
            yield Splice(at, at, mark + self._line_break(last.node))
        marks = ["overload", *sorted(declared.marks & {"abstractmethod"})]
        for each in changes:
            lines = writer.functions.variant(last.name, each.signature, declared.role, marks)
            yield self._after(last.node, lines)

    def _remove_overload(self, function: Function) -> Iterator[Splice]:
        index, source, node = self._printer.bridge.index, self._source, function.node
        start, end = (source.line_start(n) for n in (first_line(node), last_line(node) + 1))
        if (
            b"#" in source.data[start:end]
            or is_docstring(node.body[0])
            or not self._writer(function)
        ):
            return
        others = [
            each for each in declared_function(index, function).variants if each is not function
        ]
        marks = [
            mark
            for each in others
            for mark in each.node.decorator_list
            if index.written_name(each.parent, mark) == "typing.overload"
        ]
        if len(others) == 1 and marks and "#" not in source.line(marks[0].lineno):
            line = marks[0].lineno
            yield Splice(source.line_start(line), source.line_start(line + 1), "")
        elif len(others) < 2:
            return
        self.removed.add(node)
        yield Splice(start, end, "")

    def _add_setter(self, change: NewSetter) -> Iterator[Splice]:
        getter, writer = change.scope, self._writer(change.scope)
        if writer and getter.node.returns:
            lines = writer.setter(getter.name, change.member, ast.unparse(getter.node.returns))
            yield self._after(getter.node, lines)

    def _to_property(self, change: ToProperty) -> Iterator[Splice]:
        source, node, cls = self._source, change.node, change.scope
        if not isinstance(cls, Class) or not isinstance(node, ast.AnnAssign) or node.value:
            return
        if _has_own_lines(source, node) and node.lineno == last_line(node):
            writer = MemberWriter(self._reader, self._printer.at(cls), self._layout, set())
            lines = writer.functions.getter(change.name, source.segment(node.annotation).decode())
            yield Splice(source.start(node), source.end(node), self._line_break(node).join(lines))

    def _line_break(self, node: ast.stmt) -> str:
        return self._source.newline(node.lineno) + margin_of(self._source.line(node.lineno))

    def _after(self, node: ast.stmt, lines: Sequence[str]) -> Splice:
        end = self._source.end_of_line(last_line(node))
        return Splice(end, end, "".join(self._line_break(node) + each for each in lines))


def _has_own_lines(source: Source, node: ast.stmt) -> bool:
    after = source.data[source.end(node) : source.end_of_line(last_line(node))].lstrip()
    return source.start_of_code(node.lineno) == source.start(node) and after[:1] in (b"", b"#")
