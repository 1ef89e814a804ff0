"""Run the analysis for as little as the last run allows, and keep what the next one can use."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator

from truestub.annotate.analysis import analyse, read_project
from truestub.annotate.cache.changes import FarReachingError
from truestub.annotate.cache.entries import Entry
from truestub.annotate.cache.history import History
from truestub.annotate.cache.rerun import Rerun, can_follow
from truestub.annotate.jobs import Job
from truestub.annotate.outcomes import ProjectResult
from truestub.index.resolve import Index
from truestub.project.cache import DAMAGE
from truestub.project.progress import Progress

_IMPORT = re.compile(rb"(?:from|import) +(\w+)(?=[.,\r\n;]| +(?:import|as|#))")


def update(job: Job, entry: Entry, progress: Progress) -> ProjectResult:
    if entry.changed and can_follow(job, entry.changed):
        with contextlib.suppress(FarReachingError, *DAMAGE):
            history, hierarchy = History.from_data(entry.read("history")), read_project(job)
            result = Rerun(job, hierarchy, history, progress).run(entry.changed, entry.result(True))
            entry.store(result, _imported(job, hierarchy.index), history.to_data())
            return result
    analysis, result = analyse(job, progress)
    index, data = analysis.facts.hierarchy.index, None
    if can_follow(job, ()):
        history = History(index.survey.inheritance, analysis.guards.reached())
        history.add(analysis)
        data = history.to_data()
    entry.store(result, _imported(job, index), data)
    return result


def _imported(job: Job, index: Index) -> Iterator[str]:
    """Where outside the project the imports of the modules that were read may lead."""
    root, names = job.project.root, set[str]()
    for module in index.loaded():
        names.add(module.name.partition(".")[0])
        names.update(each.decode() for each in set(_IMPORT.findall(module.source.data)))
    for folder in {*job.environment.site_packages, *index.layout.search_path}:
        if not folder.is_relative_to(root) or folder in job.environment.site_packages:
            places = (folder / f"{n}{end}" for n in names for end in ("", "-stubs", ".py", ".pyi"))
            yield from (str(each) for each in places if each != root)
