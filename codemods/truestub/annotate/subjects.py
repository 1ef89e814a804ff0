"""What a source of evidence is asked about: one parameter, or one result."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from truestub.annotate.general.aliases import Aliases
from truestub.annotate.general.merging import Merger
from truestub.annotate.general.records import Records
from truestub.annotate.general.visibility import Visibility
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.observed.values import Observed
from truestub.annotate.stages import Stage, Stages
from truestub.annotate.usage.arrivals import Arrivals
from truestub.annotate.usage.families import twins_below
from truestub.annotate.usage.namesakes import Namesakes
from truestub.annotate.usage.needs import Needs, needs_of
from truestub.annotate.usage.uses import Uses
from truestub.index.scopes import Function
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.model.types import Type, Unknown


class Context:
    """What the sources share for one run, beyond the types of expressions."""

    def __init__(
        self, facts: Facts, observed: Observed | None = None, has_fallbacks: bool = False
    ) -> None:
        self.has_fallbacks = has_fallbacks
        self.observed, self.stages = observed, Stages(facts.memo)
        self.visibility, self.merger = Visibility(facts.hierarchy), Merger(facts.hierarchy)
        self.aliases = Aliases(facts.hierarchy)
        self.records = Records(facts.hierarchy, self.aliases)
        self.namesakes = Namesakes(facts)

    @property
    def stages_to_run(self) -> list[Stage]:
        if self.observed:
            return list(Stage)
        if self.has_fallbacks:
            return [each for each in Stage if each is not Stage.SEEN_LEAVES]
        return [Stage.CERTAIN, Stage.WEAKER_RESULTS]


@dataclass(frozen=True)
class Subject:
    """Its methods make evidence about it. Without a `code`, that has the code of its source."""

    site: Site
    function: Function
    context: Context

    def at_least(self, type_: Type, reason: str = "", code: str = "") -> Evidence:
        return Evidence(self.site, type_, Bound.AT_LEAST, code, reason)

    def at_most(self, type_: Type, reason: str = "") -> Evidence:
        return Evidence(self.site, type_, Bound.AT_MOST, "", reason)

    def exactly(self, type_: Type, reason: str = "") -> Evidence:
        return Evidence(self.site, type_, Bound.EXACTLY, "", reason)

    def against(self, reason: str, code: str = "conflicting-evidence") -> Evidence:
        """The site is to be left bare."""
        return self.exactly(Unknown(reason, code))


@dataclass(frozen=True)
class Result(Subject):
    returned: Type  # By its own body.


@dataclass(frozen=True)
class Parameter(Subject):
    arg: ast.arg
    default: Type | None
    uses: Uses
    arrivals: Arrivals

    def needs(self, evaluator: Evaluator) -> Needs:
        """Those of its overrides count too."""
        twins = twins_below(evaluator.relatives, self.function, self.arg)
        return needs_of(evaluator, ((function, arg.arg) for function, arg in twins))

    @property
    def name(self) -> str:
        return self.arg.arg

    @property
    def is_variadic(self) -> bool:
        return self.arg in (self.function.node.args.vararg, self.function.node.args.kwarg)

    @property
    def position(self) -> int | None:
        """Among the positional parameters, `self` included."""
        positional = [*self.function.node.args.posonlyargs, *self.function.node.args.args]
        return positional.index(self.arg) if self.arg in positional else None
