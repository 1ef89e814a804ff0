"""The fallbacks for a result."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from truestub.annotate.general.fitting import admits
from truestub.annotate.general.merging import blanked, filled, shortened
from truestub.annotate.general.openness import are_filler, without_echoes
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.fallbacks.bounds import has_strangers
from truestub.annotate.solver.ranking import Role, fallbacks, gathered
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Result
from truestub.annotate.usage.families import below
from truestub.index.scopes import Function
from truestub.index.syntax import default_of, returned_values
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    Type,
    alternatives,
    first_unknown,
    members,
    union,
    walk,
    without,
)
from truestub.observe.tracer.recorder import TAKES

_PUT_IN = {"__init__", "__setitem__", "add", "append", "put", "push"}
_TAKE_OUT = re.compile("__(getitem|iter|a?next)__|get|pop|items|keys|values")


def fall_back(subject: Result, evaluator: Evaluator) -> Evidence | None:
    if not subject.context.stages.has_reached(Stage.SEEN_RESULTS):
        return None
    for role, found in fallbacks(subject, evaluator):
        known = members(union(_known_results(subject, evaluator)))
        if role is Role.SAMPLES:
            if any(each.type not in (ANY, NONE) for each in found):
                return _generalised(subject, found, known, evaluator)
            continue
        samples = (*known, *(each.type for each in gathered(subject, evaluator, "traces")))
        missed = {e for e in samples if not admits(evaluator.hierarchy, found[0].type, e)} - {ANY}
        if not missed or (missed == {NONE} and found[0].source == "documented"):
            return found[0]._replace(type=union((found[0].type, *missed)))
    return None


def _generalised(
    subject: Result, found: Sequence[Evidence], known: Sequence[Type], evaluator: Evaluator
) -> Evidence | None:
    hierarchy, opened = evaluator.hierarchy, _open_samples(subject, evaluator)
    exact = union(each for each in known if NEVER not in walk(each))
    samples = (e.type for e in found if e.type is not ANY and not admits(hierarchy, exact, e.type))
    type_ = subject.context.merger.merge((*known, *(without_echoes(e, opened) for e in samples)))
    new = [e for e in members(without(type_, NONE)) if not admits(hierarchy, union(known), e)]
    if type_ is ANY or are_filler(hierarchy, new, 2) or has_strangers(found, new, evaluator):
        return found[0]._replace(type=ANY, reason="the traces show results of any kind")
    type_ = shortened(evaluator.finisher.sampled_result(subject.function, filled(type_)))
    is_told = ANY not in alternatives(type_) and not first_unknown(type_)
    return found[0]._replace(type=type_) if is_told else None


def _open_samples(subject: Result, evaluator: Evaluator) -> list[Type]:
    """What its open parameters were given, and those that fill the object that it reads."""
    function, observed, found = subject.function, subject.context.observed, list[Type]()
    siblings = (
        function.owner.children if function.owner and _TAKE_OUT.fullmatch(function.name) else ()
    )
    fillers = (each for each in siblings if isinstance(each, Function) and each.name in _PUT_IN)
    for each in (function, *fillers) if observed else ():
        for arg in evaluator.traits.own_parameters(each):
            declared = evaluator.signatures.parameter(each, arg)
            if observed and declared and ANY in walk(declared):
                seen = observed.at(each, TAKES, arg.arg, function)
                if declared is ANY or ANY in getattr(without(declared, NONE), "args", ()):
                    found += seen
    return found


def _known_results(subject: Result, evaluator: Evaluator) -> Iterator[Type]:
    """Every branch counts, run or not, and so does every override."""
    for each in below(evaluator.relatives, subject.function):
        if evaluator.traits.are_alike(each, subject.function):
            type_ = evaluator.signatures.result(each) or evaluator.bodies.returned(each)
            type_ = type_ if each is subject.function else evaluator.joins.detached(type_)
            type_ = union((type_, *_returned_defaults(each, evaluator)))
            yield from (blanked(member) for member in members(type_) if member is not ANY)


def _returned_defaults(function: Function, evaluator: Evaluator) -> Iterator[Type]:
    """Those of parameters that are only ever returned, so that no test can rule the default out."""
    if function.yields or evaluator.signatures.result(function):
        return
    returned = {name for each in returned_values(function.node) for name in _outcomes(each)}
    names = (each for each in ast.walk(function.node) if isinstance(each, ast.Name))
    chosen = {each.id for each in returned} - {each.id for each in names if each not in returned}
    for arg in evaluator.traits.own_parameters(function):
        if arg.arg in chosen and (default := default_of(function.node, arg)):
            yield evaluator.own(function.parent, default)


def _outcomes(value: ast.expr | None) -> list[ast.Name]:
    """The names whose values the expression may have, whatever those are."""
    match value:
        case ast.IfExp(_, body, orelse):
            return _outcomes(body) + _outcomes(orelse)
        case ast.BoolOp(_, [*_, last]):
            return _outcomes(last)
    return [value] if isinstance(value, ast.Name) else []
