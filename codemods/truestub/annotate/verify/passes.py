"""Annotate and verify again and again, until a second run would change nothing.

A withdrawn edit leaves its site open, and the edits that were kept may give it a better type.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Callable, Iterator
from pathlib import Path

from truestub.annotate.analysis import read_project, solved
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import FileResult, Outcome, ProjectResult
from truestub.annotate.verify.checking import Checking
from truestub.annotate.verify.lines import original_lines
from truestub.annotate.verify.withdrawal import Withdrawal
from truestub.index.hierarchy import Hierarchy
from truestub.project.errors import Failure
from truestub.project.progress import Progress

_MOST_PASSES = 8


def verified(job: Job, progress: Progress) -> ProjectResult:
    with contextlib.ExitStack() as stack:
        hierarchy: Hierarchy | None = read_project(job)
        assert hierarchy
        # Before the work, so that a missing checker is found at once.
        passes = _Passes(job, Checking(stack, job, hierarchy.index.survey.texts), progress)
        for _ in range(_MOST_PASSES):
            if not passes.run_one(hierarchy):
                break
            hierarchy = None
            gc.collect()
        return passes.result()


class _Passes:
    def __init__(self, job: Job, checking: Checking, progress: Progress) -> None:
        self._job, self._checking, self._progress = job, checking, progress
        self._texts: dict[Path, bytes] = {}
        self._files: dict[Path, FileResult] = {}
        self._back: dict[Path, list[Callable[[int], int]]] = {}  # From each pass to the one before.
        self._last = ProjectResult([], [])

    def run_one(self, hierarchy: Hierarchy | None) -> bool:
        """True if another may find more."""
        job = self._job._replace(unsaved={**self._texts})
        analysis = solved(job, hierarchy or read_project(job), self._progress)
        self._progress.show("Checking the project as it is")
        withdrawal = Withdrawal(analysis, self._checking, self._texts, set())
        has_withdrawn = withdrawal.run(self._progress, self._first_line)
        self._last = analysis.render()
        plans, has_changed = {each.module.path: each for each in analysis.plans.values()}, False
        for file in self._last.files:
            self._note(file)
            if file.new:
                plan, has_changed = plans[file.path], True
                back = original_lines(plan.module, plan.file_edits().splices(wraps=True))
                self._back.setdefault(file.path, []).append(back)
                self._texts[file.path] = file.new
        return has_changed and has_withdrawn

    def _first_line(self, path: Path, line: int) -> int:
        for back in reversed(self._back.get(path, ())):
            line = back(line)
        return line

    def _note(self, file: FileResult) -> None:
        """The edits of all passes count, and the skips of the last."""
        first = self._files.get(file.path, file._replace(outcomes=[]))
        later = [
            each._replace(line=self._first_line(file.path, each.line)) for each in file.outcomes
        ]
        edits = [each for each in first.outcomes if each.annotation is not None]
        outcomes = sorted(_merged(edits, later), key=lambda each: each.line)
        self._files[file.path] = first._replace(outcomes=outcomes)

    def result(self) -> ProjectResult:
        files = [
            each._replace(new=self._texts.get(each.path, b"")) for each in self._files.values()
        ]
        warnings = [*self._last.warnings, *self._unchecked(), *self._of_settings()]
        commands = [str(each) for each in self._checking.checkers]
        return ProjectResult(files, self._last.failures, commands, warnings)

    def _unchecked(self) -> Iterator[Failure]:
        for path in self._texts:
            if names := " and ".join(self._checking.blind_to(path)):
                message = f"the settings of {names} leave this file out, so its edits are unchecked"
                yield Failure(path, "unchecked-file", message)

    def _of_settings(self) -> Iterator[Failure]:
        for checker in self._checking.checkers:
            for path, message in checker.warnings:
                yield Failure(path, "checker-settings", f"{checker.name} says: {message}")


def _merged(edits: list[Outcome], later: list[Outcome]) -> list[Outcome]:
    found = {each.site: each for each in edits}
    for each in later:
        if each.annotation is not None or each.site not in found:
            found[each.site] = each
    return [*found.values()]
