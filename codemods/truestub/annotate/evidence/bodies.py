"""A function's result admits what its own body returns or yields."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Result
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NEVER,
    NONE,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    type_ = subject.returned
    if subject.function.yields:
        yield subject.at_least(
            type_, "it is a generator, and all that it yields is known", "generator"
        )
    elif type_ is NEVER:
        yield subject.at_least(type_, "every path raises, exits or loops for ever", "never-returns")
    elif type_ is NONE:
        yield subject.at_least(type_, "no path returns a value", "no-value")
    else:
        yield subject.at_least(type_, "the type of every returned value is known")
