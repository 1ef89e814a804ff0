"""What became of each function and parameter."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from truestub.project.errors import Failure


@dataclass(frozen=True)
class Outcome:
    """An edit if there is an annotation, and otherwise a skip."""

    path: Path
    line: int
    symbol: str
    code: str
    message: str
    annotation: str | None = None
    parameter: str | None = None  # None for the result.


@dataclass
class Results:
    outcomes: list[Outcome] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    diffs: list[bytes] = field(default_factory=list)
    verified_by: list[str] = field(default_factory=list)
    files: int = 0
    changed_files: int = 0
    functions: int = 0
    annotated_before: int = 0

    @property
    def edits(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.annotation is not None]

    @property
    def skips(self) -> list[Outcome]:
        return [each for each in self.outcomes if each.annotation is None]
