"""A docstring may allow more than the default does."""

from __future__ import annotations

import re
from collections.abc import Iterator

from truestub.annotate.documented.entries import entry
from truestub.annotate.documented.phrases import Phrases
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NONE,
    is_instance_of,
    without,
)

_FRACTIONS = re.compile(r"(?i)\bfloat|\bfraction|\b\d+\.\d+\b(?!\.\d)")
_CHOICE = re.compile(
    r"(?:bool|int|float|str)(?:ean|eger|ing)?(?:,? or \w+|, (?:bool|int|float|str))"
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    default = subject.default and evaluator.hierarchy.nominal(subject.default)
    found = entry(subject.function, subject.name) if default else None
    if not default or not found:
        return
    choice = _CHOICE.match(found.description)
    said = found.type or (choice[0] if choice else "")
    documented = Phrases(evaluator.hierarchy, subject.function).read(said)
    type_ = documented and without(evaluator.joins.collapse(documented), NONE)
    is_number = is_instance_of(default, "int", "float") and (
        subject.uses.is_index or subject.uses.combined
    )
    if is_instance_of(default, "int") and (
        (type_ and is_instance_of(type_, "float"))
        or (not said and _FRACTIONS.search(found.description))
    ):
        yield subject.at_least(evaluator.annotations.instance("float"))
    elif type_ and is_number and is_instance_of(type_, "str", "bytes"):
        return  # The code contradicts it.
    elif type_ != default and re.sub(r"(?i)optional|default.*|\W", "", said):
        yield subject.against("its docstring gives it another type")
