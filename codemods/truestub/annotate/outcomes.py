"""What became of each function and parameter."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.model.coverage import Coverage
from truestub.project.errors import Failure


class Outcome(NamedTuple):
    """An edit if there is an annotation, and otherwise a skip."""

    path: Path
    line: int
    symbol: str
    code: str
    message: str
    annotation: str | None = None
    parameter: str | None = None  # None for the result.
    rests_on: Sequence[str] = ()  # The other new annotations that this one was inferred from.
    variable: str | None = None
    confidence: str = ""  # Of an edit.

    @property
    def site(self) -> tuple[int, str, str | None]:
        """What tells it from the other outcomes of its file."""
        return self.line, self.symbol, self.parameter

    @property
    def noun(self) -> str:
        return "parameter" if self.parameter else "variable" if self.variable else "function"


class Ignored(NamedTuple):
    """An error that has got an ignore comment. Its line is that of the changed file."""

    path: Path
    line: int
    checker: str
    code: str
    message: str
    bug_rank: int  # From 1, the likeliest to be a real bug. 0 if it does not look like one.

    def order(self) -> tuple[object, ...]:
        return not self.bug_rank, self.bug_rank, *self


class FileResult(NamedTuple):
    """One file that could be read. `old` and `new` are its bytes, if it is to change."""

    path: Path
    before: Coverage
    after: Coverage
    outcomes: list[Outcome]
    old: bytes = b""
    new: bytes = b""


class ProjectResult(NamedTuple):
    files: list[FileResult]
    failures: list[Failure]
    verified_by: Sequence[str] = ()
    warnings: Sequence[Failure] = ()
    ignored: Sequence[Ignored] = ()


class Results:
    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []
        self.failures: list[Failure] = []
        self.warnings: list[Failure] = []
        self.diffs: list[bytes] = []
        self.verified_by: list[str] = []
        self.ignored: list[Ignored] = []
        self.before = self.after = Coverage()
        self.files = self.changed_files = 0

    @property
    def edits(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.annotation is not None]

    @property
    def skips(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.annotation is None]
