"""Run the checkers on a scratch copy with some of the edits, and tell which errors are new."""

from __future__ import annotations

import contextlib
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.plans import FilePlan
from truestub.annotate.verify.lines import header_start, original_lines
from truestub.checkers.scratch import Scratch
from truestub.checkers.verifiers import Checker, Complaint, set_up
from truestub.emit.edits import Edit
from truestub.index.survey import Survey
from truestub.project.settings import Settings
from truestub.project.targets import Project


class Place(NamedTuple):
    checker: Checker
    path: Path
    line: int  # In the original file.
    code: str


_Errors = Mapping[Place, list[Complaint]]


class Trials:
    """The run on the unchanged project starts at once, and goes on while the edits are planned."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        project: Project,
        settings: Settings,
        survey: Survey,
        sites: Sequence[Path],
    ) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-")))
        self._scratch = Scratch(project.root, folder.resolve(), Path(project.root.anchor))
        self._scratch.copy_all(survey.texts)
        self.checkers = set_up(project, settings, sites, self._scratch)
        for checker in self.checkers:
            stack.callback(checker.stop)
            checker.start()
        self._plans: dict[Path, FilePlan] = {}
        self._before: _Errors = {}
        self._done: dict[frozenset[Edit], dict[Place, Complaint]] = {}

    def begin(self, plans: Sequence[FilePlan]) -> None:
        self._plans = {each.module.path: each for each in plans}
        self._before = self._errors({})

    def without(self, withdrawn: Set[Edit]) -> dict[Place, Complaint]:
        if (key := frozenset(withdrawn)) not in self._done:
            lines = {}
            for plan in (each for each in self._plans.values() if each.edits):
                source, splices = plan.module.source, plan.file_edits(key).splices(wraps=True)
                self._scratch.write(source.path, source.encode(source.spliced(splices)))
                lines[source.path] = original_lines(plan.module, splices)
            for checker in self.checkers:
                checker.start()
            self._done[key] = dict(_new_among(self._errors(lines), self._before))
        return self._done[key]

    def _errors(self, lines: Mapping[Path, Callable[[int], int]]) -> _Errors:
        found = defaultdict(list)
        for checker in self.checkers:
            for each in checker.finish():
                line = lines[each.path](each.line) if each.path in lines else each.line
                if plan := self._plans.get(each.path):
                    line = header_start(plan.module, line)
                found[Place(checker, each.path, line, each.code)].append(each._replace(line=line))
        return found


def _new_among(after: _Errors, before: _Errors) -> Iterator[tuple[Place, Complaint]]:
    """An old error may be worded anew, so only a place with more of one code has a new one."""
    for place, errors in after.items():
        old = Counter(each.message for each in before.get(place, ()))
        if len(errors) > old.total():
            first = next((each for each in errors if each.message not in old), errors[-1])
            yield place, first._replace(times=len(errors) - old.total())
