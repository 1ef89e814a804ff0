"""A property's setter takes what its getter gives."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.index.resolve import definitions
from truestub.model.evidence import Evidence
from truestub.model.types import is_definite


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if evaluator.traits(subject.function).is_accessor:
        type_ = evaluator.signatures.result(definitions(subject.function)[0])
        if type_ and is_definite(type_):
            yield subject.exactly(type_, "the property's getter gives this type")
