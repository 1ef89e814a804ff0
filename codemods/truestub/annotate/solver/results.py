"""Decide a function's result from the ranked evidence."""

from __future__ import annotations

from collections.abc import Sequence

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.solver.fallbacks.bounds import held_to_traces
from truestub.annotate.solver.fallbacks.results import fall_back
from truestub.annotate.solver.ranking import proposals
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Context, Result
from truestub.index.scopes import Function
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.model.types import (
    NEVER,
    NONE,
    Type,
    Unknown,
    alternatives,
    first_unknown,
    is_recursive,
    members,
    union,
)


class Results:
    """A weaker proposal is heard only when no more can be learnt about a stronger one."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def weigh(self, function: Function, evaluator: Evaluator) -> Evidence:
        site = Site.in_signature(function.ref)
        if function.module.is_stub:
            detail = f"the stub of `{function.qualname}` gives no return type"
            return Evidence(site, Unknown(detail), Bound.EXACTLY)
        if evaluator.traits.is_overloaded(function):
            return Evidence(
                site, Unknown("its overloads decide its type", "overload"), Bound.EXACTLY
            )
        subject = Result(site, function, self._context, evaluator.bodies.returned(function))
        found = self._certain(subject, evaluator)
        if not self._context.has_fallbacks or is_recursive(found.type):
            return found
        if not first_unknown(found.type):
            found = held_to_traces(subject, found, evaluator)
        return (first_unknown(found.type) and fall_back(subject, evaluator)) or found

    def _certain(self, subject: Result, evaluator: Evaluator) -> Evidence:
        first: Evidence | None = None
        seen: Type = NEVER  # By the stronger proposals, which did not settle the type.
        for proposal, above in proposals(subject, evaluator):
            if seen is not NEVER and not self._context.stages.has_reached(Stage.WEAKER_RESULTS):
                break
            known = union(each for each in members(seen) if not first_unknown(each))
            if proposal.bound is Bound.EXACTLY:
                if evaluator.hierarchy.fits(known, proposal.type):
                    return proposal
                continue
            limits = list(above)
            types = (proposal.type, known, *(each.type for each in limits))
            seen = evaluator.bodies.closed(union(types), subject.function)
            answer = _finished(subject, proposal, limits, seen, evaluator)
            first = first or answer
            if is_recursive(seen) or any(first_unknown(each.type) for each in limits):
                return first
            if seen is not NEVER and not first_unknown(answer.type):
                return answer
        return first or subject.against("nothing says what it returns", "unknown-value")


def own_evaluator(facts: Facts) -> Evaluator:
    """One that goes by our own analysis alone."""
    return Evaluator(facts, Results(Context(facts)).weigh)


def _finished(
    subject: Result,
    proposal: Evidence,
    limits: Sequence[Evidence],
    type_: Type,
    evaluator: Evaluator,
) -> Evidence:
    function, finish = subject.function, evaluator.finisher.result
    if is_recursive(type_):
        return proposal._replace(type=type_)
    is_placeholder = evaluator.traits(function).is_placeholder
    if is_placeholder and proposal.type is NEVER and not first_unknown(type_):
        others = [each.type for each in limits]
        if problem := _placeholder_problem(function, type_, others, evaluator):
            return subject.against(problem, "placeholder")
    finished = finish(function, type_)
    own = finish(function, proposal.type) if limits else finished
    if isinstance(own, Unknown) and isinstance(finished, Unknown):
        return proposal._replace(type=own)  # The nearer cause.
    if limits and (is_placeholder or finished != own):
        return limits[0]._replace(type=finished)
    return proposal._replace(type=finished)


def _placeholder_problem(
    function: Function, type_: Type, others: Sequence[Type], evaluator: Evaluator
) -> str | None:
    header = evaluator.hierarchy.header(function.owner) if function.owner else None
    if header and header.is_protocol:
        return "a Protocol member speaks for classes that need not derive from it"
    if type_ is NEVER:
        return "its body is a placeholder, and no override says what it returns"
    if not evaluator.traits(function).is_abstract and NONE not in alternatives(type_):
        return "its empty body returns None, while its overrides return values"
    if header and header.params and type_ is not NONE:
        if len({evaluator.joins.widen(each) for each in others} - {NEVER}) > 1 or len(others) < 2:
            return "in a generic class, its type may be one of the type parameters"
    return None
