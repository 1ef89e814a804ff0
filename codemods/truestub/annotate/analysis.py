"""Work out the new text of a project's files: parse, copy, solve, verify and render."""

from __future__ import annotations

import contextlib
import operator
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from truestub.annotate.guards.clearance import Guards
from truestub.annotate.guards.torchscript import Reached, find_reached
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import FileResult, ProjectResult
from truestub.annotate.plans import FilePlan
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.annotate.solver.recording import record
from truestub.annotate.solver.results import own_evaluator
from truestub.annotate.solver.worklist import OpenParameter, Worklist
from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Layout
from truestub.index.resolve import Index
from truestub.index.scopes import Function, Module
from truestub.index.survey import Survey
from truestub.index.syntax import Target
from truestub.model.codes import Reason
from truestub.model.sites import Site
from truestub.project.discovery import python_files
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress
from truestub.project.settings import OLDEST_TARGET
from truestub.project.source import Splice
from truestub.project.workers import default_jobs, mapped, worthwhile_jobs


def read_project(job: Job) -> Hierarchy:
    """The index of the project, in which nothing has been parsed yet."""
    project = job.project
    survey = Survey(
        dict.fromkeys((*project.targets, *project.neighbours, *python_files(project.root, [])))
    )
    survey.texts.update(job.unsaved)
    oldest = min(each.target_version or OLDEST_TARGET for each in job.styles.values())
    layout = Layout(project.root, survey, job.environment)
    return Hierarchy(Annotations(Index(layout, survey, Target(oldest), job.styles)))


class Analysis:
    def __init__(
        self, job: Job, hierarchy: Hierarchy, reached: Callable[[], Reached], progress: Progress
    ) -> None:
        self._job, self._index, self._progress = job, hierarchy.index, progress
        self._threads = job.settings.jobs or default_jobs()
        self.facts = Facts.of(hierarchy, job.settings.params or bool(job.settings.from_stubs))
        self.guards = Guards(hierarchy, job.styles, reached)
        self.plans: dict[Module, FilePlan] = {}
        self.failures: list[Failure] = []
        self._closed: set[Site] = set()

    def load(self, paths: Sequence[Path]) -> None:
        for path in self._progress.over("Parsing", paths):
            if isinstance(module := self._index.load_file(path), InputError):
                self.failures.append(module.failure)
            else:
                style, allows = self._job.styles[path], self.guards.allow_future_import
                self.plans[module] = FilePlan(module, style, self.facts.hierarchy, allows)

    def copy(self) -> None:
        """Take over the annotations of type comments and stubs, and type the decorators."""
        if self._job.settings.params or self._job.settings.from_stubs:
            from truestub.annotate.copied.sources import CopiedSources

            self._progress.show("Copying annotations")
            sources = CopiedSources(own_evaluator(self.facts), self.guards, self.plans)
            sources.run(self._job.settings)
            self._closed = sources.closed
            self.failures += sources.failures

    def open_results(self, functions: Iterable[Function]) -> Iterator[Function]:
        """The bare ones that may be annotated. The others get the reason why not."""
        for function in functions:
            if not function.node.returns and Site.in_signature(function.ref) not in self._closed:
                if reason := self.guards.by_comment(function) or self.guards.against_result(
                    function
                ):
                    self.plans[function.module].skip(function, reason)
                else:
                    yield function

    def open_parameters(self, functions: Iterable[Function]) -> Iterator[OpenParameter]:
        for function in functions if self._job.settings.params else ():
            bare = [
                each
                for each in self.facts.traits.own_parameters(function)
                if not each.annotation
                and Site.in_signature(function.ref, each.arg) not in self._closed
            ]
            reason = self.guards.by_comment(function, True) if bare else None
            if bare and self.facts.traits.is_overloaded(function):
                reason = Reason("overload", "its overloads decide its types")
            for arg in bare:
                if reason:
                    self.plans[function.module].skip(function, reason, arg.arg)
                else:
                    yield function, arg

    def splices(self, path: Path) -> Sequence[Splice]:
        """For the edits so far, with no line wrapped."""
        module = self._index.load_file(path)
        plan = self.plans.get(module) if isinstance(module, Module) else None
        return plan.file_edits().splices(wraps=False) if plan else ()

    def worklist(
        self, stack: contextlib.ExitStack, edits: Callable[[Path], Sequence[Splice]]
    ) -> Worklist:
        oracle = None
        if self._job.settings.engine == "pyrefly":
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-")))
            changed = (
                *self._job.unsaved,
                *(m.path for m, plan in self.plans.items() if plan.edits),
            )
            oracle = PyreflyOracle(self.facts, folder.resolve(), self._threads, edits, changed)
        return Worklist(
            self.facts, oracle, partial(record, self.plans, self.guards), self._progress
        )

    def render(self) -> Iterator[FileResult | Failure]:
        """Each file's new bytes, proven to differ only in annotations and what they need."""
        plans = list(self.plans.values())
        jobs = worthwhile_jobs(self._threads, sum(len(each.source.raw) for each in self.plans))
        with mapped(_render, plans, workers=jobs if jobs > 1 else 0) as rendered:
            for plan, new in zip(
                plans, self._progress.count("Rendering", rendered, len(plans)), strict=True
            ):
                if isinstance(new, Failure):
                    yield new
                    continue
                module, outcomes = plan.module, plan.outcomes(self.facts.signatures.decided)
                annotated = sum(each.node.returns is not None for each in module.functions)
                yield FileResult(
                    module.path, len(module.functions), annotated, outcomes, module.source.raw, new
                )


def _render(plan: FilePlan) -> bytes | Failure:
    try:
        return plan.file_edits().render()
    except InputError as error:
        return error.failure
    except RecursionError:
        return too_deep(plan.module.path).failure


def analyse(job: Job, hierarchy: Hierarchy, progress: Progress) -> ProjectResult:
    """From scratch."""
    survey, settings = hierarchy.index.survey, job.settings
    with contextlib.ExitStack() as stack:
        trials = None
        if settings.verify:  # Before the work, so that a missing checker is found at once.
            from truestub.annotate.verify.trials import Trials

            trials = Trials(stack, job.project, settings, survey, job.environment.site_packages)
        size = sum(len(survey.texts.get(path, b"")) for path in job.styles)
        has_spare_core = worthwhile_jobs(settings.jobs or default_jobs(), size) > 1
        # These need no types, so they can run beside the parsing and the first wave.
        searches: list[Callable[[], Any]] = [
            lambda: survey.inheritance,
            partial(find_reached, hierarchy),
        ]
        with mapped(operator.call, searches, workers=int(has_spare_core)) as found:
            analysis = Analysis(job, hierarchy, partial(next, found), progress)
            analysis.load(list(job.styles))
            survey.inheritance = next(found)
            analysis.copy()
            functions = [each for module in analysis.plans for each in module.functions]
            worklist = analysis.worklist(stack, analysis.splices)
            worklist.solve(
                [*analysis.open_results(functions)], [*analysis.open_parameters(functions)]
            )
            analysis.guards.reached()
        if trials:
            from truestub.annotate.verify.search import withdraw_from

            withdraw_from(
                [*analysis.plans.values()], trials, own_evaluator(Facts.of(hierarchy)), progress
            )
    rendered = [*analysis.render(), *analysis.failures]
    return ProjectResult(
        [each for each in rendered if isinstance(each, FileResult)],
        [each for each in rendered if isinstance(each, Failure)],
        [str(each) for each in trials.checkers] if trials else [],
    )
