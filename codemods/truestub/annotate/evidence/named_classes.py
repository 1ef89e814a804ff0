"""The class of the project that a parameter is named after, if it has all that the body uses."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.general.fitting import has_member
from truestub.annotate.general.words import is_exactly
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    Instance,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function, hierarchy, context = subject.function, evaluator.hierarchy, subject.context
    named = context.namesakes.classes(subject.name, function.module.package)
    if not named or subject.is_variadic:
        return
    needs = subject.needs(evaluator)
    used = needs.members
    if not any(each[:2] != "__" for each in used):
        return
    fitting = [
        cls
        for cls in named
        if context.visibility.may_name(cls, function)
        and all(has_member(evaluator, cls, each) for each in used)
    ]
    tops = [
        c for c in fitting if not any(o is not c and hierarchy.is_subclass(c, o) for o in fitting)
    ]
    for cls in tops if len(tops) == 1 else ():
        blank = Instance(cls.ref, (ANY,) * len(hierarchy.header(cls).params))
        is_convincing = is_exactly(subject.name, cls.name) and not needs.is_type_tested
        is_convincing &= function.text.count(f"{function.name}(".encode()) == 1  # Or it descends.
        if is_convincing or context.observed:
            yield subject.exactly(blank, f"it is named after `{cls.name}`, and used like one")
