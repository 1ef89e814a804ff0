"""The fallbacks for a parameter."""

from __future__ import annotations

import re
from collections.abc import Sequence

from truestub.annotate.documented.entries import entry
from truestub.annotate.general.fitting import admits, has_member
from truestub.annotate.general.merging import filled, shortened
from truestub.annotate.general.widening import Widener
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.fallbacks.bounds import has_strangers, passed, required
from truestub.annotate.solver.objections import objections
from truestub.annotate.solver.ranking import Role, fallbacks, gathered
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import receivers
from truestub.annotate.usage.families import twin
from truestub.index.syntax import default_of, dotted
from truestub.model.codes import GUESSES
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    SCALARS,
    Literal,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    union,
    walk,
    without,
)

_MARKER = re.compile("(?i)missing|unset|sentinel|empty|undefined|not_?(set|given)|no_?(value|def)")


def fall_back(subject: Parameter, evaluator: Evaluator) -> Evidence | None:
    stages = subject.context.stages
    if not stages.has_reached(Stage.SEEN_LEAVES):
        return None
    if _waits(subject, evaluator) and not stages.has_reached(Stage.SEEN_PARAMETERS):
        return None
    for role, found in fallbacks(subject, evaluator):
        is_guess = found[0].code in GUESSES
        if is_guess and _is_beyond_guessing(subject):
            return None
        if found[0].source == "namesakes":
            if any(each.type is ANY for each in gathered(subject, evaluator, "traces")):
                return None  # It was given something else.
        told = [each for each in found if each.type not in (NONE, NEVER, ANY)]
        if not told or (_is_marker(subject) and (role is Role.SUGGESTS or len(found) == 1)):
            continue  # Nobody documents a marker, and it says nothing of the real values.
        if role is Role.SAMPLES and subject.context.observed:
            return _generalised(subject, found, evaluator)
        if accepted := _accepted(subject, told[0].type, evaluator):
            return told[0]._replace(type=accepted)
    return None


def _generalised(
    subject: Parameter, found: Sequence[Evidence], evaluator: Evaluator
) -> Evidence | None:
    samples: list[Type] = [each.type for each in found if each.type is not ANY]
    is_plain = all(each is NONE or is_instance_of(each, *SCALARS) for each in samples)
    if is_plain and isinstance(subject.default, Unknown) and _is_marker(subject):
        return None  # No sample stands for the marker.
    samples += passed(subject, evaluator, "arguments", "parametrized")
    type_ = Widener(subject, evaluator).widen(samples, [*required(subject, evaluator)])
    if any(isinstance(part, TypeVariable) for part in walk(type_)):
        if type_ != evaluator.finisher.loosely(subject.function, type_) and ANY not in walk(type_):
            return found[0]._replace(type=filled(type_), reason="its result follows from it")
    is_open = has_strangers(found, samples, evaluator) and not subject.uses.members
    if not is_open:
        type_ = shortened(evaluator.finisher.loosely(subject.function, filled(type_)))
    if is_open or ANY in alternatives(type_):
        reason = "the traces show that it takes anything"
        return found[0]._replace(type=ANY, reason=reason) if found[0].source == "traces" else None
    return None if first_unknown(type_) else found[0]._replace(type=type_)


def _accepted(subject: Parameter, type_: Type, evaluator: Evaluator) -> Type | None:
    """A suggestion, with None if that is needed, unless the code or a sample contradicts it."""
    hierarchy, uses = evaluator.hierarchy, subject.uses
    sources = ("arguments", "parametrized", "possible_arguments", "traces")
    samples = (*required(subject, evaluator), *passed(subject, evaluator, *sources))
    missed = {each for each in samples if not admits(hierarchy, type_, each)}
    is_listed = not isinstance(subject.default, Literal) or hierarchy.fits(subject.default, type_)
    if missed - {NONE, ANY} or not is_listed:
        return None
    classes = [hierarchy.class_of(each) for each in alternatives(without(type_, NONE))]
    for member in uses.members if all(classes) else ():
        if not any(cls and has_member(evaluator, cls, member) for cls in classes):
            return None
    type_ = union((type_, NONE)) if NONE in missed else type_
    if subject.context.observed or uses.tested_classes:
        return type_
    is_too_narrow = len(classes) == 1 and subject.needs(evaluator).is_type_tested
    return None if is_too_narrow or any(objections(subject, type_, evaluator)) else type_


def _is_marker(subject: Parameter) -> bool:
    """Whether its default only marks the argument as left out."""
    node = default_of(subject.function.node, subject.arg)
    return bool(node and _MARKER.search(dotted(node) or ""))


def _is_beyond_guessing(subject: Parameter) -> bool:
    """Whether its default, or its docstring, speaks of values that we cannot name."""
    if subject.default and first_unknown(subject.default):
        return True
    documented = entry(subject.function, subject.name)
    return bool(documented and documented.type) and not subject.context.observed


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
