"""Run `truestub annotate` on one project, and write or show the changes."""

from __future__ import annotations

import contextlib

from truestub.annotate.cache.entries import Entry
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import FileResult, ProjectResult, Results
from truestub.project.cache import DAMAGE
from truestub.project.errors import FatalError, InputError
from truestub.project.output import unified_diff
from truestub.project.progress import Progress
from truestub.project.settings import Settings
from truestub.project.writing import replace_file


def work_out(job: Job, progress: Progress) -> ProjectResult:
    """What is to become of each file. None is touched."""
    if not job.styles:
        return ProjectResult([], [])
    progress.show("Reading the project")
    try:
        if job.settings.verify:  # What a checker says rests on more than the cache can watch.
            from truestub.annotate.verify.passes import verified

            return verified(job, progress)
        if job.settings.no_cache or job.settings.traces or job.settings.from_stubs or job.unsaved:
            from truestub.annotate.analysis import analyse

            return analyse(job, progress)[1]
        with contextlib.ExitStack() as stack:
            entry = Entry(job, stack)
            if entry.changed == set():
                with contextlib.suppress(*DAMAGE):
                    result = entry.result(with_texts=job.settings.diff or not job.settings.check)
                    entry.refresh()
                    return result
            from truestub.annotate.cache.runs import update

            return update(job, entry, progress)
    except OSError as error:
        message = f"cannot use the temporary folder: {error}. No file was changed."
        raise FatalError(f"{message} Free some space, or set TMPDIR.") from None


def deliver(found: ProjectResult, settings: Settings, results: Results, progress: Progress) -> None:
    """Write the files, or with `--check` and `--diff` only report on them."""
    results.failures += found.failures
    results.warnings += found.warnings
    results.ignored += found.ignored
    results.verified_by += found.verified_by
    for file in progress.over("Writing", found.files):
        results.before = results.before.plus(file.before)
        try:
            _deliver_file(file, settings, results)
            results.outcomes += file.outcomes
            results.after = results.after.plus(file.after)
        except InputError as error:
            results.failures.append(error.failure)
            results.after = results.after.plus(file.before)
            results.outcomes += (each for each in file.outcomes if each.annotation is None)
    results.failures.sort(key=lambda failure: failure.path)


def _deliver_file(file: FileResult, settings: Settings, results: Results) -> None:
    if file.new or any(each.annotation is not None for each in file.outcomes):
        if settings.diff:
            results.diffs.append(unified_diff(file.path, file.old, file.new))
        elif not settings.check:
            replace_file(file.path, file.old, file.new)
        results.changed_files += 1
