"""The typed parameters to which a body passes one of its own."""

from __future__ import annotations

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.usage.callers import bind, target_of
from truestub.annotate.usage.uses import uses_in
from truestub.index.layout import Origin
from truestub.index.scopes import Function
from truestub.index.syntax import parameters
from truestub.model.types import (
    NONE,
    Type,
    is_definite,
    is_instance_of,
)


def takers(evaluator: Evaluator, function: Function, name: str) -> list[tuple[Type, Function]]:
    """The types of those that get the value as it is, each with its function."""
    found, uses = [], uses_in(function)[name]
    for call in dict.fromkeys(uses.passes) if not uses.assigned else ():
        target = target_of(evaluator, function, call)
        if target is None or not _takes_as_declared(evaluator, target.function):
            continue
        callee, is_bound, receiver = target
        bound = bind(call, callee, is_bound).items()
        given = {key for key, each in bound if getattr(each, "id", None) == name}
        for twin in (each for each in parameters(callee.node) if each.arg in given):
            declared = evaluator.signatures.parameter(callee, twin)
            seen = declared and evaluator.calls.seen_from(declared, callee.owner, receiver)
            found += [(evaluator.joins.detached(seen), callee)] if seen else []
    return found


def is_telling(type_: Type, taker: Function) -> bool:
    """The standard library takes far more than its callers mean to, as `len` and `print` do."""
    if not is_definite(type_) or is_instance_of(type_, "object") or type_ is NONE:
        return False
    return taker.module.origin is not Origin.STDLIB or is_instance_of(type_, "str", "int", "bool")


def _takes_as_declared(evaluator: Evaluator, function: Function) -> bool:
    traits = evaluator.traits(function)
    is_kept = traits.keeps_result or traits.is_context_manager
    return is_kept and not evaluator.traits.is_overloaded(function)
