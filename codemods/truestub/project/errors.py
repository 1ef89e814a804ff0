"""The two ways a run goes wrong: as a whole, or for one file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


class FatalError(Exception):
    """The run cannot go on. The message says what happened, where, and what to do."""


@dataclass(frozen=True)
class Failure:
    """One input that could not be processed. The others go on."""

    path: Path
    code: str
    message: str
    line: int = 1  # 0 if no file is at fault.


class InputError(Exception):
    """Carries a `Failure` to the place that records it."""

    def __init__(self, path: Path, code: str, message: str, line: int = 1) -> None:
        super().__init__(f"{path}:{line}: {message}")
        self.failure = Failure(path, code, message, line)


def too_deep(path: Path) -> InputError:
    return InputError(
        path,
        "too-deep",
        "the code nests past the limit (200 brackets, 100 indents, or about 1,000 chained "
        "operators or branches); split it up or exclude the file",
    )
