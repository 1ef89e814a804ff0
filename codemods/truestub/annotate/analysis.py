"""Work out the new text of a project's files: parse, copy, solve and render."""

from __future__ import annotations

import contextlib
import operator
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any

from truestub.annotate.confidence import HIGH, rate
from truestub.annotate.guards.clearance import Guards, NoGuards
from truestub.annotate.guards.torchscript import Reached, find_reached
from truestub.annotate.guards.variables import placed
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.jobs import Job
from truestub.annotate.observed.values import Observed
from truestub.annotate.outcomes import FileResult, ProjectResult
from truestub.annotate.plans import FilePlan
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.annotate.solver.recording import record
from truestub.annotate.solver.results import own_evaluator
from truestub.annotate.solver.worklist import Decision, OpenParameter, Step, Worklist
from truestub.annotate.subjects import Context
from truestub.annotate.variables.candidates import Candidate, candidates, is_empty
from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Layout
from truestub.index.resolve import Index
from truestub.index.scopes import Function, Module
from truestub.index.survey import Survey
from truestub.index.syntax import Target, is_constant
from truestub.model.codes import Reason
from truestub.model.sites import Site
from truestub.project.discovery import python_files
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress
from truestub.project.settings import OLDEST_TARGET
from truestub.project.source import Splice
from truestub.project.workers import default_jobs, mapped, worthwhile_jobs
from truestub.traces.reading import read_traces

# For each file, the edits that pyrefly sees from each step on, with no line wrapped.
Drafts = dict[str, list[tuple[Step, list[Splice]]]]


def read_project(job: Job) -> Hierarchy:
    """The index of the project, in which nothing has been parsed yet."""
    project = job.project
    survey = Survey(
        dict.fromkeys((*project.targets, *project.neighbours, *python_files(project.root, [])))
    )
    survey.texts.update(job.unsaved)
    oldest = min(each.target_version or OLDEST_TARGET for each in job.styles.values())
    layout = Layout(project.root, survey, job.environment)
    skims = not job.settings.from_stubs  # An error anywhere in those stubs is to be reported.
    return Hierarchy(Annotations(Index(layout, survey, Target(oldest), job.styles, skims)))


class Analysis:
    def __init__(
        self, job: Job, hierarchy: Hierarchy, reached: Callable[[], Reached], progress: Progress
    ) -> None:
        self._job, self._index, self._progress = job, hierarchy.index, progress
        self._threads = job.settings.jobs or default_jobs()
        self.facts = Facts.of(hierarchy, job.settings.params or bool(job.settings.from_stubs))
        self.guards = (NoGuards if job.is_for_stubs else Guards)(hierarchy, job.styles, reached)
        folders = map(Path, job.settings.traces)
        traces = read_traces(folders, job.project.root) if job.settings.traces else None
        self.context = Context(
            self.facts, Observed(traces, hierarchy) if traces else None, job.settings.params
        )
        self.plans: dict[Module, FilePlan] = {}
        self.failures: list[Failure] = []
        self._warnings: list[Failure] = []
        self.barred: set[Function] = set()  # A guard objects to their results.
        self.decisions: list[Decision] = []
        self.drafts: Drafts = {}
        self.variables: dict[Module, list[Candidate]] = {}  # Those that no guard objects to.
        self._closed: set[Site] = set()
        self._drafted: Counter[Module] = Counter()
        self._step: Step = ()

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
            self._warnings += sources.warnings

    def objection(self, function: Function) -> Reason | None:
        """To any annotation of its result."""
        return self.guards.by_comment(function) or self.guards.against_result(function)

    def solve(
        self,
        functions: Sequence[Function],
        kept: Set[Function] = frozenset(),
        given: Iterable[Decision] = (),
    ) -> None:
        """Decide their sites. `kept` and `given` are as for the worklist."""
        results = [f for f in functions if f in kept or self._is_open(f)]
        arguments = list(self._open_parameters(functions))
        variables = list(self._open_variables())
        with contextlib.ExitStack() as stack:
            oracle = None
            if self._job.settings.engine == "pyrefly":
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-")))
                changed = (*self._job.unsaved, *(m.path for m, p in self.plans.items() if p.edits))
                oracle = PyreflyOracle(
                    self.facts, folder.resolve(), self._threads, self._draft, changed
                )
            recorder = partial(record, self.plans, self.guards, self.context)
            worklist = Worklist(
                self.facts, self.context, oracle, recorder, self._note_drafts, self._progress
            )
            worklist.solve(results, arguments, kept, given, variables)
            while self._job.settings.params and (freed := self._freed()):
                if not worklist.reopen(freed):
                    break
        self.decisions = worklist.decisions

    def _freed(self) -> list[Function]:
        """Those that went to code which the types decided since show to be harmless."""
        held = dict.fromkeys(
            function for plan in self.plans.values() for function, _ in plan.held()
        )
        if held:
            self.guards.learn(self.facts.signatures.decided)
        return [e for e in held if not self.objection(e)]

    def _is_open(self, function: Function) -> bool:
        if function.node.returns or Site.in_signature(function.ref) in self._closed:
            return False
        if reason := self.objection(function):
            self.plans[function.module].skip(function, reason)
            self.barred.add(function)
        return not reason

    def _open_parameters(self, functions: Iterable[Function]) -> Iterator[OpenParameter]:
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

    def _open_variables(self) -> Iterator[Candidate]:
        for module, plan in self.plans.items() if self._job.settings.all else ():
            for each in candidates(self.facts, module, self._job.placeholders.get(module.path, ())):
                if each.site in self._closed:
                    continue
                hides = self._job.settings.complete
                place = placed(self.facts.hierarchy, each.write, each.place, hides)
                if not isinstance(place, Reason):
                    self.variables.setdefault(module, []).append(each._replace(place=place))
                    yield self.variables[module][-1]
                elif is_empty(each.write.value) or is_constant(each.write.value, None):
                    plan.skip(each.place, place)

    def _note_drafts(self, step: Step) -> None:
        self._step = step
        for module, plan in self.plans.items() if self._job.settings.engine == "pyrefly" else ():
            if len(plan.edits) > self._drafted[module]:
                self._drafted[module] = len(plan.edits)
                splices = plan.file_edits().splices(wraps=False)
                self.drafts.setdefault(module.ref.file, []).append((step, splices))

    def _draft(self, path: Path) -> Sequence[Splice]:
        drafts = reversed(self.drafts.get(str(path), ()))
        return next((splices for step, splices in drafts if step <= self._step), ())

    def render(self) -> ProjectResult:
        """Each file's new bytes, proven to differ only in annotations and what they need."""
        plans, warnings = list(self.plans.values()), [*self._warnings]
        if observed := self.context.observed:
            warnings += (*observed.matching.traces.warnings, *observed.matching.stale(self.plans))
        result = ProjectResult([], [*self.failures], warnings=warnings)
        edits = (each for plan in plans for each in plan.evidence.values())
        confidences = dict.fromkeys(self.facts.signatures.decided, HIGH) | rate(edits)
        jobs = worthwhile_jobs(self._threads, sum(len(each.source.raw) for each in self.plans))
        with mapped(_render, plans, workers=jobs if jobs > 1 else 0) as rendered:
            counted = self._progress.count("Rendering", rendered, len(plans))
            for plan, new in zip(plans, counted, strict=True):
                if isinstance(new, Failure):
                    result.failures.append(new)
                    continue
                source, outcomes = plan.module.source, plan.outcomes(confidences)
                result.files.append(
                    FileResult(source.path, *plan.coverage(), outcomes, source.raw, new)
                )
        return result


def _render(plan: FilePlan) -> bytes | Failure:
    try:
        return plan.file_edits().render()
    except InputError as error:
        return error.failure
    except RecursionError:
        return too_deep(plan.module.path).failure


def solved(job: Job, hierarchy: Hierarchy, progress: Progress) -> Analysis:
    survey = hierarchy.index.survey
    size = sum(len(survey.texts.get(path, b"")) for path in job.styles)
    has_spare_core = worthwhile_jobs(job.settings.jobs or default_jobs(), size) > 1
    # These need no types, so they can run beside the parsing and the first wave.
    searches: list[Callable[[], Any]] = [
        lambda: survey.inheritance,
        partial(find_reached, hierarchy.index),
    ]
    with contextlib.ExitStack() as stack:
        found = stack.enter_context(mapped(operator.call, searches, workers=int(has_spare_core)))

        def reached() -> Reached:
            with stack:  # Frees the worker's memory before pyrefly needs it.
                last: Reached = next(found)
            return last

        analysis = Analysis(job, hierarchy, reached, progress)
        analysis.load(list(job.styles))
        survey.inheritance = next(found)
        analysis.copy()
        analysis.solve([each for module in analysis.plans for each in module.functions])
        analysis.guards.reached()
    return analysis


def analyse(job: Job, progress: Progress) -> tuple[Analysis, ProjectResult]:
    """From scratch."""
    analysis = solved(job, read_project(job), progress)
    return analysis, analysis.render()
