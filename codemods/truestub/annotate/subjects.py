"""What a source of evidence is asked about: one parameter, or one result."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from truestub.annotate.usage.arrivals import Arrivals
from truestub.annotate.usage.uses import Uses
from truestub.index.scopes import Function
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.model.types import Type, Unknown


@dataclass(frozen=True)
class Subject:
    """Its methods make evidence about it. Without a `code`, that has the code of its source."""

    site: Site
    function: Function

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
