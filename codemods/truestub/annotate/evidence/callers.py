"""All the callers of a private function are in sight, so what they pass is all that it gets."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callers import is_private
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NONE,
    ClassOf,
    Signature,
    alternatives,
    is_definite,
    is_instance_of,
    walk,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if not _is_closed(subject.function, evaluator):
        return
    passed = subject.arrivals.every(subject.function, subject.name)
    values = [
        evaluator.joins.detached(each) for each in (*passed, *filter(None, [subject.default]))
    ]
    if not passed or not all(map(is_definite, values)):
        return
    type_ = evaluator.joins.join(values)
    # Classes and functions are mostly passed generically, and a tuple for any sequence.
    is_generic = any(isinstance(part, ClassOf | Signature) for part in walk(type_))
    is_tuple = any(is_instance_of(each, "tuple") for each in alternatives(type_))
    if type_ is not NONE and not is_generic and not is_tuple:
        yield subject.at_least(type_, "it is private, and this is what all its callers pass")


def _is_closed(function: Function, evaluator: Evaluator) -> bool:
    """Whether it is private, and is called only under its own name."""
    hierarchy, traits, owner = evaluator.hierarchy, evaluator.traits(function), function.owner
    is_plain = len(function.node.decorator_list) == (traits.is_static or traits.takes_class)
    if not is_private(function) or not is_plain or traits.is_placeholder:
        return False
    if owner and any(hierarchy.header(each).has_unknown_base for each in hierarchy.mro(owner)):
        return False
    if owner and function.name == "__init__" and evaluator.index.survey.descendants(owner.name):
        return False
    relatives = evaluator.relatives
    return not (relatives.overridden(function) or relatives.overriders(function).members)
