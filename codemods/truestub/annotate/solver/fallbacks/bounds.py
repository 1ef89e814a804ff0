"""The values that a site must admit: those that the code lets in, and those that were seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from truestub.annotate.general.fitting import admits
from truestub.annotate.general.merging import blanked
from truestub.annotate.general.words import words
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.ranking import gathered
from truestub.annotate.subjects import Parameter, Result
from truestub.annotate.usage.families import twins_below
from truestub.annotate.usage.uses import uses_in
from truestub.emit.speller import is_too_big
from truestub.index.layout import Origin
from truestub.index.syntax import default_of, is_constant
from truestub.model.evidence import Bound, Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    Type,
    members,
    union,
)


def held_to_traces(subject: Parameter | Result, found: Evidence, evaluator: Evaluator) -> Evidence:
    """A type that the code gives must admit the values that were seen."""
    if not subject.context.observed or found.code in ("convention", "inherited", "typed-dict"):
        return found
    samples = [each.type for each in gathered(subject, evaluator, "traces")]
    missed = {each for each in samples if not admits(evaluator.hierarchy, found.type, each)}
    if found.source == "callees" and not missed:
        return _narrowed(subject, found, samples, evaluator)
    if samples and is_too_big(found.type):
        return subject.against("its type is too big to help a reader", "too-complex")
    if missed == {NONE} and found.type is not NEVER:
        return found._replace(type=union((found.type, NONE)))
    return subject.against("the traces show a value of another type") if missed - {ANY} else found


def required(subject: Parameter, evaluator: Evaluator) -> Iterator[Type]:
    """What the code itself lets in, whether a test did or not."""
    for each in gathered(subject, evaluator, "default_values", "float_uses"):
        if each.bound is Bound.AT_LEAST:
            yield blanked(each.type)
    for override, arg in twins_below(evaluator.relatives, subject.function, subject.arg):
        is_optional = is_constant(default_of(override.node, arg), None)
        if (is_optional or uses_in(override)[arg.arg].may_be_none) and not subject.is_variadic:
            yield NONE
    for node in subject.uses.tested_classes:
        if isinstance(tested := evaluator.own(subject.function, node), ClassOf):
            yield tested.instance


def passed(subject: Parameter, evaluator: Evaluator, *sources: str) -> list[Type]:
    found = (evaluator.joins.detached(each.type) for each in gathered(subject, evaluator, *sources))
    known = (subject.context.visibility.as_known(blanked(e), subject.function) for e in found)
    return [each for each in known if each is not ANY]


def has_strangers(found: Sequence[Evidence], others: Sequence[Type], evaluator: Evaluator) -> bool:
    """Whether a caller's own objects came, beside plain data. Beside a class, they imitate it."""
    kinds = [evaluator.hierarchy.class_of(each) for each in others if each is not NONE]
    is_data = bool(kinds) and all(each and each.module.name == "builtins" for each in kinds)
    return is_data and any(each.type is ANY for each in found)


def _narrowed(
    subject: Parameter | Result, found: Evidence, samples: Sequence[Type], evaluator: Evaluator
) -> Evidence:
    """A callee's samples come from all its callers. This one may have only some of them."""
    assert isinstance(subject, Parameter)
    if not set(samples) - {NONE}:
        return found
    hierarchy, given = evaluator.hierarchy, (*samples, *required(subject, evaluator))
    used = [o for o in members(found.type) if any(admits(hierarchy, o, each) for each in given)]
    classes = {hierarchy.class_of(each) for each in samples}
    if len(classes) == 1 and (cls := classes.pop()) and cls.module.origin is Origin.PROJECT:
        if set(words(cls.name)) <= set(words(subject.function.name)):
            return subject.against("it is named after the class that it is given")
    return found._replace(type=union(used)) if used else found
