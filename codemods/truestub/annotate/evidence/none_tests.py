"""A body that tests a parameter for None expects to get None."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NONE,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.uses.may_be_none and not subject.is_variadic:
        yield subject.at_least(NONE)
