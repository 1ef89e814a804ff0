"""Run the sources that copy, strongest first, and let inference read what each has copied."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from pathlib import Path

from truestub.annotate.copied import comments
from truestub.annotate.copied.decorators import source as decorators
from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.copied.stubs.source import StubSource
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.plans import FilePlan
from truestub.emit.edits import Edit
from truestub.index.scopes import Module
from truestub.model.codes import Reason
from truestub.model.evidence import Bound, Evidence
from truestub.model.sites import Site
from truestub.project.errors import Failure, too_deep
from truestub.project.settings import Settings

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

    def run(self, settings: Settings) -> None:
        evaluator, guards, plans = self._evaluator, self._guards, self._plans
        if settings.params:
            self._copy(
                "comments", lambda m: comments.convert(evaluator, guards, plans[m].speller, m)
            )
        if settings.from_stubs:
            folder = Path(settings.from_stubs)
            stubs = StubSource(evaluator, guards, lambda m: plans[m].speller, folder, plans)
            self.failures += stubs.failures
            self._copy("stubs", stubs.copy_into)
        if settings.params:
            self._copy(
                "decorators", lambda m: decorators.annotate(evaluator, guards, plans[m].speller, m)
            )

    def _copy(self, name: str, source: Callable[[Module], Iterable[Edit | Refusal]]) -> None:
        found: list[Edit | Refusal] = []
        for module in list(self._plans):
            try:
                found += list(source(module))
            except RecursionError:
                self.failures.append(too_deep(module.path).failure)
                del self._plans[module]
        for each in found:
            site = Site.in_signature(each.function.ref, each.parameter)
            if site in self.closed:
                continue
            if isinstance(each, Edit):
                self._add(site, each, name)
            else:
                self._plans[each.function.module].skip(each.function, each.reason, each.parameter)
            if isinstance(each, Edit) or each.is_final:
                self.closed.add(site)

    def _add(self, site: Site, edit: Edit, source: str) -> None:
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
        node = ast.parse(spelling.text, mode="eval").body
        type_ = self._evaluator.annotations.read(edit.function, node, in_header=True)
        self._evaluator.signatures.decide(site, type_, node)
        self._plans[module].speller.habits.adopt(node)
        self._plans[module].add(
            edit, Evidence(site, type_, Bound.EXACTLY, *_REASONS[source], source)
        )
