"""What became of each function, and the stable codes that say why."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truestub.errors import Failure

EDIT_CODES = {
    "no-value": "no path returns a value",
    "returned-values": "every returned value has a known type",
    "never-returns": "every path raises, exits or loops",
    "generator": "a generator with known items",
    "convention": "Python fixes the type of this special method",
    "inherited": "the type of the method that it overrides",
    "overrides": "a type that admits its overrides",
    "default-value": "the type of its default value",
    "passed-on": "the type of the parameter that it is passed to",
    "used-as": "the type of what the body uses it as",
    "callers": "the types that its callers pass",
    "decorator": "a decorator that hands on its arguments",
    "from-comment": "copied from a type comment",
    "from-stub": "copied from a stub",
}
SKIP_CODES = {
    "unknown-value": "a returned value has no known type",
    "unknown-flow": "a context manager may swallow an error",
    "placeholder": "abstract, Protocol or empty body",
    "overload": "overloads decide the type",
    "override-unknown": "an override has no known type",
    "override-conflict": "the body does not fit the overridden method",
    "too-complex": "the type is too big to read",
    "unnameable": "the type has no usable name here",
    "runtime-annotations": "annotations are read at run time",
    "unknown-decorator": "a decorator cannot be inspected",
    "torchscript": "TorchScript may compile it",
    "type-comment": "a type comment gives the signature",
    "opted-out": "a comment opts out",
    "no-evidence": "nothing says what the parameter is",
    "conflicting-evidence": "its uses or callers allow more",
    "stub-conflict": "the stub and the source disagree",
    "checker-error": "withdrawn: it brings a new error",
    "needs-variable": "withdrawn: a variable needs an annotation",
}
ALWAYS_LISTED = ("stub-conflict", "checker-error", "needs-variable")


class Reason(NamedTuple):
    code: str
    message: str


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
