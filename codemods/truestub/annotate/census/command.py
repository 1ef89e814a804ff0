"""Count the typed and the open sites of each module. No file is changed, and no checker runs."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.analysis import read_project
from truestub.annotate.census.leverage import Lever, levers
from truestub.annotate.coverage import of_marks, of_signatures, of_variables
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.jobs import Job
from truestub.annotate.solver.results import own_evaluator
from truestub.annotate.variables.candidates import (
    Candidate,
    candidates,
    is_empty,
    is_filled_at_once,
)
from truestub.index.lazy import check_bodies
from truestub.index.scopes import Function, Module
from truestub.index.syntax import is_constant
from truestub.model.coverage import Coverage, total
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress


class Row(NamedTuple):
    module: str
    path: Path
    coverage: Coverage


@dataclass
class Census:
    rows: list[Row] = field(default_factory=list)
    levers: list[Lever] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    @property
    def total(self) -> Coverage:
        return total(each.coverage for each in self.rows)

    def is_under(self, percent: float) -> bool:
        typed, functions = self.total.shares()["functions"]
        return 100 * typed < percent * functions if self.rows else percent > 0

    def add(self, job: Job, progress: Progress) -> None:
        if not job.styles:
            return
        facts, bare = Facts.of(read_project(job)), dict[Module, list[Candidate]]()
        for path in progress.over("Reading", list(job.styles)):
            try:
                if isinstance(module := facts.hierarchy.index.load_file(path), InputError):
                    raise module
                check_bodies(module.source, module.node)
                asking = [each for each in candidates(facts, module) if _needs_annotation(each)]
                parts = of_signatures(module), of_variables(module), of_marks(module.source)
            except (InputError, RecursionError) as error:
                self.failures.append(
                    (error if isinstance(error, InputError) else too_deep(path)).failure
                )
                continue
            bare[module] = asking
            coverage = total((*parts, Coverage(variables=len(asking))))
            self.rows.append(Row(module.name, path, coverage))
        self.levers += levers(own_evaluator(facts), bare, progress)


def _needs_annotation(candidate: Candidate) -> bool:
    """Its first value tells a checker too little."""
    write, slot = candidate.write, candidate.slot
    is_local = isinstance(slot.home, Function)
    if is_empty(write.value):
        return not (is_local and is_filled_at_once(write, slot.name))
    return is_constant(write.value, None)
