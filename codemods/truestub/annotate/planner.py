"""Decide the return annotations of a project's files. Nothing here touches them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.clearance import Clearance, clear
from truestub.annotate.guards.comments import comment_objects
from truestub.annotate.guards.torchscript import is_scriptable
from truestub.annotate.infer.solver import Solver, Verdict
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.emit.edits import Edit
from truestub.emit.speller import Speller, Spelling
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.model.types import Type, Unknown, first_unknown
from truestub.project.progress import Progress
from truestub.project.source import Splice
from truestub.project.workers import mapped


class Planner:
    def __init__(self, draft: Draft, oracle: PyreflyOracle | None) -> None:
        self._draft = draft
        self._oracle = oracle
        self._open: list[Function] = []
        self._clearances: dict[Function, Clearance] = {}
        self._written: dict[Function, Type] = {}

    def add(self, module: Module) -> None:
        """Take on a file, and set aside the functions that must be left alone."""
        bare = [function for function in module.functions if function.node.returns is None]
        for function in bare:
            if reason := comment_objects(function):
                self._draft.plan(module).skip(function, reason)
            else:
                self._open.append(function)

    def solve(self, jobs: int, progress: Progress) -> None:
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

    def _solver(self) -> Solver:
        draft = self._draft
        return Solver(draft.tidy, draft.traits, draft.relatives, self._written, self._oracle)

    def _clear(self, functions: Sequence[Function]) -> list[Clearance]:
        draft = self._draft
        readers = {f: draft.readers(draft.styles[f.module.path]) for f in functions}
        return clear(readers, draft.torchscript)

    def _splices(self, module: Module) -> Sequence[Splice]:
        plan = self._draft.plans.get(module)
        return plan.file_edits().splices(wraps=False) if plan else ()

    def _accept(self, function: Function, verdict: Verdict) -> bool:
        """Record an edit, or the reason for a skip."""
        plan = self._draft.plan(function.module)
        spelling = self._spell(self._draft.speller(function.module), function, verdict)
        if isinstance(spelling, Reason):
            plan.skip(function, spelling)
            return False
        plan.add(Edit(function, spelling), Reason(verdict.code, verdict.reason))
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
