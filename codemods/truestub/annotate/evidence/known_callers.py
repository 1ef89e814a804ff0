"""What the calls in sight pass, where there may be others."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.general.merging import blanked
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NEVER,
    NONE,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    passed = subject.arrivals.direct(subject.function, subject.name)
    visibility = subject.context.visibility
    samples = [
        visibility.as_known(blanked(evaluator.joins.detached(e)), subject.function) for e in passed
    ]
    for each in samples if set(samples) - {NONE, NEVER} else ():
        yield subject.at_least(each, "the calls in the project pass such values")
