"""Put new annotations into one function's header, and wrap it if they push it too far."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from truestub.emit.header import columns, find_header
from truestub.emit.pragmas import is_pragma
from truestub.index.scopes import Function
from truestub.index.syntax import parameters
from truestub.project.settings import Settings
from truestub.project.source import Splice

_EQUALS = re.compile(rb"[ \t]*=[ \t]*([\r\n\\#]?)")
_DEFINITION = re.compile(rb"\n([ \t]*)(?:async|def|class) ")
_CODE = re.compile(r"""(?:[^#"']|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')*""")


def margin_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip())].rpartition("\f")[2]


class HeaderEdit:
    """`annotations` go by parameter, and by None for the result. `removals` cut out comments."""

    def __init__(
        self, function: Function, annotations: Mapping[str | None, str], removals: Sequence[Splice]
    ) -> None:
        self._node, self._source = function.node, function.module.source
        self._header = header = find_header(self._source, self._node)
        self._result = annotations.get(None, "")
        self._inner = [*removals]
        for arg in (each for each in parameters(self._node) if each.arg in annotations):
            end, text = self._source.end(arg), f": {annotations[arg.arg]}"
            if equals := _EQUALS.match(self._source.data, end):
                self._inner.append(Splice(end, equals.start(1), f"{text} ={' ' * (not equals[1])}"))
            else:
                self._inner.append(Splice(end, end, text))
        arrow = [Splice(header.close, header.close, f" -> {self._result}")] * bool(self._result)
        self.plain = [*self._inner, *arrow]

    def _text(self, start: int, end: int, splices: Sequence[Splice]) -> str:
        parts: list[str] = []
        for each in sorted(
            (s for s in splices if start <= s.start and s.end <= end), key=lambda s: s[:2]
        ):
            parts += (self._source.data[start : each.start].decode(), each.text)
            start = each.end
        return "".join(parts) + self._source.data[start:end].decode()

    def wrapped(self, settings: Settings, indent: str) -> list[Splice]:
        """As Black and ruff would lay it out."""
        if self._is_formatting_off():
            return self.plain
        new = [
            each
            for each in (
                *self._parameter_lines(settings, indent),
                self._last_line(settings, indent),
            )
            if each
        ]
        kept = (
            s for s in self.plain if not any(n.start <= s.start and s.end <= n.end for n in new)
        )
        return [*kept, *new]

    def _is_formatting_off(self) -> bool:
        """`# fmt: off` holds until `# fmt: on`, or to the end of its block."""
        source, start = self._source, self._header.start
        off, on = (
            max(source.data.rfind(b"# fmt:" + space + word, 0, start) for space in (b"", b" "))
            for word in (b"off", b"on")
        )
        if off <= on:
            return False
        depth = len(margin_of(source.line(source.line_at(off))))
        return len(margin_of(source.line(self._node.lineno))) >= depth and not any(
            len(each[1]) < depth for each in _DEFINITION.finditer(source.data, off, start)
        )

    def _parameter_lines(self, settings: Settings, indent: str) -> Iterator[Splice]:
        """Where the brackets have lines of their own, the lines between them that grow too long."""
        source, first = self._source, self._node.lineno
        last = source.line_at(self._header.colon)
        if not source.line(first).partition("#")[0].rstrip().endswith("("):
            return
        for line in range(first + 1, last):
            old, start = source.line(line).rstrip(), source.line_start(line)
            text = self._text(start, end := start + len(old.encode()), self._inner)
            if text == old or columns(text) <= settings.line_length:
                continue
            written = found[0].rstrip() if (found := _CODE.match(text)) else text
            written, comment = written.strip(), text.removeprefix(written)
            is_whole = line == first + 1 and source.line(line + 1).lstrip()[:1] == ")"
            is_single = sum(each.lineno == line for each in parameters(self._node)) == 1
            # A pragma covers only the line that it is on, and a string may run on to the next.
            if is_pragma(comment) or comment.lstrip()[:1] not in ("#", ""):
                continue
            did_fit = columns(old) <= settings.line_length
            if (is_single and written.endswith(",")) or (is_whole and did_fit):
                from truestub.emit.splitting import Layout
                from truestub.emit.wrapping import exploded

                layout = Layout(margin_of(old), indent, settings.line_length, settings.uses_black)
                if lines := exploded(written, comment, layout):
                    yield Splice(
                        start, end, source.newline(line).join(layout.margin + e for e in lines)
                    )

    def _last_line(self, settings: Settings, indent: str) -> Splice | None:
        source, header, node = self._source, self._header, self._node
        line = source.line_at(header.colon)
        start = source.line_start(line)
        code = source.data[start : header.colon + 1].decode()
        end = start + len(source.line(line).rstrip().encode())
        rest = self._text(header.colon + 1, end, self._inner)
        is_comment = rest.lstrip()[:1] in ("#", "") or rest == " ..."  # Either stays at the end.
        pragma = rest if is_comment and is_pragma(rest) else ""
        comment = rest if is_comment and not pragma else ""
        width = columns(self._text(start, header.colon + 1, self.plain) + comment)
        if not columns(code) <= settings.line_length < width or "fmt:" in pragma:
            return None
        # Imported late: libcst takes a fifth of a second to load, and many runs wrap nothing.
        from truestub.emit.splitting import Layout
        from truestub.emit.wrapping import split_returns, wrap

        margin = margin_of(source.line(node.lineno))
        layout = Layout(margin, indent, settings.line_length, settings.uses_black)
        lines, first = None, header.close - 1
        if line == node.lineno:
            close, result = header.close, self._result
            if node.returns:
                close = source.data.rindex(b"->", header.start, source.start(node.returns))
                result = source.data[close + 2 : header.colon].decode().strip()
            text = self._text(header.start, close, self._inner).rstrip()
            lines, first = wrap(text, result, pragma, comment, layout), header.start
        elif code.endswith("):") and not pragma and not node.returns:
            lines = split_returns(self._result, comment, layout)
            if code.strip() != "):":  # Laid out by hand: the bracket gets a line of its own.
                lines.insert(0, "")
            if any(each.start == first for each in self._inner):
                lines[0] = self._text(first, first, self._inner) + lines[0]
        if lines is None:
            return None
        return Splice(
            first,
            end if is_comment else header.colon + 1,
            (source.newline(line) + margin).join(lines),
        )
