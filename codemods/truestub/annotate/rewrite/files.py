"""Apply a file's edits: each signature, then the imports that they need."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from truestub.annotate.rewrite.pragmas import is_pragma
from truestub.annotate.rewrite.proof import prove
from truestub.annotate.spell.speller import Spelling
from truestub.config import Settings
from truestub.editing.header import columns, find_header
from truestub.editing.imports import ImportWriter, Need
from truestub.errors import InputError
from truestub.index.scopes import Function, Module
from truestub.source import Source, Splice

_FUTURE = Need("__future__", "annotations")


@dataclass(frozen=True)
class Edit:
    """One annotation. It holds all that it needs, so any edit can be left out."""

    function: Function
    spelling: Spelling


@dataclass(frozen=True)
class FileEdits:
    module: Module
    settings: Settings
    first_party: frozenset[str]
    edits: Sequence[Edit]
    adds_future_import: bool = False

    def splices(self, wraps: bool) -> list[Splice]:
        if not self.edits:
            return []
        needs = {need for edit in self.edits for need in edit.spelling.needs}
        needs |= {_FUTURE} if self.adds_future_import else set()
        guard = next(filter(None, (edit.spelling.guard for edit in self.edits)), None)
        writer = ImportWriter(
            self.module, self.settings.line_length, self._indent(), self.first_party
        )
        signatures = [self._signature(edit, wraps) for edit in self.edits]
        return [*(writer.splices(needs, guard) if needs else ()), *signatures]

    def render(self) -> bytes:
        """The file's new bytes, if any, proven to differ only in annotations and imports."""
        source = self.module.source
        if not self.edits:
            source.check()  # The index has read only parts of it.
            return b""
        try:
            raw = source.encode(source.spliced(self.splices(wraps=True)))
            prove(source, self.module.node, Source(source.path, raw), len(self.edits))
        except InputError:
            source.parse()  # If the fault was there before, report that.
            raise
        return raw

    def _indent(self) -> str:
        source = self.module.source
        for function in self.module.functions:
            outer = _margin(source.line(function.node.lineno))
            inner = _margin(source.line(function.node.body[0].lineno))
            if len(inner) > len(outer) and inner.startswith(outer):
                return inner[len(outer) :]
        return "    "

    def _signature(self, edit: Edit, wraps: bool) -> Splice:
        source, annotation = self.module.source, edit.spelling.text
        header = find_header(source, edit.function.node)
        plain = Splice(header.close, header.close, f" -> {annotation}")
        line = source.line_at(header.colon)
        start = source.line_start(line)
        code = source.data[start : header.colon + 1].decode()
        rest = source.line(line)[len(code) :].rstrip()
        is_comment = rest.lstrip().startswith("#")
        pragma = rest if is_comment and is_pragma(rest) else ""
        comment = rest if is_comment and not pragma else ""
        width = columns(code + comment)
        is_pushed = columns(code) <= self.settings.line_length < width + columns(plain.text)
        if not wraps or not is_pushed or "fmt:" in pragma or self._is_unformatted(start):
            return plain
        # Imported late: libcst takes a fifth of a second to load, and many runs wrap nothing.
        from truestub.annotate.rewrite.wrapping import Layout, split_returns, wrap

        margin = _margin(source.line(edit.function.node.lineno))
        layout = Layout(margin, self._indent(), self.settings.line_length, self.settings.uses_black)
        lines, first = None, header.close - 1
        if line == edit.function.node.lineno:
            text = source.data[header.start : header.close].decode()
            lines, first = wrap(text, annotation, pragma, comment, layout), header.start
        elif code.endswith("):") and not pragma:
            lines = split_returns(annotation, comment, layout)
            if code.strip() != "):":  # Laid out by hand: the bracket gets a line of its own.
                lines.insert(0, "")
        if lines is None:
            return plain
        end = header.colon + 1 + len((pragma + comment).encode())
        return Splice(first, end, (source.newline(line) + margin).join(lines))

    def _is_unformatted(self, offset: int) -> bool:
        data = self.module.source.data
        return data.rfind(b"# fmt: off", 0, offset) > data.rfind(b"# fmt: on", 0, offset)


def _margin(line: str) -> str:
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]
