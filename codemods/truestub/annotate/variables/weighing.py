"""Decide the type of a variable: from all that is written to it, or else from samples."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.general.fitting import admits
from truestub.annotate.general.merging import blanked, filled, shortened
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Context
from truestub.annotate.usage.needs import needs_of
from truestub.annotate.variables.candidates import Candidate, is_empty, is_filled_at_once
from truestub.annotate.variables.contents import contents
from truestub.index.scopes import Class, Function, Kind
from truestub.index.syntax import dotted, is_constant, returned_values
from truestub.model.codes import NEEDS_NONE
from truestub.model.evidence import Bound, Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    Instance,
    Type,
    Union,
    Unknown,
    alternatives,
    first_unknown,
    is_definite,
    members,
    union,
    walk,
    without,
)
from truestub.observe.tracer.recorder import ATTRIBUTE, GLOBAL, LOCAL


def weigh(candidate: Candidate, context: Context, evaluator: Evaluator) -> Evidence:
    site, slot, _, place, is_asked_for = candidate
    seen = list(_observed(candidate, context, evaluator))
    type_ = evaluator.finisher.result(place, evaluator.variables.slot_type(slot))
    found = Evidence(site, type_, Bound.AT_LEAST, "assigned-values", "all its values are known")
    if first_unknown(type_) or not all(admits(evaluator.hierarchy, type_, each) for each in seen):
        unknown = first_unknown(type_) or Unknown("the traces show a value of another type")
        found = found._replace(type=unknown)
        if context.stages.has_reached(Stage.VARIABLES):
            found = _from_samples(candidate, seen, context, evaluator) or found
    if not is_asked_for and _is_inferred(candidate, found.type, evaluator):
        return found._replace(type=Unknown("a checker infers it", NEEDS_NONE))
    return found


def _is_inferred(candidate: Candidate, type_: Type, evaluator: Evaluator) -> bool:
    slot, write = candidate.slot, candidate.write
    assert isinstance(write.node, ast.Assign) and write.value is not None
    if is_empty(write.value):
        is_mixed = any(isinstance(part, Union) for part in walk(type_))
        is_set_again = any(
            w.kind is Kind.ASSIGNMENT and not is_empty(w.value) for w in slot.by_scope[write.scope]
        )
        if isinstance(write.value, ast.Tuple):
            return len(slot.writes) == 1
        name = dotted(write.node.targets[0]) or ""
        return not is_mixed and (is_set_again or is_filled_at_once(write, name))
    if is_constant(write.value, None):
        return len(slot.writes) == 1 and first_unknown(type_) is not None
    first = evaluator.joins.widen(evaluator.type_of(write.scope, write.value))
    is_known = is_definite(first) and not first_unknown(type_)
    return not is_known or evaluator.hierarchy.fits(type_, first)


def _from_samples(
    candidate: Candidate, seen: list[Type], context: Context, evaluator: Evaluator
) -> Evidence | None:
    site, slot, write, place, _ = candidate
    values = [(w.scope, w.value) for w in slot.writes if w.value and w.kind is Kind.ASSIGNMENT]
    known = [evaluator.joins.detached(evaluator.type_of(*each)) for each in values]
    samples = [*members(union(blanked(each) for each in known if each is not ANY))]
    for declared in _destinations(candidate, evaluator) if is_empty(write.value) else ():
        if len(samples) == 1 and (type_ := _like(samples[0], declared, evaluator)):
            if all(admits(evaluator.hierarchy, type_, each) for each in seen):
                return Evidence(site, type_, Bound.AT_MOST, "used-as", "it is used as this type")
    put_in, is_all = contents(candidate, evaluator) if is_empty(write.value) else ([], False)
    if not seen and not is_all:
        return None
    merged = context.merger.merge((*samples, *put_in, *(e for e in seen if e is not ANY)))
    is_blank = isinstance(merged, Instance) and set(merged.args) == {NEVER}
    if is_blank or ANY in alternatives(merged) or merged in (NONE, NEVER):
        return None
    type_ = shortened(evaluator.finisher.loosely(place, filled(merged)))
    if is_all and not seen:
        return Evidence(site, type_, Bound.AT_LEAST, "assigned-values", "all its items are known")
    return Evidence(site, type_, Bound.AT_LEAST, "traced", "the traces show it with such values")


def _destinations(candidate: Candidate, evaluator: Evaluator) -> Iterator[Type]:
    """The types of the result that it is returned as, and of the parameters that it goes to."""
    function, name = candidate.write.scope, candidate.slot.name
    if isinstance(function, Function) and not candidate.slot.is_attribute:
        if any(each and dotted(each) == name for each in returned_values(function.node)):
            yield evaluator.signatures.result(function) or NEVER
        yield from needs_of(evaluator, [(function, name)]).declared


def _like(empty: Type, declared: Type, evaluator: Evaluator) -> Type | None:
    """The empty container with the items of a declared type."""
    wanted = without(declared, NONE)
    if not isinstance(empty, Instance) or not isinstance(wanted, Instance):
        return None
    is_alike = len(empty.args) == len(wanted.args) and admits(evaluator.hierarchy, wanted, empty)
    return Instance(empty.cls, wanted.args) if is_alike and is_definite(wanted) else None


def _observed(candidate: Candidate, context: Context, evaluator: Evaluator) -> Iterator[Type]:
    slot, place = candidate.slot, candidate.place
    home, observed, name = slot.home, context.observed, slot.name
    if observed is None:
        return
    if isinstance(home, Function):
        yield from observed.at(home, LOCAL, name, place)
        return
    event, scopes = GLOBAL, home.module.scopes_mentioning(name)
    if isinstance(home, Class):
        holders = dict.fromkeys((home, *evaluator.hierarchy.subclasses(home, name)[0]))
        event, scopes = ATTRIBUTE, [each for holder in holders for each in holder.children]
    for each in scopes:
        if isinstance(each, Function):
            yield from observed.at(each, event, name, place)
