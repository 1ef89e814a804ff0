"""A parameter holds its default value whenever the argument is left out."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    alternatives,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.default is not None:
        yield from map(subject.at_least, alternatives(subject.default))
