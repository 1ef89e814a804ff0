"""A default that is one of a `Literal`'s choices stands for those, and not for any string."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callees import takers
from truestub.index.survey import Survey
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NONE,
    Literal,
    alternatives,
    without,
)

_ALIAS = re.compile(rb"= *(?:\w+\.)?Literal\[([^]]*)\]")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    default = subject.default
    if isinstance(default, Literal) and default.text[1:-1] in _choices(evaluator.index.survey):
        yield subject.against("its default is one of a `Literal`'s choices")
    for wanted, callee in takers(evaluator, subject.function, subject.name):
        if all(isinstance(each, Literal) for each in alternatives(without(wanted, NONE))):
            yield subject.against(f"`{callee.qualname}` takes only some values of that type")


@lru_cache(maxsize=1)
def _choices(survey: Survey) -> set[str]:
    """The strings in the project's aliases of `Literal`."""
    texts = (survey.texts[path] for path in survey.files_with(b"Literal["))
    lists = (each for text in texts for each in _ALIAS.findall(text))
    return {word.decode() for each in lists for word in re.findall(rb"""["'](\w+)["']""", each)}
