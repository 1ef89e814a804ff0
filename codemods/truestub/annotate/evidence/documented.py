"""The type that the docstring gives."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.documented.entries import RETURNS, YIELDS, entry
from truestub.annotate.documented.phrases import Phrases
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter, Result
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NONE,
    Type,
    is_instance_of,
    members,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if type_ := _read(subject.function, subject.name, evaluator):
        if subject.is_variadic and not is_instance_of(type_, "str", "int", "float", "bool"):
            item = evaluator.item_of(type_)
            type_ = type_ if item is None else ANY  # It may describe the whole, or an item.
        if type_ not in (ANY, NONE):
            yield subject.exactly(type_, "its docstring says so")


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    type_ = _read(function, YIELDS if function.yields else RETURNS, evaluator)
    if type_ and function.yields:
        name = "typing.AsyncIterator" if function.is_async else "typing.Iterator"
        type_ = evaluator.annotations.instance(name, type_)
    if type_ and type_ not in (ANY, NONE):
        yield subject.exactly(type_, "its docstring says so")


def _read(function: Function, name: str, evaluator: Evaluator) -> Type | None:
    found = entry(function, name)
    type_ = found and Phrases(evaluator.hierarchy, function).read(found.type)
    return evaluator.joins.collapse(type_) if type_ and ANY not in members(type_) else None
