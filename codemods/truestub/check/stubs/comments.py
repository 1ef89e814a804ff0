"""The comments by which a stub silences findings."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Iterator

from truestub.check.findings import Finding
from truestub.model.codes import FINDING_CODES
from truestub.project.errors import Failure
from truestub.project.settings import unknown_choice
from truestub.project.source import Source

_DIRECTIVE = re.compile(r"#\s*truestub\s*:\s*(\w*)\s*(?:\[([^\]]*)\])?")


def comments(source: Source) -> Iterator[tuple[int, str]]:
    lines = io.StringIO(source.data.decode(), newline=None)
    for token in tokenize.generate_tokens(lines.readline):
        if token.type == tokenize.COMMENT:
            yield token.start[0], token.string.rstrip()


class Directives:
    def __init__(self, source: Source) -> None:
        self._silenced: dict[int, set[str]] = {}
        self.optional_lines: set[int] = set()
        self.failures: list[Failure] = []
        for line, text in comments(source) if b"truestub" in source.data else ():
            for word, listed in _DIRECTIVE.findall(text):
                if problem := self._take(line, word, listed):
                    self.failures.append(Failure(source.path, "bad-comment", problem, line))

    def _take(self, line: int, word: str, listed: str) -> str | None:
        codes = listed.replace(",", " ").split()
        if word == "optional":
            self.optional_lines.add(line)
            codes = ["not-at-runtime"]
        elif word != "ignore":
            return unknown_choice("directive", word, ("ignore", "optional"))
        if wrong := [code for code in codes if code not in FINDING_CODES]:
            return unknown_choice("code", wrong[0], FINDING_CODES)
        self._silenced.setdefault(line, set()).update(codes or FINDING_CODES)
        return None

    def silences(self, finding: Finding) -> bool:
        return any(finding.code in self._silenced.get(line, ()) for line in finding.site.lines)
