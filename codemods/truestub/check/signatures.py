"""Signatures and default values, in one form for stubs and for every kind of runtime."""

from __future__ import annotations

import ast
import enum
import math
import re
import warnings
from dataclasses import dataclass, replace

from truestub.check.types.running import (
    UNKNOWN,
    is_a,
    shown,
)
from truestub.model.types import Type


class Kind(enum.IntEnum):
    """With the numbers of `inspect.Parameter`."""

    POSITIONAL_ONLY = 0
    POSITIONAL_OR_KEYWORD = 1
    VAR_POSITIONAL = 2
    KEYWORD_ONLY = 3
    VAR_KEYWORD = 4

    @property
    def stars(self) -> str:
        return {Kind.VAR_POSITIONAL: "*", Kind.VAR_KEYWORD: "**"}.get(self, "")

    @property
    def words(self) -> str:
        return self.name.lower().replace("_only", "-only").replace("_", " ")


class NoLiteral(enum.Enum):
    UNSTATED = enum.auto()  # As `...`, a name or a sentinel.
    OBJECT = enum.auto()  # Some instance that no literal equals.


@dataclass(frozen=True)
class Default:
    text: str
    value: object = NoLiteral.UNSTATED
    member: str | None = None  # Of an enumeration.

    @classmethod
    def parse(cls, text: str) -> Default:
        if found := re.fullmatch(r"<[\w.]+\.(\w+): (.*)>", text):
            return cls(text, literal_value(found[2]), found[1])
        if re.fullmatch(r"<.* object( at \w+)?>|datetime\.\w+\(.*\)", text):
            return cls(re.sub(r" at \w+>$", ">", text), NoLiteral.OBJECT)
        return cls(text, literal_value(text))

    def contradicts(self, actual: Default) -> bool:
        """Whether this default, a stub's, is certainly not the actual one."""
        if self.member and actual.member:
            has_values = not isinstance(self.value, NoLiteral)
            return self.member != actual.member and not (has_values and self.value == actual.value)
        if self.member or NoLiteral.UNSTATED in (self.value, actual.value):
            return False
        if isinstance(self.value, float) and isinstance(actual.value, float):
            return not math.isclose(self.value, actual.value, rel_tol=1e-6)  # C's `float`
        is_same_sort = isinstance(self.value, bool) == isinstance(actual.value, bool)
        return self.value != actual.value or not is_same_sort


def literal_value(text: str | None) -> object:
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text or "")
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return NoLiteral.UNSTATED
    return NoLiteral.UNSTATED if value is ... else value


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Kind
    default: Default | None = None
    annotation: str | None = None
    type: Type = UNKNOWN

    @property
    def label(self) -> str:
        return self.kind.stars + self.name

    @property
    def is_positional(self) -> bool:
        return self.kind < Kind.VAR_POSITIONAL

    @property
    def is_required(self) -> bool:
        return self.default is None and not self.kind.stars


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...] = ()
    returns: str | None = None
    result: Type = UNKNOWN

    @property
    def positional(self) -> list[Parameter]:
        return [each for each in self.parameters if each.is_positional]

    def of_kind(self, kind: Kind) -> Parameter | None:
        return next((each for each in self.parameters if each.kind is kind), None)

    def bound(self) -> Signature:
        """Without the `self` or `cls` that a call through an object fills in."""
        return replace(self, parameters=self.parameters[1:]) if self.positional else self

    def positional_up_to(self, count: int) -> Signature:
        parameters = (
            replace(each, kind=Kind.POSITIONAL_ONLY) if i < count and each.is_positional else each
            for i, each in enumerate(self.parameters)
        )
        return replace(self, parameters=tuple(parameters))

    @property
    def says_nothing(self) -> bool:
        kinds = [each.kind for each in self.parameters]
        is_untyped = all(p.type == UNKNOWN or is_a(p.type, "object") for p in self.parameters)
        return kinds == [Kind.VAR_POSITIONAL, Kind.VAR_KEYWORD] and is_untyped

    def __str__(self) -> str:
        parts = [
            each.label
            + (f": {shown(each.type)}" if each.annotation else "")
            + (" = ..." if each.default else "")
            for each in self.parameters
        ]
        return f"({', '.join(with_markers([each.kind for each in self.parameters], parts))})"


ANY_CALL = Signature(
    (Parameter("args", Kind.VAR_POSITIONAL), Parameter("kwargs", Kind.VAR_KEYWORD))
)


def with_markers(kinds: list[Kind], parts: list[str]) -> list[str]:
    """The parameters' texts, with `/` and `*` where their kinds (in order) call for them."""
    marked = [*parts]
    if Kind.KEYWORD_ONLY in kinds and Kind.VAR_POSITIONAL not in kinds:
        marked.insert(kinds.index(Kind.KEYWORD_ONLY), "*")
    if count := kinds.count(Kind.POSITIONAL_ONLY):
        marked.insert(count, "/")
    return marked
