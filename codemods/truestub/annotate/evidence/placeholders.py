"""A method that never returns, or is a placeholder, keeps to its base's type."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Result
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    alternatives,
    first_unknown,
    is_recursive,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    for base in evaluator.relatives.overridden(function)[:1] if subject.returned is NEVER else ():
        type_ = evaluator.result(base) if evaluator.traits.are_alike(function, base) else None
        type_ = type_ and evaluator.calls.as_inherited(type_, base, function)
        if (
            type_ is None
            or first_unknown(type_)
            or ANY in alternatives(type_)
            or is_recursive(type_)
        ):
            reason = f"its body says nothing, and the type of `{base.qualname}` is unknown"
            yield subject.against(reason, "placeholder")
        else:
            yield subject.exactly(type_, f"it overrides `{base.qualname}`")
