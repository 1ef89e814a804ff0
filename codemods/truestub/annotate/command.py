"""Run `truestub annotate` on one project: read, plan, then write or show the changes."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from truestub.annotate.drafts import Draft
from truestub.annotate.outcomes import Results
from truestub.annotate.plans import FilePlan
from truestub.annotate.stages import Stages
from truestub.index.layout import Layout
from truestub.index.resolve import Index
from truestub.index.survey import Survey
from truestub.index.syntax import Target
from truestub.project.conventions import Conventions
from truestub.project.discovery import python_files
from truestub.project.environment import find_environment
from truestub.project.errors import Failure, FatalError, InputError, too_deep
from truestub.project.output import unified_diff
from truestub.project.progress import Progress
from truestub.project.settings import OLDEST_TARGET, Settings, Version
from truestub.project.source import Source
from truestub.project.targets import Project
from truestub.project.workers import default_jobs, mapped, worthwhile_jobs
from truestub.project.writing import replace_file


def plan_project(
    project: Project, conventions: Conventions, results: Results, progress: Progress
) -> list[FilePlan]:
    settings = conventions.settings(project.start)
    environment = find_environment(settings.python, project.start, project.root)
    results.files += len(project.targets)
    styles = _settings_by_file(project, conventions, environment.version, results)
    if not styles:
        return []
    progress.show("Reading the project")
    files = (*project.targets, *project.neighbours, *python_files(project.root, []))
    survey = Survey(dict.fromkeys(files))
    oldest = min(each.target_version or OLDEST_TARGET for each in styles.values())
    index = Index(Layout(project.root, survey, environment), survey, Target(oldest), styles)
    size = sum(len(survey.texts.get(path, b"")) for path in project.targets)
    jobs = settings.jobs or default_jobs()
    original = Draft(index, styles)
    stages = Stages(original, settings, jobs, worthwhile_jobs(jobs, size), progress)
    try:
        with contextlib.ExitStack() as stack:
            trials = None
            if settings.verify:  # Before the work, so that a missing checker is found at once.
                from truestub.annotate.verify.trials import Trials

                trials = Trials(stack, project, settings, survey, environment.site_packages)
            # A second core would idle while this one parses.
            surveys = [survey] if worthwhile_jobs(jobs, size) > 1 else []
            with mapped(attrgetter("inheritance"), surveys, workers=1) as surveyed:
                stages.load()
                for inheritance in surveyed:
                    survey.inheritance = inheritance
            plans = stages.run()
            results.failures += stages.failures
            if trials:
                from truestub.annotate.verify.search import withdraw_from

                withdraw_from(plans, trials, original, progress)
                results.verified_by += map(str, trials.checkers)
            return plans
    except OSError as error:
        message = f"cannot use the temporary folder: {error}. No file was changed."
        raise FatalError(f"{message} Free some space, or set TMPDIR.") from None


def _settings_by_file(
    project: Project, conventions: Conventions, interpreter: Version, results: Results
) -> dict[Path, Settings]:
    found = {}
    for path in project.targets:
        try:
            settings = conventions.settings(path.parent)
        except FatalError as error:
            results.failures.append(
                Failure(path, "bad-settings", f"{error}; or exclude that folder")
            )
            continue
        target = settings.target_version or max(interpreter, OLDEST_TARGET)
        found[path] = replace(settings, target_version=target)
    return found


def carry_out(
    plans: list[FilePlan], settings: Settings, results: Results, progress: Progress
) -> None:
    """Write the plans, or with `--check` and `--diff` only prove them."""
    size = sum(len(plan.module.source.raw) for plan in plans)
    jobs = worthwhile_jobs(settings.jobs or default_jobs(), size)
    with mapped(_render, plans, workers=jobs if jobs > 1 else 0) as rendered:
        for plan, new in zip(plans, progress.count("Writing", rendered, len(plans)), strict=True):
            if isinstance(new, Failure):
                results.failures.append(new)
                continue
            functions = plan.module.functions
            results.functions += len(functions)
            results.annotated_before += sum(each.node.returns is not None for each in functions)
            outcomes = sorted(plan.outcomes.values(), key=lambda outcome: outcome.line)
            try:
                if plan.edits:
                    _deliver(plan.module.source, new, settings, results)
            except InputError as error:
                results.failures.append(error.failure)
                outcomes = [each for each in outcomes if each.annotation is None]
            results.outcomes += outcomes
    results.failures.sort(key=lambda failure: failure.path)


def _render(plan: FilePlan) -> bytes | Failure:
    try:
        return plan.file_edits().render()
    except InputError as error:
        return error.failure
    except RecursionError:
        return too_deep(plan.module.path).failure


def _deliver(source: Source, new: bytes, settings: Settings, results: Results) -> None:
    if settings.diff:
        results.diffs.append(unified_diff(source.path, source.raw, new))
    elif not settings.check:
        replace_file(source.path, source.raw, new)
    results.changed_files += 1
