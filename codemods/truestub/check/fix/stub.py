"""Apply corrections to one stub, and prove that nothing written by hand was lost."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import groupby

from truestub.check.corrections import (
    BaseChange,
    Correction,
    DeclarationChange,
    Export,
    HeaderChange,
    MarkOptional,
    NewMember,
    NoEnum,
)
from truestub.check.fix import classes
from truestub.check.fix.declarations import DeclarationEdits
from truestub.check.fix.headers import header_splices
from truestub.check.fix.members import MemberWriter
from truestub.check.fix.optional import marked
from truestub.check.fix.printer import Place, StubPrinter
from truestub.check.runtime.objects import Object
from truestub.check.stubs.comments import comments
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.emit.blocks import Block, joined
from truestub.emit.imports import ImportWriter, Need
from truestub.emit.layout import Layout
from truestub.emit.stubs import StubNames
from truestub.emit.unused import removals
from truestub.index.scopes import Function, Module, enclosing
from truestub.index.syntax import is_docstring
from truestub.project.errors import InputError
from truestub.project.source import Source, Splice


def corrected(
    bridge: Bridge,
    reader: Reader,
    stub: Module,
    corrections: Sequence[Correction],
    width: int,
    marks_gaps: bool,
) -> bytes:
    """The stub after one round, which makes the corrections of the first stage that has any."""
    reader.module = bridge.runtime.module(stub.name)
    layout = Layout.of(stub, width)
    for _, group in groupby(sorted(corrections, key=_stage), _stage):
        chosen = list(group)
        reserved = {each.name for each in chosen if isinstance(each, NewMember)}
        names = StubNames(bridge.index, stub, reserved)
        printer = StubPrinter(bridge, names, stub, marks_gaps)
        edits = DeclarationEdits(reader, printer, layout)
        splices = list(_splices(reader, printer, layout, chosen))
        splices += edits.splices([each for each in chosen if isinstance(each, DeclarationChange)])
        raw = stub.source.encode(stub.source.spliced(splices))
        if not splices and not names.needs:
            continue
        try:
            new = _with_imports(stub, _parsed(stub, raw), names.needs, layout)
        except InputError as error:
            raise _unproven(stub, f"does not parse ({error.failure.message})") from None
        if problem := _loss(stub, new, edits.removed):
            raise _unproven(stub, problem)
        if new.source.raw != stub.source.raw:
            return new.source.raw
    return stub.source.raw


def _unproven(stub: Module, problem: str) -> InputError:
    message = f"the corrected stub {problem}, so it was not written; please report this bug"
    return InputError(stub.path, "unproven-rewrite", message)


def _parsed(stub: Module, raw: bytes) -> Module:
    source = Source(stub.path, raw)
    return Module(stub.location, source, source.parse(), stub.target)


def _edited(stub: Module, splices: Iterable[Splice]) -> Module:
    raw = stub.source.encode(stub.source.spliced(splices))
    return stub if raw == stub.source.raw else _parsed(stub, raw)


def _with_imports(old: Module, new: Module, needs: set[Need], layout: Layout) -> Module:
    """With the imports that the corrections need, and without those that they made useless."""
    writer = ImportWriter(new, layout)
    if needs and all(map(is_docstring, new.node.body)):
        new = _edited(new, classes.appended(new, layout, writer.lines(needs, "")))
    elif needs:
        new = _edited(new, writer.splices(needs, None))
    return _edited(new, removals(old, new, layout))


def _stage(correction: Correction) -> int:
    """Classes come first, since the rest may name them. Overloads wait for their headers."""
    if isinstance(correction, NewMember):
        member = correction.owner.attribute(correction.name)
        return 0 if member and member.as_class else 1
    if isinstance(correction, DeclarationChange | MarkOptional):
        return 3 if isinstance(correction, MarkOptional) else 2
    return 0 if isinstance(correction, BaseChange | NoEnum) else 1


def _splices(
    reader: Reader, printer: StubPrinter, layout: Layout, corrections: list[Correction]
) -> Iterator[Splice]:
    new_classes: set[Object] = set()
    headers: dict[Function, list[HeaderChange]] = defaultdict(list)
    additions: dict[Place, list[Block]] = defaultdict(list)
    for each in corrections:
        match each:
            case HeaderChange():
                headers[each.scope].append(each)
            case BaseChange() if not any(_is_no_enum(other, each) for other in corrections):
                if splice := classes.rebased(printer, each):
                    writer = MemberWriter(reader, printer.at(each.scope), layout, new_classes)
                    additions[each.scope] += map(writer.lines, each.members)
                    yield splice
            case NoEnum():
                splices, lines = classes.without_enum(printer, layout, each)
                yield from splices
                additions[each.scope].append(lines)
            case NewMember():
                writer = MemberWriter(reader, printer.at(each.scope), layout, new_classes)
                additions[each.scope].append(writer.lines(each))
    for changes in headers.values():
        yield from header_splices(printer, layout, changes)
    if exports := [each for each in corrections if isinstance(each, Export)]:
        yield from filter(None, [classes.exported(exports)])
    if optional := [each for each in corrections if isinstance(each, MarkOptional)]:
        yield from marked(printer.bridge, optional)
    # A nested class may end where the one around it does, and its lines must come first.
    for place in sorted(additions, key=lambda place: -len(list(enclosing(place)))):
        if lines := joined(additions[place], isinstance(place, Module)):
            yield from classes.appended(place, layout, lines)


def _is_no_enum(other: Correction, change: BaseChange) -> bool:
    return isinstance(other, NoEnum) and other.scope is change.scope


def _loss(old: Module, new: Module, removed: Set[ast.AST]) -> str | None:
    before, after = (Counter(text for _, text in comments(each.source)) for each in (old, new))
    if lost := before - after:
        return f"lacks the comment `{next(iter(lost))}`"
    remaining = _outline(new.node, removed)
    for item in _outline(old.node, removed):
        if item not in remaining:  # This consumes the iterator, and so checks the order too.
            return f"lacks or moves `{item}`"
    return None


def _outline(node: ast.AST, removed: Set[ast.AST]) -> Iterator[str]:
    """The declared names and the docstrings, in order."""
    for child in (each for each in ast.iter_child_nodes(node) if each not in removed):
        match child:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Expr(ast.Constant(str(name))):
                yield name
        yield from _outline(child, removed)
