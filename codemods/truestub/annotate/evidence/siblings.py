"""The type that a method's overrides agree on for a parameter."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.families import twins_below
from truestub.model.evidence import Evidence
from truestub.model.types import (
    is_definite,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    _, *twins = twins_below(evaluator.relatives, subject.function, subject.arg)
    found = {evaluator.signatures.parameter(*each): each[0] for each in twins}
    if subject.context.observed:  # Without traces, a bare override may take anything.
        found.pop(None, None)
    for type_, override in found.items() if len(found) == 1 else ():
        if type_ and is_definite(type_):
            reason = f"its override `{override.qualname}` takes this"
            yield subject.exactly(evaluator.joins.detached(type_), reason)
