"""Decide what to write in a project's files. Nothing here touches them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from truestub.annotate.guards.clearance import Clearance, clear
from truestub.annotate.guards.comments import comment_objects, file_opts_out
from truestub.annotate.guards.future import FutureImport
from truestub.annotate.guards.readers import Readers
from truestub.annotate.guards.torchscript import TorchScript, is_scriptable
from truestub.annotate.infer.overrides import Relatives
from truestub.annotate.infer.solver import Solver, Verdict
from truestub.annotate.infer.tidy import Tidy
from truestub.annotate.infer.traits import TraitReader
from truestub.annotate.outcomes import Outcome, Reason
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.annotate.rewrite.files import Edit, FileEdits
from truestub.annotate.spell.speller import Speller, Spelling
from truestub.config import OLDEST_TARGET, Settings
from truestub.editing.header import find_header
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Module
from truestub.index.types import Type, Unknown, first_unknown
from truestub.progress import Progress
from truestub.source import Splice
from truestub.workers import mapped


@dataclass
class FilePlan:
    module: Module
    settings: Settings
    first_party: frozenset[str]
    speller: Speller
    adds_future_import: bool
    edits: list[Edit] = field(default_factory=list)
    outcomes: dict[Function, Outcome] = field(default_factory=dict)

    def file_edits(self) -> FileEdits:
        return FileEdits(
            self.module, self.settings, self.first_party, self.edits, self.adds_future_import
        )

    def record(self, function: Function, reason: Reason, annotation: str | None = None) -> None:
        line = function.node.lineno
        self.outcomes[function] = Outcome(
            self.module.path, line, function.fullname, *reason, annotation
        )


class Planner:
    def __init__(self, hierarchy: Hierarchy, oracle: PyreflyOracle | None) -> None:
        self._hierarchy = hierarchy
        self._oracle = oracle
        self._tidy = Tidy(hierarchy)
        self._traits = TraitReader(hierarchy)
        self._relatives = Relatives(hierarchy, self._traits)
        self._readers = cache(partial(Readers, hierarchy))
        self._torchscript = TorchScript(hierarchy)
        self._future = FutureImport(hierarchy.index.survey, self._torchscript)
        self._plans: dict[Module, FilePlan] = {}
        self._open: list[Function] = []
        self._clearances: dict[Function, Clearance] = {}
        self._written: dict[Function, Type] = {}

    def add(self, module: Module, settings: Settings) -> None:
        """Take on a file, and set aside the functions that must be left alone."""
        bare = [function for function in module.functions if function.node.returns is None]
        adds_future_import = (
            settings.future_annotations
            and bool(bare)
            and not module.defers_annotations
            and self._future.is_safe(module, self._readers(settings))
        )
        defers = module.defers_annotations or adds_future_import
        speller = Speller(self._hierarchy, module, settings.target_version or OLDEST_TARGET, defers)
        first_party = self._hierarchy.index.layout.first_party
        plan = self._plans[module] = FilePlan(
            module, settings, first_party, speller, adds_future_import
        )
        opt_out = file_opts_out(module) if bare else None
        for function in bare:
            header = find_header(module.source, function.node)
            if reason := opt_out or comment_objects(function, header):
                plan.record(function, reason)
            else:
                self._open.append(function)

    def solve(self, jobs: int, progress: Progress) -> list[FilePlan]:
        """Make passes until nothing more is learnt, so that a second run has nothing to add."""
        solver, is_fresh = self._solver(), True
        for number in itertools.count(1):
            # The guards need no types, so they can run beside the first pass.
            guarding = [] if number > 1 else [self._open]
            with mapped(self._clear, guarding, workers=jobs - 1) as cleared:
                functions = progress.over(f"Pass {number}: inferring", self._open)
                verdicts = {function: _decide(solver, function) for function in functions}
                for clearances in cleared:
                    self._clearances.update(zip(self._open, clearances, strict=True))
            decided = {f: each.type for f, each in verdicts.items() if self._accept(f, each)}
            self._written.update(decided)
            self._open = [
                f for f in self._open if f not in decided and not self._clearances[f].objection
            ]
            if not self._open:
                break
            answered: set[Function] = set()
            if self._oracle:
                progress.show(f"Pass {number}: asking pyrefly")
                self._oracle.annotated(decided)
                answered = self._oracle.refresh(solver.evaluator, self._splices)
            if decided or answered:
                solver.evaluator.memo.forget((*decided, *answered))
                is_fresh = False
            elif is_fresh:
                break
            else:
                # Among values that depend on each other, order matters. End as a new run begins.
                solver, is_fresh = self._solver(), True
        return list(self._plans.values())

    def _solver(self) -> Solver:
        return Solver(self._tidy, self._traits, self._relatives, self._written, self._oracle)

    def _clear(self, functions: Sequence[Function]) -> list[Clearance]:
        readers = {f: self._readers(self._plans[f.module].settings) for f in functions}
        return clear(readers, self._torchscript)

    def _splices(self, module: Module) -> Sequence[Splice]:
        plan = self._plans.get(module)
        return plan.file_edits().splices(wraps=False) if plan else ()

    def _accept(self, function: Function, verdict: Verdict) -> bool:
        """Record an edit, or the reason for a skip."""
        plan = self._plans[function.module]
        spelling = self._spell(plan.speller, function, verdict)
        if isinstance(spelling, Reason):
            plan.record(function, spelling)
            return False
        plan.edits.append(Edit(function, spelling))
        plan.record(function, Reason(verdict.code, verdict.reason), spelling.text)
        return True

    def _spell(self, speller: Speller, function: Function, verdict: Verdict) -> Spelling | Reason:
        clearance = self._clearances[function]
        if clearance.objection:
            return clearance.objection
        if unknown := first_unknown(verdict.type):
            return Reason(unknown.code, unknown.detail)
        spelling = speller.spell(verdict.type, function, is_capped=verdict.code != "inherited")
        if isinstance(spelling, Spelling) and clearance.may_be_scripted:
            if not spelling.is_live or not is_scriptable(verdict.type, function):
                message = f"TorchScript may compile it, and does not accept `{spelling.text}`"
                return Reason("torchscript", message)
        return spelling


def _decide(solver: Solver, function: Function) -> Verdict:
    try:
        return solver.decide(function)
    except RecursionError:
        return Verdict(Unknown("its expressions nest too deeply to follow", "too-complex"))
