"""Decide the sites that the code alone leaves open, from samples and from suggestions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from truestub.annotate.documented.entries import entry
from truestub.annotate.general.fitting import admits, has_member
from truestub.annotate.general.merging import blanked, filled, shortened
from truestub.annotate.general.widening import Widener
from truestub.annotate.general.words import words
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.objections import objections
from truestub.annotate.solver.ranking import Role, fallbacks, gathered
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Parameter, Result
from truestub.annotate.usage.callees import receivers
from truestub.annotate.usage.families import below, twin, twins_below
from truestub.annotate.usage.uses import uses_in
from truestub.emit.speller import is_too_big
from truestub.index.layout import Origin
from truestub.index.syntax import default_of, dotted, is_constant
from truestub.model.codes import GUESSES
from truestub.model.evidence import Bound, Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    Literal,
    Type,
    TypeVariable,
    alternatives,
    first_unknown,
    members,
    union,
    walk,
    without,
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


def _narrowed(
    subject: Parameter | Result, found: Evidence, samples: Sequence[Type], evaluator: Evaluator
) -> Evidence:
    """A callee's samples come from all its callers. This one may have only some of them."""
    assert isinstance(subject, Parameter)
    if not set(samples) - {NONE}:
        return found
    hierarchy, given = evaluator.hierarchy, (*samples, *_required(subject, evaluator))
    used = [o for o in members(found.type) if any(admits(hierarchy, o, each) for each in given)]
    classes = {hierarchy.class_of(each) for each in samples}
    if len(classes) == 1 and (cls := classes.pop()) and cls.module.origin is Origin.PROJECT:
        if set(words(cls.name)) <= set(words(subject.function.name)):
            return subject.against("it is named after the class that it is given")
    return found._replace(type=union(used)) if used else found


def parameter_fallback(subject: Parameter, evaluator: Evaluator) -> Evidence | None:
    stages = subject.context.stages
    if not stages.has_reached(Stage.SEEN_LEAVES):
        return None
    if _waits(subject, evaluator) and not stages.has_reached(Stage.SEEN_PARAMETERS):
        return None
    for role, found in fallbacks(subject, evaluator):
        required = list(_required(subject, evaluator))
        if found[0].code in GUESSES and _is_beyond_guessing(subject, evaluator):
            return None
        if found[0].code in GUESSES and role is Role.SAMPLES and not subject.context.observed:
            role, found = Role.SUGGESTS, [next(e for e in found if e.type not in (NONE, NEVER))]
        if role is Role.SAMPLES:
            samples = [each.type for each in found if each.type is not ANY]
            if not set(samples) - {NONE, _sentinel(subject, found, evaluator)}:
                continue
            type_ = Widener(subject, evaluator).widen((*samples, *required))
            if not isinstance(
                type_.instance if isinstance(type_, ClassOf) else type_, TypeVariable
            ):
                type_ = shortened(evaluator.finisher.loosely(subject.function, filled(type_)))
            if ANY not in alternatives(type_) and not first_unknown(type_):
                return found[0]._replace(type=type_)
            return None
        for each in found:
            if accepted := _accepted(subject, each.type, required, evaluator):
                return each._replace(type=accepted)
    return None


def _is_beyond_guessing(subject: Parameter, evaluator: Evaluator) -> bool:
    """Whether its default, or its docstring, speaks of values that we cannot name."""
    if subject.default and first_unknown(subject.default):
        return True
    documented = entry(subject.function, subject.name)
    return bool(documented and documented.type) and not subject.context.observed


def _sentinel(subject: Parameter, found: Sequence[Evidence], evaluator: Evaluator) -> Type | None:
    """The class of a default that only marks an argument as left out."""
    node = default_of(subject.function.node, subject.arg)
    name = (dotted(node) or "") if node else ""
    if not re.search("(?i)missing|unset|sentinel|empty|undefined|not_?(set|given)|no_?value", name):
        return None
    return found[0].type if len(found) == 1 else None


def _waits(subject: Parameter, evaluator: Evaluator) -> bool:
    """Whether it overrides, or is passed to, a parameter that may yet get a type."""
    function = subject.function
    bases = ((e, twin(function, subject.arg, e)) for e in evaluator.relatives.overridden(function))
    takers = (
        (target.function, arg) for target, arg in receivers(evaluator, function, subject.name)
    )
    return any(
        other.module.path in evaluator.index.targets
        and not evaluator.signatures.parameter(other, arg)
        for other, arg in (*bases, *takers)
        if arg and other is not function
    )


def _required(subject: Parameter, evaluator: Evaluator) -> Iterator[Type]:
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


def _accepted(
    subject: Parameter, type_: Type, required: Sequence[Type], evaluator: Evaluator
) -> Type | None:
    hierarchy = evaluator.hierarchy
    others = ("arguments", "parametrized", "possible_arguments", "traces")
    seen = [each.type for each in gathered(subject, evaluator, *others)]
    samples = [blanked(evaluator.joins.detached(each)) for each in (*required, *seen)]
    missed = {each for each in samples if not admits(hierarchy, type_, each)}
    if missed - {NONE, ANY} or not _has_default(subject, type_, evaluator):
        return None
    classes = [hierarchy.class_of(each) for each in alternatives(without(type_, NONE))]
    for member in subject.uses.members if all(classes) else ():
        if not any(cls and has_member(evaluator, cls, member) for cls in classes):
            return None
    type_ = union((type_, NONE)) if NONE in missed else type_
    if subject.context.observed:
        return type_
    is_narrow = len(alternatives(without(type_, NONE))) == 1
    if is_narrow and subject.needs(evaluator).is_type_tested and not subject.uses.tested_classes:
        return None
    return (
        None
        if not subject.uses.tested_classes and any(objections(subject, type_, evaluator))
        else type_
    )


def _has_default(subject: Parameter, type_: Type, evaluator: Evaluator) -> bool:
    """Whether a `Literal` lists the default value."""
    return not isinstance(subject.default, Literal) or evaluator.hierarchy.fits(
        subject.default, type_
    )


def result_fallback(subject: Result, evaluator: Evaluator) -> Evidence | None:
    function, hierarchy = subject.function, evaluator.hierarchy
    if not subject.context.stages.has_reached(Stage.SEEN_RESULTS):
        return None
    for role, found in fallbacks(subject, evaluator):
        known = members(union(_known_results(subject, evaluator)))
        if role is Role.SAMPLES:
            exact = [each for each in known if NEVER not in walk(each)]
            samples = [e.type for e in found if e.type is not ANY]
            samples = [e for e in samples if not admits(hierarchy, union(exact), e)]
            if not any(each.type not in (ANY, NONE) for each in found):
                continue
            type_ = subject.context.merger.merge((*known, *samples))
            type_ = shortened(evaluator.finisher.sampled_result(function, filled(type_)))
            if ANY not in alternatives(type_) and not first_unknown(type_):
                return found[0]._replace(type=type_)
            return None
        for each in found:
            seen = [each.type for each in gathered(subject, evaluator, "traces")]
            missed = {e for e in (*known, *seen) if not admits(hierarchy, each.type, e)}
            if not missed - {ANY}:
                return each
            if missed - {ANY} == {NONE} and each.source == "documented":
                return each._replace(type=union((each.type, NONE)))
    return None


def _known_results(subject: Result, evaluator: Evaluator) -> Iterator[Type]:
    """Every branch counts, run or not, and so does every override."""
    for each in below(evaluator.relatives, subject.function):
        if evaluator.traits.are_alike(each, subject.function):
            type_ = evaluator.signatures.result(each) or evaluator.bodies.returned(each)
            type_ = type_ if each is subject.function else evaluator.joins.detached(type_)
            yield from (blanked(member) for member in members(type_) if member is not ANY)
