"""Run the sources that copy, strongest first, and let inference read what each has copied."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from truestub.annotate.copied import comments
from truestub.annotate.copied.decorators import source as decorators
from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.copied.stubs.source import StubSource
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.plans import FilePlan
from truestub.emit.edits import Edit
from truestub.emit.prefaces import Overloads
from truestub.index.scopes import Module
from truestub.model.codes import Reason
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.model.types import ANY, Type
from truestub.project.errors import Failure, too_deep
from truestub.project.settings import Settings

T = TypeVar("T")

_REASONS = {
    "comments": Reason("from-comment", "its type comment says so"),
    "stubs": Reason("from-stub", "its stub says so"),
    "decorators": Reason("decorator", "the wrapper hands on its arguments untouched"),
}


class CopiedSources:
    def __init__(self, evaluator: Evaluator, guards: Guards, plans: dict[Module, FilePlan]) -> None:
        self._evaluator, self._guards, self._plans = evaluator, guards, plans
        self.closed: set[Site] = set()  # To inference.
        self.failures: list[Failure] = []
        self.warnings: list[Failure] = []

    def run(self, settings: Settings) -> None:
        evaluator, guards, plans = self._evaluator, self._guards, self._plans
        if settings.params:
            self._copy(
                "comments", lambda m: comments.convert(evaluator, guards, plans[m].speller, m)
            )
        if settings.from_stubs:
            self._copy_stubs(Path(settings.from_stubs))
        if settings.params:
            self._copy(
                "decorators", lambda m: decorators.annotate(evaluator, guards, plans[m].speller, m)
            )

    def _copy_stubs(self, folder: Path) -> None:
        plans, signatures = self._plans, self._evaluator.signatures
        stubs = StubSource(self._evaluator, self._guards, lambda m: plans[m].speller, folder, plans)
        self.failures += stubs.failures
        self.warnings += stubs.warnings(plans)
        self._copy("stubs", stubs.copy_into)
        for site, outcome, write in self._each(stubs.copy_variables):
            if write and isinstance(outcome, Edit):
                signatures.open_variables[write] = site
            self._take(site, outcome, "stubs")
        # The copied types may show that the code which gets a function is harmless.
        held = {module: plan.held() for module, plan in plans.items()}
        if places := [place for each in held.values() for place in each]:
            self._guards.learn(signatures.decided)
            self.closed -= {Site.in_signature(function.ref, name) for function, name in places}
            self._copy("stubs", lambda m: stubs.copy_signatures({f: 0 for f, _ in held[m]}))

    def _each(self, source: Callable[[Module], Iterable[T]]) -> list[T]:
        found: list[T] = []
        for module in list(self._plans):
            try:
                found += list(source(module))
            except RecursionError:
                self.failures.append(too_deep(module.path).failure)
                del self._plans[module]
        return found

    def _copy(self, name: str, source: Callable[[Module], Iterable[Edit | Refusal]]) -> None:
        for each in self._each(source):
            site = Site.in_signature(each.function.ref, each.parameter)
            if isinstance(each, Edit) and isinstance(each.function, Overloads):
                self._declare(each)
                self._plan(site, ANY, each, name)  # Only a checker can choose among them.
            else:
                self._take(site, each, name)

    def _take(self, site: Site, outcome: Edit | Refusal, source: str) -> None:
        if site in self.closed:
            return
        if isinstance(outcome, Edit):
            self._add(site, outcome, source)
        else:
            self._plans[outcome.function.module].skip(
                outcome.function, outcome.reason, outcome.parameter
            )
        if isinstance(outcome, Edit) or outcome.is_final:
            self.closed.add(site)

    def _add(self, site: Site, edit: Edit, source: str) -> None:
        self._declare(edit)
        node = ast.parse(edit.spelling.text, mode="eval").body
        type_ = self._evaluator.annotations.read(edit.function, node, in_header=True)
        self._evaluator.signatures.decide(site, type_, node)
        self._plans[edit.function.module].speller.habits.adopt(node)
        self._plan(site, type_, edit, source)

    def _plan(self, site: Site, type_: Type, edit: Edit, source: str) -> None:
        evidence = Evidence(site, type_, Bound.EXACTLY, *_REASONS[source], source)
        self._plans[edit.function.module].add(edit, evidence)

    def _declare(self, edit: Edit) -> None:
        """Let the index see the imports and declarations that the edit brings."""
        module, spelling = edit.function.module, edit.spelling
        names = spelling.names.union(*(each.names for each in spelling.declarations))
        used = {name.partition(".")[0] for name in names}
        for need in sorted((each for each in spelling.needs if each.bound in used), key=repr):
            home = need.module.lstrip(".")
            alias, level = ast.alias(need.name or home), len(need.module) - len(home)
            statement = ast.ImportFrom(home, [alias], level) if need.name else ast.Import([alias])
            self._evaluator.index.declare(module, statement, need.is_guarded)
        for declaration in spelling.declarations:
            [declared] = ast.parse(declaration.text).body
            self._evaluator.index.declare(module, declared, declaration.is_guarded)
