"""Run the checkers before and after, and withdraw edits until no error is new.

All new errors are followed at once, each through its own suspects, so a few rounds are enough.
"""

from __future__ import annotations

import bisect
import contextlib
import itertools
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from truestub.annotate.outcomes import Reason
from truestub.annotate.plans import FilePlan
from truestub.annotate.rewrite.files import Edit
from truestub.annotate.targets import Project
from truestub.annotate.verify.blame import Blame
from truestub.annotate.verify.checkers import BY_NAME, Checker, Complaint
from truestub.annotate.verify.scratch import Scratch
from truestub.config import Settings
from truestub.editing.header import find_header
from truestub.environment import find_interpreter
from truestub.errors import FatalError, InputError
from truestub.index.scopes import Function, Module
from truestub.index.survey import Survey
from truestub.output import shown
from truestub.progress import Progress
from truestub.source import Splice

_FEW = 8  # More suspects than this are worth another round, to clear half of them.
_NEWLINE = re.compile(rb"\r\n|\r|\n")
Place = tuple[Checker, Path, int, str]  # With a line of the original file, and the error's code.


@dataclass
class _Case:
    """The hunt for the edits behind one error."""

    error: Complaint
    checker: Checker
    circles: Iterator[list[Edit]]
    blamed: list[Edit] = field(default_factory=list)
    tried: list[Edit] = field(default_factory=list)
    fallbacks: list[list[Edit]] = field(default_factory=list)  # If a half is not enough.
    misses: int = 0
    may_halve: bool = True

    def widen(self, withdrawn: set[Edit]) -> None:
        """The error is there. At first, suspects that did not help are cleared."""
        if self.fallbacks:
            self.blamed = self.fallbacks.pop()
            self.may_halve &= bool(self.fallbacks)
            return
        known = {*withdrawn, *self.tried}
        fresh = ([*dict.fromkeys(e for e in circle if e not in known)] for circle in self.circles)
        suspects = next(filter(None, fresh), [])
        self.tried += suspects
        self.misses += 1
        self.blamed = suspects if suspects and self.misses <= 3 else list(self.tried)

    def halve(self) -> bool:
        """The error is gone."""
        self.fallbacks = []
        if not self.may_halve or len(self.blamed) <= _FEW:
            return False
        whole, middle = self.blamed, len(self.blamed) // 2
        self.blamed, self.fallbacks = whole[:middle], [whole, whole[middle:]]
        return True


class Verifier(contextlib.ExitStack):
    """The run on the unchanged project starts at once, and goes on while the edits are planned."""

    def __init__(
        self, project: Project, settings: Settings, survey: Survey, progress: Progress
    ) -> None:
        super().__init__()
        self._project, self._settings, self._progress = project, settings, progress
        self._sources = list(survey.texts)

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            project = self._project
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-")))
            self._scratch = Scratch(
                project.root, folder.resolve() / (project.root.name or "root"), self._sources
            )
            python = find_interpreter(self._settings.python, project.start, project.root)
            kinds = (BY_NAME[name] for name in dict.fromkeys(self._settings.verify))
            self._checkers = [
                kind(python, project.start, project.given, self._scratch) for kind in kinds
            ]
            for checker in self._checkers:
                stack.callback(checker.stop)
                checker.start()
            self.push(stack.pop_all())
        return self

    def withdraw_from(self, plans: Sequence[FilePlan]) -> None:
        self._progress.show("Checking the project as it is")
        plans = [each for each in plans if each.edits and _can_be_written(each)] + [
            each for each in plans if not each.edits
        ]
        self._modules = {each.module.path: each.module for each in plans}
        before = self._complaints({})
        edits = [edit for plan in plans for edit in plan.edits]
        blame, cases = Blame(edits, self._modules), dict[Place, _Case]()
        withdrawn: dict[Edit, _Case] = {}
        for number in itertools.count(1) if edits else ():
            self._progress.show(f"Verifying, round {number}: {len(withdrawn)} edits withdrawn")
            new = dict(_new_among(self._check(plans, withdrawn), before))
            for place, error in new.items():
                circles = blame.suspects(error, place[0].reads_bare_functions)
                cases.setdefault(place, _Case(error, place[0], circles)).widen(set(withdrawn))
            halved = [each for place, each in cases.items() if place not in new and each.halve()]
            if not new and not halved:
                break
            earlier, withdrawn = withdrawn, _with_groups(edits, cases)
            if new and len(earlier) == len(withdrawn) == len(edits):
                error = next(iter(new.values()))
                raise FatalError(
                    f"the checker's errors differ between runs on the same files, as at "
                    f"{shown(error.path)}:{error.line}. No file was changed."
                )
        for plan in plans:
            for edit in [each for each in plan.edits if each in withdrawn]:
                plan.withdraw(
                    edit,
                    _reason(
                        edit, [c for c in cases.values() if edit in c.blamed] or [withdrawn[edit]]
                    ),
                )

    def _check(
        self, plans: Sequence[FilePlan], withdrawn: dict[Edit, _Case]
    ) -> dict[Place, list[Complaint]]:
        lines = {}
        for plan in (each for each in plans if each.edits):
            source, splices = plan.module.source, plan.file_edits(withdrawn).splices(wraps=True)
            self._scratch.write(source.path, source.encode(source.spliced(splices)))
            lines[source.path] = _original_lines(plan.module, splices)
        for checker in self._checkers:
            checker.start()
        return self._complaints(lines)

    def _complaints(self, lines: dict[Path, Callable[[int], int]]) -> dict[Place, list[Complaint]]:
        found: dict[Place, list[Complaint]] = defaultdict(list)
        for checker in self._checkers:
            for each in checker.finish():
                line = lines[each.path](each.line) if each.path in lines else each.line
                line = (
                    _header_start(self._modules[each.path], line)
                    if each.path in self._modules
                    else line
                )
                found[checker, each.path, line, each.code].append(each._replace(line=line))
        return found


def _can_be_written(plan: FilePlan) -> bool:
    try:
        plan.file_edits().render()
    except (InputError, RecursionError):
        return False  # The write will report it.
    return True


def _new_among(
    after: dict[Place, list[Complaint]], before: dict[Place, list[Complaint]]
) -> Iterator[tuple[Place, Complaint]]:
    """An old error may be worded anew, so only a place with more of one code has a new one."""
    for place, errors in after.items():
        old = Counter(each.message for each in before.get(place, ()))
        if len(errors) > old.total():
            yield place, next((each for each in errors if each.message not in old), errors[-1])


def _with_groups(edits: Sequence[Edit], cases: dict[Place, _Case]) -> dict[Edit, _Case]:
    blamed = {edit: case for case in cases.values() for edit in case.blamed}
    groups = {edit.group: case for edit, case in blamed.items() if edit.group}
    tied = ((each, group) for each in edits for group in (each.group, each.rests_on))
    return {each: groups[group] for each, group in tied if group in groups} | blamed


def _reason(edit: Edit, cases: list[_Case]) -> Reason:
    other = next((each for each in cases if each.error.code != "var-annotated"), None)
    case = other or cases[0]
    said = f"{shown(case.error.path)}:{case.error.line}: {case.error.message} [{case.error.code}]"
    if other:
        return Reason(
            "checker-error", f"with `{edit.spelling.text}`, {case.checker.name} says {said}"
        )
    return Reason(
        "needs-variable", f"`{edit.spelling.text}` only needs a variable annotated first: {said}"
    )


def _original_lines(module: Module, splices: Sequence[Splice]) -> Callable[[int], int]:
    """From a line of the changed file. A new line counts as the one at which it was put in."""
    source, shift = module.source, 0
    marks = [
        (0, 0, 0)
    ]  # From this new line on: the old line of the splice, and the shift after it.
    for start, end, text in sorted(splices, key=lambda each: each[:2]):
        added, removed = (
            len(_NEWLINE.findall(each)) for each in (text.encode(), source.data[start:end])
        )
        if added != removed:
            line = source.line_at(start)
            is_whole_lines = start == source.line_start(line) and not added
            marks.append(
                (
                    line + shift + (not is_whole_lines),
                    line + removed * is_whole_lines,
                    shift + added - removed,
                )
            )
            shift += added - removed

    def original(line: int) -> int:
        _, least, shift = marks[bisect.bisect_right(marks, line, key=lambda mark: mark[0]) - 1]
        return max(least, line - shift)

    return original


def _header_start(module: Module, line: int) -> int:
    """Wrapping moves errors about within a header."""
    scope, source = module.scope_at(line), module.source
    if isinstance(scope, Function) and line <= source.line_at(
        find_header(source, scope.node).colon
    ):
        return scope.node.lineno
    return line
