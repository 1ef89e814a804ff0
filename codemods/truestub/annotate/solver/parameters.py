"""Decide a parameter from the ranked evidence, and hold that against what the body does with it."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.fallbacks.bounds import held_to_traces
from truestub.annotate.solver.fallbacks.parameters import fall_back
from truestub.annotate.solver.objections import is_scalar, objections
from truestub.annotate.solver.ranking import proposals
from truestub.annotate.subjects import Context, Parameter
from truestub.annotate.usage.arrivals import Arrivals
from truestub.annotate.usage.uses import uses_in
from truestub.index.resolve import definitions
from truestub.index.scopes import Function
from truestub.index.syntax import default_of
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.model.types import (
    NONE,
    Type,
    Unknown,
    first_unknown,
    is_definite,
    is_instance_of,
    union,
    without,
)


def weigh(
    function: Function, arg: ast.arg, context: Context, evaluator: Evaluator, arrivals: Arrivals
) -> Evidence:
    node = default_of(function.node, arg)
    default = evaluator.own(function.parent, node) if node else None
    site = Site.in_signature(function.ref, arg.arg)
    subject = Parameter(site, function, context, arg, default, uses_in(function)[arg.arg], arrivals)
    found = _certain(subject, evaluator)
    if not first_unknown(found.type):
        found = held_to_traces(subject, found, evaluator)
    return (first_unknown(found.type) and fall_back(subject, evaluator)) or found


def _certain(subject: Parameter, evaluator: Evaluator) -> Evidence:
    function, default = subject.function, subject.default
    node = default_of(function.node, subject.arg)
    # What is said of one variant, or of one item of `*args`, need not hold for the others.
    has_variants = len(definitions(function)) > 1 + evaluator.traits(function).is_accessor
    for proposal, limits in proposals(subject, evaluator):
        is_exact = proposal.bound is Bound.EXACTLY
        if (has_variants or subject.is_variadic) and not is_exact:
            break
        if first_unknown(proposal.type) or proposal.source == "records":
            return proposal
        is_display = isinstance(node, ast.Tuple | ast.List | ast.Dict)
        if not is_exact and default and not is_definite(default) and not is_display:
            return subject.against("the type of its default value is unknown")
        type_ = _widened(proposal.type, limits, evaluator)
        if not is_exact and not first_unknown(type_):
            if problem := next(objections(subject, type_, evaluator), None):
                return subject.against(problem)
        return proposal._replace(type=type_)
    return subject.against("no default, caller, override or use gives its type", "no-evidence")


def _widened(type_: Type, limits: Iterable[Evidence], evaluator: Evaluator) -> Type:
    """Let in None, and floats beside integers. Any other value that it gets is a conflict."""
    is_comparable = is_definite(type_)
    for bound, value in dict.fromkeys((each.bound, each.type) for each in limits):
        if bound is not Bound.AT_LEAST and isinstance(value, Unknown):
            return value
        if bound is not Bound.AT_LEAST:
            if not evaluator.hierarchy.fits(type_, value):
                return Unknown("it is used as a narrower type", "conflicting-evidence")
            continue
        value = evaluator.joins.detached(value)
        # Half a type is enough only to tell it from a number or a string.
        is_telling = is_definite(value) or (is_scalar(type_) and not isinstance(value, Unknown))
        if not is_telling or evaluator.hierarchy.fits(value, type_):
            continue
        is_wider = is_instance_of(value, "float") and is_instance_of(without(type_, NONE), "int")
        if value is NONE or is_wider:
            type_ = evaluator.joins.collapse(union((type_, value)))
        elif is_comparable:
            detail = "a caller or its default gives it a value of another type"
            return Unknown(detail, "conflicting-evidence")
    return type_
