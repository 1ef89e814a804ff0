"""Correct one function's parameters and result. libcst keeps what was written by hand."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import libcst as cst
from libcst import matchers

from truestub.check import corrections
from truestub.check.corrections import HeaderChange
from truestub.check.fix.layout import Style, margin_of
from truestub.check.fix.spelling import Place, Speller
from truestub.check.signatures import Kind, with_markers
from truestub.check.stubs.declarations import declared_function, kinds_of, takes_receiver
from truestub.check.types.bridge import Bridge
from truestub.check.types.shapes import ANYTHING, Shape
from truestub.emit.header import find_header
from truestub.index.scopes import Function
from truestub.index.syntax import parameters
from truestub.project.source import Splice

_CODE = cst.Module(body=[]).code_for_node


@dataclass
class _Entry:
    key: str  # Its name before any renaming.
    name: str
    kind: Kind
    annotation: str | None
    default: str | None
    shape: Shape = ANYTHING
    comments: list[tuple[str, bool]] = field(default_factory=list)  # And whether on its own line.

    def __str__(self) -> str:
        text = self.kind.stars + self.name + (f": {self.annotation}" if self.annotation else "")
        equals = " = " if self.annotation else "="
        return f"{text}{equals}{self.default}" if self.default else text


def header_splices(
    bridge: Bridge, speller: Speller, style: Style, changes: Sequence[HeaderChange]
) -> Iterator[Splice]:
    function = changes[0].scope
    source, place, returns = function.module.source, function.parent, function.node.returns
    if isinstance(place, Function):
        return
    header = find_header(source, function.node)
    result = None
    for step in (change.step for change in changes):
        if isinstance(step, corrections.SetResult) and returns:
            text = speller.exact(step.shape, place)
            if text and b"#" not in source.segment(returns):
                result = Splice(source.start(returns), source.end(returns), text)
    changes = [each for each in changes if not isinstance(each.step, corrections.SetResult)]
    text = source.data[header.start : header.colon].decode()
    rewriter = _Rewriter(bridge, speller, function, place)
    rewritten = rewriter.rewrite(text, changes) if changes else None
    if not rewritten:
        yield from filter(None, [result])
        return
    end = header.colon
    after = source.data[source.start(returns) : end].decode() if returns else ""
    if result and returns:
        after = result.text + source.data[result.end : end].decode()
    node, entries = rewritten
    lines = _laid_out(function, style, node, entries, after)
    yield Splice(header.start, end, source.newline(function.node.lineno).join(lines).lstrip())


class _Rewriter:
    def __init__(self, bridge: Bridge, speller: Speller, function: Function, place: Place) -> None:
        self._bridge = bridge
        self._speller = speller
        self._function = function
        self._place = place

    def rewrite(
        self, text: str, changes: Sequence[HeaderChange]
    ) -> tuple[cst.FunctionDef, list[_Entry]] | None:
        """None if the changes would not leave a valid signature."""
        try:
            node = cst.ensure_type(cst.parse_statement(f"{text}: ..."), cst.FunctionDef)
        except cst.ParserSyntaxError:
            return None
        entries = list(self._entries(node.params))
        has_receiver = takes_receiver(declared_function(self._bridge.index, self._function))
        receiver = entries[:1] if has_receiver and entries and not entries[0].kind.stars else []
        entries = entries[len(receiver) :]
        needs = set(self._speller.needs)
        for change in changes:
            self._apply(change, entries)
        entries.sort(key=lambda each: max(each.kind, Kind.POSITIONAL_OR_KEYWORD))
        if receiver and entries and entries[0].kind is Kind.POSITIONAL_ONLY:
            receiver[0].kind = Kind.POSITIONAL_ONLY
        if _is_valid(receiver + entries):
            return node, receiver + entries
        self._speller.needs = needs
        return None

    def _entries(self, params: cst.Parameters) -> Iterator[_Entry]:
        function = self._function
        declared = zip(parameters(function.node), kinds_of(function.node), strict=True)
        last = None
        for each in (
            *(*params.posonly_params, params.posonly_ind, *params.params),
            *(params.star_arg, *params.kwonly_params, params.star_kwarg),
        ):
            if isinstance(each, cst.Param):
                arg, kind = next(declared)
                annotation = _CODE(each.annotation.annotation) if each.annotation else None
                default = _CODE(each.default) if each.default else None
                shape = self._bridge.read(function, arg.annotation)
                last = _Entry(arg.arg, arg.arg, kind, annotation, default, shape)
                last.comments += _comments(each.comma, each.whitespace_after_param)
                yield last
            elif isinstance(each, cst.ParamSlash | cst.ParamStar) and last:
                last.comments += ((text, True) for text, _ in _comments(each))

    def _apply(self, change: HeaderChange, entries: list[_Entry]) -> None:
        by_key = {each.key: each for each in entries}
        match change.step:
            case corrections.Rename(name, new_name):
                by_key[name].name = new_name
            case corrections.SetKind(names, kind):
                for name in names:
                    by_key[name].kind = kind
            case corrections.SetDefault(name, default):
                entry = by_key[name]
                entry.default = self._speller.default(default, entry.shape) if default else None
            case corrections.Remove(name) if not by_key[name].comments:
                entries.remove(by_key[name])
            case corrections.Add(new):
                annotation = self._speller.text(new.shape, self._place)
                value = self._speller.default(new.default, new.shape) if new.default else None
                before = change.order[: change.order.index(new.name)]
                at = max((i + 1 for i, each in enumerate(entries) if each.key in before), default=0)
                entries.insert(at, _Entry(new.name, new.name, new.kind, annotation, value))
            case corrections.Reorder():
                places = [i for i, each in enumerate(entries) if each.key in change.order]
                moved = sorted(
                    (entries[i] for i in places), key=lambda e: change.order.index(e.key)
                )
                for at, entry in zip(places, moved, strict=True):
                    entries[at] = entry


def _comments(*nodes: cst.CSTNode | cst.MaybeSentinel) -> Iterator[tuple[str, bool]]:
    for node in (each for each in nodes if isinstance(each, cst.CSTNode)):
        for line in matchers.findall(node, matchers.TrailingWhitespace() | matchers.EmptyLine()):
            if isinstance(line, cst.TrailingWhitespace | cst.EmptyLine) and line.comment:
                yield line.comment.value, isinstance(line, cst.EmptyLine)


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
    function: Function, style: Style, node: cst.FunctionDef, entries: list[_Entry], result: str
) -> list[str]:
    source, margin = function.module.source, margin_of(function.module, function.node.lineno)
    generics = _CODE(node.type_parameters) if node.type_parameters else ""
    head = f"{'async ' * function.is_async}def {function.name}{generics}"
    inside = node.returns.annotation.lpar if node.returns else ()
    opening = "".join(_CODE(each) for each in inside)
    tail = f" -> {opening}{result}" if node.returns else ""
    parts = with_markers([each.kind for each in entries], [str(each) for each in entries])
    colon = find_header(source, function.node).colon
    line = source.line_at(colon)
    rest = source.data[colon : source.line_start(line + 1)].decode().rstrip()
    first = list(_comments(node.whitespace_before_params))
    is_exploded = _CODE(node.params).rstrip().endswith(",") and line > function.node.lineno
    if not (first or (is_exploded and parts) or any(each.comments for each in entries)):
        # A pragma holds only on the line where it stands, so that line must not be split or joined.
        width = style.line_length if "#" not in rest else 10**6 * (line == function.node.lineno)
        lines = Style(width, style.indent).wrapped(margin, head, parts, tail + rest)
        return [*lines[:-1], lines[-1].removesuffix(rest)]
    lines, remaining = [f"{margin}{head}("], iter(entries)
    _append_comments(lines, first, margin + style.indent)
    for part in parts:
        lines.append(f"{margin}{style.indent}{part},")
        if part not in ("/", "*"):
            _append_comments(lines, next(remaining).comments, margin + style.indent)
    return [*lines, f"{margin}){tail}"]


def _append_comments(lines: list[str], comments: list[tuple[str, bool]], margin: str) -> None:
    for text, has_own_line in comments:
        if has_own_line:
            lines.append(margin + text)
        else:
            lines[-1] += f"  {text}"
