"""The type of the overridden method, for a body of which too little is known."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Result
from truestub.index.layout import Origin
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    alternatives,
    first_unknown,
    is_instance_of,
    is_recursive,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function, traits = subject.function, evaluator.traits
    for base in evaluator.relatives.overridden(function)[:1]:
        # Typeshed types a special method for any subclass, which mostly gives its own kind.
        if base.module.origin is Origin.STDLIB and function.name.endswith("__"):
            return
        if traits.are_alike(function, base) and not traits.is_overloaded(base):
            type_ = evaluator.calls.as_inherited(evaluator.result(base), base, function)
            if type_ and not first_unknown(type_) and not is_recursive(type_):
                is_vague = type_ is NEVER or ANY in alternatives(type_)
                if not is_vague and not is_instance_of(type_, "object"):
                    yield subject.exactly(type_, f"it overrides `{base.qualname}`")
