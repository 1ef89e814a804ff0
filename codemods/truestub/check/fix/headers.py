"""Correct one function's parameters and result, and keep what was written by hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from truestub.check import corrections
from truestub.check.corrections import HeaderChange
from truestub.check.fix.printer import StubPrinter
from truestub.check.runtime.docstrings import split
from truestub.check.signatures import Kind, with_markers
from truestub.check.stubs.declarations import declared_function, kinds_of, takes_receiver
from truestub.check.types.bridge import Bridge
from truestub.check.types.running import UNKNOWN
from truestub.emit.header import Comment, ParameterList, find_header, find_parameters
from truestub.emit.layout import Layout, margin_of, one_line
from truestub.index.scopes import Function
from truestub.model.types import Type, members
from truestub.project.source import Splice


@dataclass
class _Entry:
    key: str  # Its name before any renaming.
    name: str
    kind: Kind
    annotation: str | None
    default: str | None
    type: Type = UNKNOWN
    comments: list[Comment] = field(default_factory=list)

    def __str__(self) -> str:
        text = self.kind.stars + self.name + (f": {self.annotation}" if self.annotation else "")
        equals = " = " if self.annotation else "="
        return f"{text}{equals}{self.default}" if self.default else text


def header_splices(
    printer: StubPrinter, layout: Layout, changes: Sequence[HeaderChange]
) -> Iterator[Splice]:
    function = changes[0].scope
    source, node, returns = function.module.source, function.node, function.node.returns
    if isinstance(function.parent, Function):
        return
    printer, result = printer.at(function.parent), None
    for step in (change.step for change in changes):
        if isinstance(step, corrections.SetResult) and returns and printer.is_exact(step.type):
            if b"#" not in source.segment(returns):
                result = Splice(source.start(returns), source.end(returns), printer.text(step.type))
        elif isinstance(step, corrections.Widen) and step.name is None and returns:
            if result is None and (
                added := _added(printer, source.segment(returns).decode(), step)
            ):
                result = Splice(source.start(returns), source.end(returns), added)
                result = result if returns.lineno == returns.end_lineno else None
    changes = [each for each in changes if not _is_about_result(each.step)]
    found = find_parameters(source, node)
    entries = _corrected(printer, function, found, changes) if changes else None
    if entries is None:
        yield from filter(None, [result])
        return
    start, _, colon = find_header(source, node)
    tail = ""
    if found.result:
        cut, resume, text = result or Splice(colon, colon, "")
        written = source.data[found.result : cut] + text.encode() + source.data[resume:colon]
        tail = f" -> {written.decode().lstrip()}"
    layout = layout.at(margin_of(source.line(node.lineno)))
    lines = _laid_out(function, layout, found, entries, tail)
    yield Splice(start, colon, (source.newline(node.lineno) + layout.margin).join(lines))


def _is_about_result(step: corrections.Step) -> bool:
    is_widened = isinstance(step, corrections.Widen) and step.name is None
    return is_widened or isinstance(step, corrections.SetResult)


def _added(printer: StubPrinter, annotation: str, step: corrections.Widen) -> str | None:
    """The annotation with more members in its union. None stays at the end."""
    if not printer.is_exact(step.added):
        return None
    parts = [*split(annotation, "|"), *split(printer.text(step.added), "|")]
    return " | ".join(sorted(dict.fromkeys(parts), key="None".__eq__))


def _narrowed(printer: StubPrinter, annotation: str, step: corrections.Narrow) -> str | None:
    def is_refused(part: str) -> bool:
        node = ast.parse(f"({part}\n)", mode="eval").body
        return set(members(printer.bridge.read(printer.place, node))) <= set(step.refused)

    parts = split(annotation, "|")
    if kept := [each for each in parts if not is_refused(each)]:
        return " | ".join(kept)
    return printer.text(step.actual) if printer.is_exact(step.actual) else None


def _corrected(
    printer: StubPrinter, function: Function, found: ParameterList, changes: Sequence[HeaderChange]
) -> list[_Entry] | None:
    """None if the changes would not leave a valid signature."""
    entries = _entries(printer.bridge, function, found)
    has_receiver = takes_receiver(declared_function(printer.bridge.index, function))
    receiver = entries[:1] if has_receiver and entries and not entries[0].kind.stars else []
    entries = entries[len(receiver) :]
    needs = set(printer.names.needs)
    for change in changes:
        _apply(printer, change, entries)
    entries.sort(key=lambda each: max(each.kind, Kind.POSITIONAL_OR_KEYWORD))
    if receiver and entries and entries[0].kind is Kind.POSITIONAL_ONLY:
        receiver[0].kind = Kind.POSITIONAL_ONLY
    if _is_valid(receiver + entries):
        return receiver + entries
    printer.names.needs = needs
    return None


def _entries(bridge: Bridge, function: Function, found: ParameterList) -> list[_Entry]:
    source, kinds = function.module.source, kinds_of(function.node)
    entries: list[_Entry] = []
    for item in found.items:
        if arg := item.arg:
            annotation = source.segment(arg).decode().partition(":")[2].strip()
            default = source.data[source.end(arg) : item.end].decode().partition("=")[2].strip()
            type_ = bridge.read(function, arg.annotation)
            entries.append(_Entry(arg.arg, arg.arg, next(kinds), annotation, default, type_))
            entries[-1].comments += item.comments
        elif entries:  # A `/` or a `*` may move or go, so its comments stay with its neighbour.
            entries[-1].comments += (Comment(each.text, True) for each in item.comments)
    return entries


def _apply(printer: StubPrinter, change: HeaderChange, entries: list[_Entry]) -> None:
    by_key = {each.key: each for each in entries}
    match change.step:
        case corrections.Rename(name, new_name):
            by_key[name].name = new_name
        case corrections.SetKind(names, kind):
            for name in names:
                by_key[name].kind = kind
        case corrections.SetDefault(name, default):
            entry = by_key[name]
            entry.default = printer.default(default, entry.type) if default else None
        case corrections.Remove(name) if not by_key[name].comments:
            entries.remove(by_key[name])
        case corrections.Add(new):
            annotation = printer.text(new.type)
            value = printer.default(new.default, new.type) if new.default else None
            before = change.order[: change.order.index(new.name)]
            at = max((i + 1 for i, each in enumerate(entries) if each.key in before), default=0)
            entries.insert(at, _Entry(new.name, new.name, new.kind, annotation, value))
        case corrections.Narrow(name) if (old := by_key[name].annotation) and "\n" not in old:
            by_key[name].annotation = _narrowed(printer, old, change.step) or old
        case corrections.Widen(str(name)) if (old := by_key[name].annotation) and "\n" not in old:
            by_key[name].annotation = _added(printer, old, change.step) or old
        case corrections.Reorder():
            places = [i for i, each in enumerate(entries) if each.key in change.order]
            moved = sorted((entries[i] for i in places), key=lambda e: change.order.index(e.key))
            for at, entry in zip(places, moved, strict=True):
                entries[at] = entry


def _is_valid(entries: list[_Entry]) -> bool:
    kinds = [each.kind for each in entries]
    if kinds != sorted(kinds) or len({each.name for each in entries}) < len(entries):
        return False
    try:
        ast.parse(f"def f({', '.join(with_markers(kinds, [str(e) for e in entries]))}): ...")
    except SyntaxError:
        return False
    return True


def _laid_out(
    function: Function, layout: Layout, found: ParameterList, entries: list[_Entry], tail: str
) -> list[str]:
    source, node = function.module.source, function.node
    start, _, colon = find_header(source, node)
    head, line = source.data[start : found.open].decode().rstrip(), source.line_at(colon)
    parts = with_markers([each.kind for each in entries], [str(each) for each in entries])
    own = (each.comments for each in entries)
    comments = [found.comments, *([] if part in ("/", "*") else next(own) for part in parts)]
    rest = source.data[colon : source.line_start(line + 1)].decode().rstrip()
    # A pragma holds only on the line where it stands, so that line must not be split or joined.
    has_pragma = "#" in rest
    if any(comments) or (parts and line > node.lineno and (found.has_trailing_comma or has_pragma)):
        return layout.exploded(head, parts, tail, comments)
    if has_pragma:
        return [one_line(head, parts, tail)]
    *lines, last = layout.signature(head, parts, tail + rest)
    return [*lines, last.removesuffix(rest)]
