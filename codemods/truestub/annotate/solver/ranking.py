"""The one table that ranks the sources of evidence, strongest first.

The first source that proposes a type decides the site. That type must then admit what the limits
above it have seen. What authors have written comes before all of these: see `annotate/copied`.
"""

from __future__ import annotations

import enum
import importlib
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.stages import Stage
from truestub.annotate.subjects import Subject
from truestub.model.evidence import Evidence


class Role(enum.Enum):
    PROPOSES = enum.auto()  # If the code contradicts it, the site gets nothing from this stage.
    SUGGESTS = enum.auto()  # If the code contradicts it, the next source is heard.
    SAMPLES = enum.auto()  # What it has seen is merged, and widened to what the author would write.
    LIMITS = enum.auto()  # It never decides a site, but widens or vetoes a proposal below it.


class Source(NamedTuple):
    name: str  # Of its module in `annotate/evidence`.
    role: Role
    code: str = ""  # Of the edits that it decides.
    stage: Stage = Stage.CERTAIN

    def gather(self, subject: Subject, evaluator: Evaluator) -> Iterator[Evidence]:
        find = _finder(self.name, subject.site.kind)
        for each in find(subject, evaluator) if find else ():
            yield Evidence(*each[:3], each.code or self.code, each.reason, self.name)


RANKING = (
    Source("default_values", Role.LIMITS),
    Source("none_tests", Role.LIMITS),
    Source("arguments", Role.LIMITS),
    Source("parametrized", Role.LIMITS),
    Source("base_parameters", Role.PROPOSES, "inherited"),
    Source("conventions", Role.PROPOSES, "convention"),
    Source("base_results", Role.PROPOSES, "inherited"),
    Source("records", Role.PROPOSES, "typed-dict"),
    Source("overrides", Role.LIMITS, "overrides"),
    Source("bodies", Role.PROPOSES, "returned-values"),
    Source("placeholders", Role.PROPOSES, "inherited"),
    Source("checks", Role.PROPOSES, "used-as"),
    Source("callees", Role.PROPOSES, "passed-on"),
    Source("stores", Role.PROPOSES, "used-as"),
    Source("string_uses", Role.PROPOSES, "used-as"),
    Source("callers", Role.PROPOSES, "callers"),
    Source("docstrings", Role.LIMITS),
    Source("choices", Role.LIMITS),
    Source("float_uses", Role.LIMITS),
    Source("possible_arguments", Role.LIMITS),
    Source("type_tests", Role.LIMITS),
    Source("quantities", Role.PROPOSES, "default-value"),
    Source("scalar_defaults", Role.PROPOSES, "default-value"),
)
# These are heard one stage at a time, for the sites that those above leave open.
FALLBACKS = (
    Source("inherited_results", Role.SUGGESTS, "inherited", Stage.SEEN_RESULTS),
    Source("documented", Role.SUGGESTS, "documented", Stage.SEEN_LEAVES),
    Source("traces", Role.SAMPLES, "traced", Stage.SEEN_LEAVES),
    Source("siblings", Role.SUGGESTS, "overrides", Stage.SPREAD),
    Source("callbacks", Role.SUGGESTS, "callback", Stage.SPREAD),
    Source("getters", Role.SUGGESTS, "used-as", Stage.SPREAD),
    Source("known_callers", Role.SAMPLES, "known-callers", Stage.SPREAD),
    Source("named_classes", Role.SUGGESTS, "named-after", Stage.SPREAD),
    Source("namesakes", Role.SUGGESTS, "namesakes", Stage.GUESSED),
)


def proposals(
    subject: Subject, evaluator: Evaluator
) -> Iterator[tuple[Evidence, Iterator[Evidence]]]:
    """Each proposal, strongest first, with its limits. Neither is looked for until it is read."""
    above: list[Source] = []
    for source in RANKING:
        if source.role is Role.LIMITS:
            above.append(source)
            continue
        for proposal in source.gather(subject, evaluator):
            yield (
                proposal,
                (found for each in tuple(above) for found in each.gather(subject, evaluator)),
            )


def fallbacks(subject: Subject, evaluator: Evaluator) -> Iterator[tuple[Role, list[Evidence]]]:
    """What each says that may be heard by now, and has anything to say."""
    for source in FALLBACKS:
        if _finder(source.name, subject.site.kind):
            if not subject.context.stages.has_reached(source.stage):
                return
            if found := list(source.gather(subject, evaluator)):
                yield source.role, found


def gathered(subject: Subject, evaluator: Evaluator, *names: str) -> list[Evidence]:
    return [e for name in names for e in Source(name, Role.LIMITS).gather(subject, evaluator)]


@cache
def _finder(name: str, kind: str) -> Callable[[Subject, Evaluator], Iterator[Evidence]] | None:
    """A source has a function for each kind of site that it knows about, named for that kind."""
    return getattr(importlib.import_module(f"truestub.annotate.evidence.{name}"), kind, None)
