"""The typed parameters to which a body passes one of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.usage.callers import Target, bind, target_of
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
    found = []
    for (callee, _, receiver), twin in receivers(evaluator, function, name):
        declared = evaluator.signatures.parameter(callee, twin)
        seen = declared and evaluator.calls.seen_from(declared, callee.owner, receiver)
        found += [(evaluator.joins.detached(seen), callee)] if seen else []
    return found


def receivers(
    evaluator: Evaluator, function: Function, name: str
) -> Iterator[tuple[Target, ast.arg]]:
    """The parameters that get the value as it is, typed or not."""
    uses = uses_in(function)[name]
    for call in dict.fromkeys(uses.passes) if not uses.assigned else ():
        target = target_of(evaluator, function, call)
        if target and _takes_as_declared(evaluator, target.function):
            bound = bind(call, target.function, target.is_bound).items()
            given = {key for key, each in bound if getattr(each, "id", None) == name}
            yield from ((target, e) for e in parameters(target.function.node) if e.arg in given)


def is_telling(type_: Type, taker: Function) -> bool:
    """The standard library takes far more than its callers mean to, as `len` and `print` do."""
    if not is_definite(type_) or is_instance_of(type_, "object") or type_ is NONE:
        return False
    return taker.module.origin is not Origin.STDLIB or is_instance_of(type_, "str", "int", "bool")


def _takes_as_declared(evaluator: Evaluator, function: Function) -> bool:
    traits = evaluator.traits(function)
    is_kept = traits.keeps_result or traits.is_context_manager
    return is_kept and not evaluator.traits.is_overloaded(function)
