"""What a check yields: findings with stable codes, and a count of what it could not see."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from truestub.check.corrections import Correction


@dataclass(frozen=True)
class Site:
    """A symbol, and its place in a stub. A comment on any of `lines` applies to it."""

    symbol: str
    path: Path
    line: int
    lines: range = range(0)


@dataclass(frozen=True)
class Finding:
    site: Site
    code: str
    message: str
    subject: str = ""  # The parameter, base or overload, where a symbol may have several.
    correction: Correction | None = field(default=None, compare=False)


@dataclass
class Tally:
    modules: int = 0
    callables: int = 0
    observed: int = 0  # The callables that were held against traces.
    unreadable: list[Site] = field(default_factory=list)
    unstubbed: list[str] = field(default_factory=list)

    def add(self, other: Tally) -> None:
        self.modules += other.modules
        self.callables += other.callables
        self.observed += other.observed
        self.unreadable += other.unreadable
        self.unstubbed += other.unstubbed
