"""Run the analysis for as little as the last run allows, and keep what the next one can use."""

from __future__ import annotations

import contextlib
import os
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

_IMPORTS = (re.compile(rb"from +(\w+)[\w.]* +import"), re.compile(rb"\n[ \t]*import +(\w+)"))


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
    root, sites, modules = job.project.root, job.environment.site_packages, index.loaded()
    found = {
        name
        for each in modules
        for pattern in _IMPORTS
        for name in pattern.findall(each.source.data)
    }
    names = {name.decode() for name in found} | {each.name.partition(".")[0] for each in modules}
    entries = {name + end for name in names for end in ("", "-stubs", ".py", ".pyi")}
    # The project's own package hides an installed copy.
    own = {
        e.name for e in modules if e.is_package and e.path.suffix and e.path.is_relative_to(root)
    }
    own -= {e.name.partition(".")[0] for e in modules if not e.path.is_relative_to(root)}
    for folder in {*sites, *index.layout.search_path}:
        if folder in sites or not folder.is_relative_to(root):
            # The names in a folder of packages are watched as a whole.
            present = entries.intersection(os.listdir(folder)) if folder in sites else entries
            places = (folder / each for each in present - own)
            yield from (str(each) for each in places if each != root)
