"""A body that tests the type of a parameter takes more than one type."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.uses.is_type_tested:
        yield subject.against("the body tests its type, so it may be something else too")
