"""The type that most parameters of the same name have, in the file or in its package."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.model.evidence import Evidence

_SAY_NOTHING = {"value", "val", "obj", "item", "data", "other", "default", "arg", "x", "f"}


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    module = subject.function.module
    is_nameless = subject.is_variadic or subject.name in _SAY_NOTHING
    for home in () if is_nameless else (module, module.package):
        counts = subject.context.namesakes.types(subject.name, home)
        for type_, number in counts.most_common(1):
            if number / counts.total() > 0.6:
                yield subject.exactly(
                    type_,
                    f"other parameters named `{subject.name}` have it {number}/{counts.total()}",
                )
