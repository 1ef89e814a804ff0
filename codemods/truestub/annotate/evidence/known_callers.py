"""What the calls in sight pass, where there may be others."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from truestub.annotate.general.merging import blanked
from truestub.annotate.general.words import ANY_VALUE, is_exactly
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NEVER,
    NONE,
    SCALARS,
    Instance,
    Type,
    is_instance_of,
)

_ROOTS = ("abc", "typing", "enum", "builtins")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function, context = subject.function, subject.context
    passed = subject.arrivals.direct(function, subject.name)
    detached = (blanked(evaluator.joins.detached(each)) for each in passed)
    samples = [context.visibility.as_known(each, function) for each in detached]
    told = [each for each in samples if each not in (NONE, NEVER)]
    if told and (context.observed or _are_convincing(subject, told, evaluator)):
        yield from (
            subject.at_least(e, "the calls in the project pass such values") for e in samples
        )


def _are_convincing(subject: Parameter, samples: Sequence[Type], evaluator: Evaluator) -> bool:
    """With no trace to check it against, only one plain class will do, and no sign of another."""
    first, function = samples[0], subject.function
    if len(set(samples)) > 1 or not isinstance(first, Instance) or first.args:
        return False
    if (
        subject.uses.is_type_tested
        or subject.is_variadic
        or evaluator.traits(function).is_placeholder
    ):
        return False
    if function.name.endswith("__") and function.name != "__init__":
        return False
    relatives, is_scalar = evaluator.relatives, is_instance_of(first, *SCALARS)
    if relatives.overridden(function) or relatives.overriders(function).members:
        return False
    is_used = bool(subject.uses.members or subject.uses.is_index)
    if is_scalar and not is_used and subject.name in ANY_VALUE:
        return False
    if is_scalar and not is_used and subject.arrivals.has_unknown(function, subject.name):
        return False
    if not is_scalar and first.cls.module in ("builtins", "types"):
        return False
    cls = evaluator.index.cls(first.cls)
    bases = [each for each in evaluator.hierarchy.mro(cls)[1:] if each.module.name not in _ROOTS]
    if bases and not is_instance_of(first, *SCALARS) and not is_exactly(subject.name, cls.name):
        return False  # Its author may have meant one of those.
    needs = subject.needs(evaluator)
    if needs.is_type_tested or (
        len(needs.members & {"__iter__", "__add__", "__mult__", "__sub__"}) > 0
        and not is_instance_of(first, "str", "int")
    ):
        return False
    return (
        len(samples) > 1
        or bool(needs.members)
        or subject.context.visibility.is_test(function.module)
    )
