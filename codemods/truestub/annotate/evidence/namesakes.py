"""The type that most parameters of the same name have, in the file or in its package."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from truestub.annotate.general.words import ANY_VALUE
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import NONE, Instance, Type, without

_ENOUGH, _MOST = 3, 0.6


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    module = subject.function.module
    is_nameless = subject.is_variadic or subject.name in ANY_VALUE
    for home in () if is_nameless else (module, module.package):
        counts = subject.context.namesakes.types(subject.name, home)
        if subject.context.observed:
            type_ = _commonest(counts)
        else:
            type_ = _agreed(counts, subject, evaluator)
        if type_:
            yield subject.exactly(type_, f"other parameters named `{subject.name}` have it")


def _commonest(counts: Counter[Type]) -> Type | None:
    plain = Counter(without(each, NONE) for each in counts.elements()).most_common(1)
    return next((each for each, number in plain if number / counts.total() > _MOST), None)


def _agreed(counts: Counter[Type], subject: Parameter, evaluator: Evaluator) -> Type | None:
    """With no trace to check it against, they must all have one plain class."""
    if len(counts) != 1 or counts.total() < _ENOUGH or subject.uses.is_type_tested:
        return None
    [type_] = counts
    if not isinstance(type_, Instance) or type_.args or type_.cls.module == "typing":
        return None
    is_foreign = type_.cls.name.encode() not in subject.function.module.source.data
    if is_foreign and type_.cls.module != "builtins":
        return None  # In a large package, one name means different things in different places.
    is_base = bool(evaluator.index.survey.descendants(type_.cls.name))
    if is_base and type_.cls.module != "builtins":
        return type_ if subject.needs(evaluator).members else None
    return type_
