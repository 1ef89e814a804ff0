"""A method's result must admit whatever can stand in for it anywhere in the project."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Result
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    SelfType,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    first_unknown,
    substitute,
    walk,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    overriders = evaluator.relatives.overriders(subject.function)
    for subclass, symbol in overriders.members:
        type_ = _returned(subject.function, symbol, evaluator)
        if type_ and subclass and subject.function.owner:
            type_ = _lifted(evaluator.hierarchy, type_, subclass, subject.function.owner)
        if type_ is None or first_unknown(type_) or ANY in alternatives(type_):
            other = f"`{symbol.fullname}`" if subclass else "another `def` of that name"
            detail = f"{other} can stand in for it, and its type is unknown"
            type_ = Unknown(detail, "override-unknown")
        yield subject.at_least(type_, "the type admits what its overrides return")
    for path in overriders.unreadable:
        detail = f"{path.name} may override it, and cannot be parsed"
        yield subject.at_least(Unknown(detail, "override-unknown"))


def _returned(function: Function, symbol: Symbol, evaluator: Evaluator) -> Type | None:
    traits = evaluator.traits
    if isinstance(symbol, Variable) and traits(function).is_property:
        return evaluator.variables.class_variable(symbol)
    if not isinstance(symbol, Function) or not traits.are_alike(function, symbol):
        return None
    if traits.is_overloaded(symbol):
        return None
    type_ = evaluator.signatures.result(symbol) or evaluator.bodies.returned(symbol)
    if type_ is NEVER and traits(symbol).is_empty and not traits(symbol).is_abstract:
        return NONE
    is_same = traits(symbol).keeps_result == traits(function).keeps_result
    return type_ if is_same or type_ in (NONE, NEVER) else None


def _lifted(hierarchy: Hierarchy, type_: Type, subclass: Class, owner: Class) -> Type | None:
    """An override's type in the terms of the base class."""
    variables = [part for part in walk(type_) if isinstance(part, TypeVariable)]
    view = hierarchy.as_base(hierarchy.own_instance(subclass), owner) if variables else None
    back = {value: param for param, value in hierarchy.arguments(view).items()} if view else {}
    if any(each not in back for each in variables):
        return None
    return substitute(type_, {each: back[each] for each in variables}, SelfType(owner.ref))
