"""A parameter that is passed on as it is has the narrowest type that its takers declare."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import is_telling, takers
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NONE,
    Type,
    alternatives,
    is_instance_of,
    without,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    uses, found = subject.uses, takers(evaluator, subject.function, subject.name)
    wanted = {type_: callee for type_, callee in found[::-1] if is_telling(type_, callee)}
    for type_, callee in wanted.items():
        if all(evaluator.hierarchy.fits(type_, other) for other in wanted):
            if uses.members and not uses.may_be_none:  # The body relies on there being a value.
                type_ = without(type_, NONE)
            if _may_be_none_too(subject, type_):
                yield subject.against("the body tests its truth, so it may be None too")
            else:
                yield subject.at_most(type_, f"it is passed to `{callee.qualname}`")


def _may_be_none_too(subject: Parameter, type_: Type) -> bool:
    uses = subject.uses
    if subject.default or uses.members or uses.may_be_none or not uses.may_be_false:
        return False
    if NONE in alternatives(type_) or is_instance_of(type_, "bool"):
        return False
    return NONE not in subject.arrivals.direct(subject.function, subject.name)
