"""The values that the tracer saw, in a function and in those that override it."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.observed.values import Observed
from truestub.annotate.subjects import Parameter, Result
from truestub.annotate.usage.families import below, twins_below
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.types import NEVER, NONE, Type, union
from truestub.observe.tracer.recorder import IS_SENT, RETURNS, TAKES, YIELDS


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function, observed = subject.function, subject.context.observed
    for each, arg in twins_below(evaluator.relatives, function, subject.arg) if observed else ():
        for sample in observed.at(each, TAKES, arg.arg, function) if observed else ():
            yield subject.at_least(sample, "the traces show it with such values")


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function, observed = subject.function, subject.context.observed
    for each in below(evaluator.relatives, function) if observed else ():
        if observed and evaluator.traits.are_alike(function, each):
            for sample in _results(observed, each, function, evaluator):
                yield subject.at_least(sample, "the traces show it with such results")


def _results(
    observed: Observed, function: Function, place: Function, evaluator: Evaluator
) -> list[Type]:
    returned = observed.at(function, RETURNS, "", place)
    if not function.yields:
        return returned
    items = union(observed.at(function, YIELDS, "", place))
    sent = union(observed.at(function, IS_SENT, "", place) or [NONE])
    if items is NEVER and not returned:
        return []
    if function.is_async:
        return [evaluator.annotations.instance("typing.AsyncGenerator", items, sent)]
    ending = union(returned) if returned else NONE
    return [evaluator.annotations.instance("typing.Generator", items, sent, ending)]
