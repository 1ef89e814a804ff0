"""What may arrive in a parameter: through other bare ones, or by a call of unknown target."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    yield from map(subject.at_least, subject.arrivals.known(subject.function, subject.name))
