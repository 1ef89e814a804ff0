"""A parameter that gets a call which only a string answers is a string."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.uses.is_text and not subject.uses.may_be_false:
        yield subject.at_most(evaluator.annotations.instance("str"), "it is used as a string")
