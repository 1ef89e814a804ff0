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

_SHARED = {"__iter__", "__add__", "__mult__", "__sub__"}  # By many classes.
_ROOTS = ("abc", "typing", "enum", "builtins")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function, context = subject.function, subject.context
    if not context.observed and (subject.uses.is_type_tested or subject.is_variadic):
        return
    if not context.observed and _has_hidden_callers(subject, evaluator):
        return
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
    first = samples[0]
    if len(set(samples)) > 1 or not isinstance(first, Instance) or first.args:
        return False
    if not (
        _is_plain_scalar(subject)
        if is_instance_of(first, *SCALARS)
        else _is_plain_class(subject, first, evaluator)
    ):
        return False
    needs = subject.needs(evaluator)
    if needs.members & _SHARED and not is_instance_of(first, "str", "int"):
        return False
    is_test = subject.context.visibility.is_test(subject.function.module)
    return len(samples) > 1 or bool(needs.members) or is_test


def _has_hidden_callers(subject: Parameter, evaluator: Evaluator) -> bool:
    function, relatives = subject.function, evaluator.relatives
    if function.name.endswith("__") and function.name != "__init__":
        return True
    is_related = relatives.overridden(function) or relatives.overriders(function).members
    return bool(is_related) or evaluator.traits(function).is_placeholder


def _is_plain_scalar(subject: Parameter) -> bool:
    """A number or a string is also what a test hands to a function that takes anything."""
    if subject.uses.members or subject.uses.is_index:
        return True
    is_open = subject.name in ANY_VALUE
    return not is_open and not subject.arrivals.has_unknown(subject.function, subject.name)


def _is_plain_class(subject: Parameter, sample: Instance, evaluator: Evaluator) -> bool:
    """If it has bases, its author may have meant one of those."""
    cls = evaluator.index.cls(sample.cls)
    bases = [each for each in evaluator.hierarchy.mro(cls)[1:] if each.module.name not in _ROOTS]
    is_meant = not bases or is_exactly(subject.name, cls.name)
    return is_meant and cls.module.name not in ("builtins", "types")
