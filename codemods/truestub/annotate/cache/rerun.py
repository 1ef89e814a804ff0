"""Bring the last run up to date after some edits, by solving only what they concern.

The other sites' decisions are played back at the steps at which they were made, so each site sees
just what it would have seen in a run from scratch.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from pathlib import Path

from truestub.annotate.analysis import Analysis
from truestub.annotate.cache.changes import FarReachingError, changed_parts, imported_packages
from truestub.annotate.cache.graph import ANNOTATION, BODY, Node, bodies_around, body_of
from truestub.annotate.cache.history import History, key_of
from truestub.annotate.cache.impact import Impact
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import ProjectResult
from truestub.annotate.solver.worklist import Decision
from truestub.index.hierarchy import Hierarchy
from truestub.index.lazy import parse_lazily
from truestub.index.scopes import Module
from truestub.model.names import Name
from truestub.model.special_methods import ENFORCED, PROCEDURES
from truestub.model.types import Type, symbols_in
from truestub.project.progress import Progress
from truestub.project.source import Source

_MOST_EDITED = 30


def can_follow(job: Job, changed: Collection[str]) -> bool:
    """Parameters take evidence from callers anywhere, and so does the `__future__` import."""
    styles = (job.settings, *job.styles.values())
    if any(each.params or each.all or each.future_annotations for each in styles):
        return False
    return len(changed) <= _MOST_EDITED and all(Path(each) in job.styles for each in changed)


class Rerun:
    def __init__(
        self, job: Job, hierarchy: Hierarchy, history: History, progress: Progress
    ) -> None:
        self._job, self._hierarchy, self._index = job, hierarchy, hierarchy.index
        self._history, self._progress = history, progress
        self._index.survey.inheritance = history.inheritance
        self._impact = Impact(hierarchy, history)

    def run(self, changed: Collection[str], earlier: ProjectResult) -> ProjectResult:
        """Updates the history too. Raises `FarReachingError`."""
        texts = {each.path: each.old for each in earlier.files}
        for path in map(Path, sorted(changed)):
            self._compare(path, texts.get(path))
        outdated = self._outdated()
        while True:
            analysis = self._solve(outdated, {*changed})
            self._history.graph.add(analysis.facts.memo)
            self._note_drift(analysis)
            if (wider := self._outdated()) <= outdated:
                break
            outdated |= wider
        self._history.add(analysis)
        fresh, planned = analysis.render(), {module.path for module in analysis.plans}
        files = {each.path: each for each in earlier.files if each.path not in planned}
        files |= {each.path: each for each in fresh.files}
        failures = [each for each in earlier.failures if each.path not in planned]
        return ProjectResult(
            [files[p] for p in self._job.styles if p in files], failures + fresh.failures
        )

    def _compare(self, path: Path, before: bytes | None) -> None:
        new = self._index.load_file(path)
        if before is None or not isinstance(new, Module):
            raise FarReachingError
        source = Source(path, before)
        old = Module(new.location, source, parse_lazily(source, keeps_unannotated=True), new.target)
        # An import can show that a folder is a namespace package.
        packages = imported_packages(before) ^ imported_packages(new.source.data)
        folders = {each.parent for each in self._index.survey.texts} if packages else set()
        for folder in {each for below in folders for each in (below, *below.parents)}:
            is_inside = folder.name in packages and folder.is_relative_to(self._job.project.root)
            if is_inside and not (folder / "__init__.py").exists():
                raise FarReachingError
        self._impact.edited(new, *changed_parts(old, new, self._history.inheritance))

    def _outdated(self) -> set[Node]:
        impact, history = self._impact, self._history
        impact.follow()
        for decision in history.decisions if impact.names else ():
            if not impact.names.isdisjoint(_names(decision.evidence.type)):
                impact.seeds.update(bodies_around(decision.evidence.site.owner))
        guards = self._analysis()
        concerned = (
            f for f, marks in history.footprints.items() if not marks.isdisjoint(impact.marks)
        )
        loaded = map(self._index.load_file, map(Path, concerned))
        impact.unguarded.update(each for each in loaded if isinstance(each, Module))
        for module in (each for each in impact.unguarded if each.path in self._job.styles):
            barred = history.barred.get(module.ref.file, {})
            for function in (each for each in module.functions if not each.node.returns):
                if guards.objection(function) != barred.get(key_of(function)):
                    impact.seeds.add(body_of(function))
            impact.seeds.update(map(body_of, history.note_reads(module, guards.guards)))
        impact.unguarded.clear()
        impact.marks.clear()
        return history.graph.outdated_by(impact.seeds)

    def _analysis(self) -> Analysis:
        return Analysis(self._job, self._hierarchy, lambda: self._history.reached, self._progress)

    def _solve(self, outdated: set[Node], changed: set[str]) -> Analysis:
        history, analysis = self._history, self._analysis()
        files = changed | {node.file for node in outdated if node.kind == BODY}
        analysis.load([path for path in self._job.styles if str(path) in files])
        analysis.drafts = {
            file: found for file, found in history.drafts.items() if file not in files
        }
        bare = [f for module in analysis.plans for f in module.functions if not f.node.returns]
        kept = {function for function in bare if body_of(function) not in outdated}
        for function in kept:
            file, key = function.ref.file, key_of(function)
            if key in history.barred[file]:
                analysis.barred.add(function)
        given = [
            d
            for d in history.decisions
            if outdated.isdisjoint(bodies_around(d.evidence.site.owner))
        ]
        analysis.solve([each for each in bare if each not in analysis.barred], kept, given)
        for function in kept:
            reason = history.skipped[function.ref.file].get(key_of(function))
            if reason and not analysis.facts.signatures.result(function):
                analysis.plans[function.module].skip(function, reason)
        return analysis

    def _note_drift(self, analysis: Analysis) -> None:
        """Whoever can see an annotation that is not as it was must be solved again too."""
        files = {module.ref.file for module in analysis.plans}
        before = _written(d for d in self._history.decisions if d.evidence.site.owner.file in files)
        for name, *_ in before ^ _written(analysis.decisions):
            self._impact.seeds.add(Node(ANNOTATION, name.file, name.qualname))
            try:
                function = self._index.function(name)
            except KeyError:  # It is gone, and its name has been followed.
                continue
            self._impact.seeds.add(body_of(function))
            if function.name not in ENFORCED and function.name not in PROCEDURES:
                self._impact.retyped(function)


def _written(decisions: Iterable[Decision]) -> set[tuple[Name, object, Type]]:
    return {(e.site.owner, step, e.type) for step, e, is_written in decisions if is_written}


def _names(type_: Type) -> set[str]:
    return {symbol.qualname.partition(".")[0] for symbol in symbols_in(type_)}
