"""What the calls that are sure to be of this function pass to a parameter."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    yield from map(subject.at_least, subject.arrivals.direct(subject.function, subject.name))
