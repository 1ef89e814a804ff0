"""A parameter whose default is an integer is a float if the body treats it as one."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import takers
from truestub.model.evidence import Evidence
from truestub.model.types import (
    Instance,
    Type,
    alternatives,
    is_instance_of,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function, uses, arrivals = subject.function, subject.uses, subject.arrivals
    if uses.is_index or not (subject.default and is_instance_of(subject.default, "int")):
        return
    nodes = filter(None, (*uses.assigned, *uses.compared, *uses.combined))
    values = [value for node in nodes for value in arrivals.sources(function, node, reach=0)]
    values += arrivals.stored_beside(function, uses)
    wanted = [alternatives(type_) for type_, _ in takers(evaluator, function, subject.name)]
    is_taken = len(wanted) == len(uses.passes) > 0 and all(any(map(_is_real, w)) for w in wanted)
    if is_taken or any(is_instance_of(each, "float") for each in values):
        yield subject.at_least(evaluator.annotations.instance("float"))


def _is_real(type_: Type) -> bool:
    is_protocol = isinstance(type_, Instance) and type_.cls.name == "SupportsFloat"
    return is_protocol or is_instance_of(type_, "float")
