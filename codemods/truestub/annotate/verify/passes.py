"""Annotate and verify again and again, until a second run would change nothing.

A withdrawn edit leaves its site open, and the edits that were kept may give it a better type.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator
from pathlib import Path

from truestub.annotate.analysis import Analysis, read_project, solved
from truestub.annotate.complete.placeholders import add_placeholders
from truestub.annotate.complete.silencing import silence
from truestub.annotate.complete.variables import Declarer
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import ProjectResult
from truestub.annotate.verify.checking import Checking
from truestub.annotate.verify.drafts import Draft
from truestub.annotate.verify.withdrawal import Withdrawal
from truestub.project.errors import Failure
from truestub.project.progress import Progress

_MOST_PASSES = 8


def verified(job: Job, progress: Progress) -> ProjectResult:
    with contextlib.ExitStack() as stack:
        passes = _Passes(stack, job, progress)
        for _ in range(_MOST_PASSES):
            if not passes.run_one():
                break
            gc.collect()
        return passes.result()


class _Passes:
    def __init__(self, stack: contextlib.ExitStack, job: Job, progress: Progress) -> None:
        self._job, self._progress, self._completes = job, progress, job.settings.complete
        texts = read_project(job).index.survey.texts
        # Before the work, so that a missing checker is found at once.
        self._checking = Checking(stack, job, texts)
        paths = (each for each in job.styles if each in texts)
        self._drafts = {each: Draft(each, texts[each], self._completes) for each in paths}
        self._last = ProjectResult([], [])

    def run_one(self) -> bool:
        """True if another may find more."""
        bare = {path: each.bare() for path, each in self._drafts.items()}
        job = self._job._replace(
            unsaved={p: text for p, (text, _) in bare.items() if text != self._drafts[p].original},
            placeholders={path: removed for path, (_, removed) in bare.items()},
        )
        analysis = solved(job, read_project(job), self._progress)
        has_withdrawn = self._verify(analysis, job)
        self._last = analysis.render()
        plans = {each.module.path: each for each in analysis.plans.values()}
        changes = [
            self._drafts[each.path].advance(each, plans[each.path], bare[each.path][1])
            for each in self._last.files
        ]
        goes_on = any(changes) and (has_withdrawn or self._completes)
        if goes_on:  # The checkers run while the next pass solves.
            self._checking.begin({path: each.text for path, each in self._drafts.items()})
        return goes_on

    def _verify(self, analysis: Analysis, job: Job) -> bool:
        """True if any edit was withdrawn."""
        plans = [*analysis.plans.values()] if self._completes else []
        for plan in plans:
            add_placeholders(analysis, plan, job.placeholders[plan.module.path])
        self._progress.show("Checking the project as it is")
        texts = {path: each.text for path, each in self._drafts.items()}
        withdrawal = Withdrawal(analysis, self._checking, texts, {e.module.path for e in plans})
        has_withdrawn = withdrawal.run(self._progress, self._first_line)
        if plans:
            Declarer(analysis).answer(withdrawal.errors_left())
        return has_withdrawn

    def _first_line(self, path: Path, line: int) -> int:
        return self._drafts[path].first_line(line) if path in self._drafts else line

    def result(self) -> ProjectResult:
        found = self._last._replace(verified_by=[str(each) for each in self._checking.checkers])
        drafts = {path: each for path, each in self._drafts.items() if each.is_planned}
        texts = {path: each.text for path, each in drafts.items()}
        warnings = [*found.warnings, *self._warnings()]
        if self._completes:
            self._progress.show("Adding ignore comments")
            texts, ignored, more, left = silence(self._checking, texts)
            warnings += more
            found = found._replace(ignored=ignored, failures=[*found.failures, *left])
        files = [each.result(texts[path]) for path, each in drafts.items()]
        return found._replace(files=files, warnings=warnings)

    def _warnings(self) -> Iterator[Failure]:
        for checker in self._checking.checkers:
            for path, message in checker.warnings:
                yield Failure(path, "checker-settings", f"{checker.name} says: {message}")
        for path in (path for path, each in self._drafts.items() if each.has_changed):
            if names := " and ".join(self._checking.blind_to(path)):
                message = f"{names} does not check this file, so its edits are not verified"
                yield Failure(path, "unchecked-file", message)
