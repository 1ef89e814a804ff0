"""Correct a class's bases, and add lines to the body of a class or a stub."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator, Sequence

from truestub.check.corrections import BaseChange, Export, NoEnum
from truestub.check.fix.functions import FunctionWriter
from truestub.check.fix.printer import Place, StubPrinter
from truestub.check.types.running import (
    instance,
)
from truestub.emit.blocks import are_apart
from truestub.emit.layout import Layout, margin_of
from truestub.index.scopes import Class, Function, Kind, Module
from truestub.index.syntax import FunctionNode, is_constant
from truestub.project.source import Splice, last_line

_MARK = re.compile(rb"#[^\r\n]*|[():]")


def _brackets(cls: Class) -> tuple[int, int]:
    """From where the list of bases starts, or would, to the colon."""
    source, node = cls.module.source, cls.node
    generics = getattr(node, "type_params", ())
    start = source.data.index(node.name.encode(), source.start(node) + 5) + len(node.name.encode())
    start = source.data.index(b"]", source.end(generics[-1])) + 1 if generics else start
    items = (*node.bases, *(each.value for each in node.keywords))
    marks = _MARK.finditer(source.data, max((start, *map(source.end, items))))
    return start, next(found.start() for found in marks if found[0] == b":")


def rebased(printer: StubPrinter, change: BaseChange) -> Splice | None:
    cls, source = change.scope, change.scope.module.source
    start, colon = _brackets(cls)
    if b"#" in source.data[start:colon] or isinstance(cls.parent, Function):
        return None
    # Type arguments are hand-written detail, and other declarations may count on them.
    if any(isinstance(node, ast.Subscript) for node in change.remove):
        return None
    printer = printer.at(cls.parent)
    if not all(map(printer.can_name, change.add)):
        return None
    added = [printer.text(instance(base)) for base in change.add]
    texts = [source.segment(node).decode() for node in cls.node.bases]
    is_last = (text.rpartition(".")[2].startswith(_COME_LAST) for text in texts)
    pairs = zip(cls.node.bases, is_last, strict=True)
    places = (i for i, (node, last) in enumerate(pairs) if last or node in change.remove)
    at = next(places, len(texts))
    rest = zip(cls.node.bases[at:], texts[at:], strict=True)
    parts = [*texts[:at], *added, *(text for node, text in rest if node not in change.remove)]
    parts += (ast.unparse(each) for each in cls.node.keywords)
    return Splice(start, colon, f"({', '.join(parts)})" if parts else "")


_COME_LAST = ("Generic", "Protocol", "ABC", "object", "Enum", "Flag")


def without_enum(
    printer: StubPrinter, layout: Layout, change: NoEnum
) -> tuple[list[Splice], list[str]]:
    """The edits, and the lines to add, that keep `.name` and `.value` for those who use them."""
    cls, source = change.scope, change.scope.module.source
    as_literal = re.compile(rb"Literal\[[^]]*\b%s\." % re.escape(cls.name.encode()))
    own = cls.qualname
    base = (
        None
        if as_literal.search(source.data)
        else rebased(printer, BaseChange(cls, (change.base,), ()))
    )
    if base is None:
        return [], []
    splices = [base]
    for name, (binding, *_) in cls.names.bindings.items():
        if binding.kind is Kind.ASSIGNMENT and isinstance(binding.node, ast.Assign):
            if len(binding.node.targets) == 1 and not name.startswith("_"):
                text = f"{name}: {printer.at(cls).typing('ClassVar')}[{own}]"
                splices.append(Splice(source.start(binding.node), source.end(binding.node), text))
    return splices, enum_accessors(printer.at(cls), layout, cls.names.bindings)


def enum_accessors(
    printer: StubPrinter, layout: Layout, declared: Container[str] = ()
) -> list[str]:
    lines: list[str] = []
    for name, result in (("name", "str"), ("value", "int")):
        if name not in declared:
            lines += FunctionWriter(printer, layout).getter(name, printer.builtin(result))
    return lines


def body_margin(place: Place, layout: Layout) -> str:
    if isinstance(place, Module):
        return ""
    source, first = place.module.source, place.node.body[0].lineno
    if first == source.line_at(_brackets(place)[1]):
        return margin_of(source.line(place.node.lineno)) + layout.indent
    return margin_of(source.line(first))


def appended(place: Place, layout: Layout, lines: Sequence[str]) -> Iterator[Splice]:
    """Put lines at the end of a body. They come without its margin."""
    source, body = place.module.source, place.node.body
    newline, margin = source.newline(1), body_margin(place, layout)
    text = "".join(newline + (margin + line if line else "") for line in lines)
    if not body:
        end = len(source.data.rstrip())
        yield Splice(end, len(source.data), (newline + text if end else text.lstrip()) + newline)
        return
    last = body[-1]
    end = source.end_of_line(last_line(last))
    is_empty = isinstance(last, ast.Pass) or (
        isinstance(last, ast.Expr) and is_constant(last.value, ...)
    )
    if isinstance(place, Class):
        colon = _brackets(place)[1]
        is_inline = source.line_at(colon) == body[0].lineno
        comment = source.data[source.end(last) : end].decode()
        if is_empty and len(body) == 1:
            start = colon + 1 if is_inline else source.start(last)
            kept = comment if is_inline else comment.strip()
            yield Splice(start, end, kept + text if kept or is_inline else text.lstrip())
            return
        if is_inline:
            yield Splice(colon + 1, source.start(body[0]), newline + margin)
    is_apart = isinstance(last, ast.ClassDef | ast.If | ast.Import | ast.ImportFrom | ast.Expr)
    is_apart |= are_apart(
        ["def" * isinstance(last, FunctionNode)], lines, isinstance(place, Module)
    )
    yield Splice(end, end, newline * is_apart + text)


def exported(change: Sequence[Export]) -> Splice | None:
    """Add names to the end of the first list in `__all__`."""
    stub = change[0].scope
    source, binding = stub.source, stub.names.bindings["__all__"][0]
    value = binding.value
    if not isinstance(value, ast.List | ast.Tuple) or not value.elts:
        return None
    last = value.elts[-1]
    quote = source.segment(last)[:1].decode()
    names = [f"{quote}{each.name}{quote}" for each in change]
    line = source.line(last.lineno)
    if not re.fullmatch(r"""\s*["']\w+["'],\s*(#.*)?""", line):
        return Splice(source.end(last), source.end(last), "".join(f", {name}" for name in names))
    at, margin = source.line_start(last.lineno + 1), margin_of(line)
    return Splice(at, at, "".join(f"{margin}{name},{source.newline(1)}" for name in names))
