"""Apply corrections to one stub, and prove that nothing written by hand was lost."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from truestub.check.corrections import (
    BaseChange,
    Correction,
    Export,
    HeaderChange,
    NewMember,
    NoEnum,
)
from truestub.check.fix import classes
from truestub.check.fix.headers import header_splices
from truestub.check.fix.imports import tidy_imports
from truestub.check.fix.layout import Style
from truestub.check.fix.members import MemberWriter
from truestub.check.fix.spelling import Place, Speller
from truestub.check.stubs.comments import comments
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.index.scopes import Function, Module, enclosing
from truestub.project.errors import InputError
from truestub.project.source import Source, Splice


def corrected(
    bridge: Bridge, reader: Reader, stub: Module, corrections: Sequence[Correction], width: int
) -> bytes:
    """The stub after one round. Classes come first, since the other corrections may name them."""
    reader.module = bridge.runtime.module(stub.name)
    style = Style.of(stub, width)
    for is_wanted in (_is_about_classes, lambda each: not _is_about_classes(each)):
        chosen = list(filter(is_wanted, corrections))
        speller = Speller(
            bridge, stub, {each.name for each in chosen if isinstance(each, NewMember)}
        )
        splices = list(_splices(bridge, reader, speller, style, chosen))
        new = Source(stub.path, stub.source.encode(stub.source.spliced(splices)))
        try:
            new = tidy_imports(stub, new, speller.needs, style)
            problem = _loss(stub, new)
        except InputError as error:
            problem = f"does not parse ({error.failure.message})"
        if problem:
            message = f"the corrected stub {problem}, so it was not written; please report this bug"
            raise InputError(stub.path, "unproven-rewrite", message)
        if new.raw != stub.source.raw:
            return new.raw
    return stub.source.raw


def _is_about_classes(correction: Correction) -> bool:
    if isinstance(correction, NewMember):
        member = correction.owner.attribute(correction.name)
        return member is not None and member.as_class is not None
    return isinstance(correction, BaseChange | NoEnum)


def _splices(
    bridge: Bridge, reader: Reader, speller: Speller, style: Style, corrections: list[Correction]
) -> Iterator[Splice]:
    writer = MemberWriter(bridge, reader, speller, style)
    headers: dict[Function, list[HeaderChange]] = defaultdict(list)
    additions: dict[Place, list[str]] = defaultdict(list)
    for each in corrections:
        match each:
            case HeaderChange():
                headers[each.scope].append(each)
            case BaseChange() if not any(_is_no_enum(other, each) for other in corrections):
                yield from filter(None, [classes.rebased(speller, each)])
            case NoEnum():
                splices, lines = classes.without_enum(speller, each)
                yield from splices
                additions[each.scope] += lines
            case NewMember():
                additions[each.scope] += writer.lines(each, classes.body_margin(each.scope, style))
    for changes in headers.values():
        yield from header_splices(bridge, speller, style, changes)
    if exports := [each for each in corrections if isinstance(each, Export)]:
        yield from filter(None, [classes.exported(exports)])
    # A nested class may end where the one around it does, and its lines must come first.
    for place in sorted(additions, key=lambda place: -len(list(enclosing(place)))):
        if additions[place]:
            yield from classes.appended(place, style, additions[place])


def _is_no_enum(other: Correction, change: BaseChange) -> bool:
    return isinstance(other, NoEnum) and other.scope is change.scope


def _loss(old: Module, new: Source) -> str | None:
    tree = new.parse()
    before, after = (Counter(text for _, text in comments(each)) for each in (old.source, new))
    if lost := before - after:
        return f"lacks the comment `{next(iter(lost))}`"
    remaining = _outline(tree)
    for item in _outline(old.node):
        if item not in remaining:  # This consumes the iterator, and so checks the order too.
            return f"lacks or moves `{item}`"
    return None


def _outline(node: ast.AST) -> Iterator[str]:
    """The declared names and the docstrings, in order."""
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.Name(name, ast.Store()) | ast.Expr(ast.Constant(str(name))):
                yield name
        yield from _outline(child)
