"""A default that is a number, a string or a member of an enum gives its class."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    SCALARS,
    Instance,
    Literal,
    is_instance_of,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    type_ = subject.default.base if isinstance(subject.default, Literal) else subject.default
    if isinstance(type_, Instance):
        is_enum = evaluator.hierarchy.derives_from(evaluator.index.cls(type_.cls), "enum.Enum")
        if is_enum or is_instance_of(type_, *SCALARS):
            yield subject.at_least(type_, "its default value has this type")
