"""Withdraw from the plans the edits that are not worth the errors that they bring."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from functools import cache
from pathlib import Path

from truestub.annotate.analysis import Analysis
from truestub.annotate.confidence import HIGH, LOW, MEDIUM, rate
from truestub.annotate.plans import FilePlan
from truestub.annotate.solver.results import own_evaluator
from truestub.annotate.verify.blame import Blame, Suspect, refutes
from truestub.annotate.verify.checking import Checking
from truestub.annotate.verify.derived import derived_edits
from truestub.annotate.verify.selection import Charge, Selection
from truestub.annotate.verify.trials import Place, Trials
from truestub.checkers.verifiers import NEEDS_VARIABLE, Complaint
from truestub.emit.edits import Edit
from truestub.model.codes import Reason
from truestub.project.errors import InputError
from truestub.project.output import shown
from truestub.project.progress import Progress

# How many ignore comments an edit is worth. An error that says the edit is false counts for more.
_WORTH = {HIGH: 2, MEDIUM: 1, LOW: 0}
_REFUTATION = 2
_TAKES_ANYTHING = 'supertype defines the argument type as "object"'  # As for `==` and `in`.


class Withdrawal:
    """`ignorable` are the files in which an error may stay, to get an ignore comment."""

    def __init__(
        self,
        analysis: Analysis,
        checking: Checking,
        texts: Mapping[Path, bytes],
        ignorable: Set[Path],
    ) -> None:
        self._plans = [each for each in analysis.plans.values() if _can_be_written(each)]
        self._trials = Trials(checking, self._plans, texts)
        self._ignorable, self._derived = ignorable, derived_edits(self._plans)
        evidence = {edit: plan.evidence[edit] for plan in self._plans for edit in plan.edits}
        confidences = rate(evidence.values())
        self._worth = {edit: _WORTH[confidences[each.site]] for edit, each in evidence.items()}
        self._blame = blame = Blame([*evidence], own_evaluator(analysis.facts), bool(ignorable))
        self._near = cache(lambda e: blame.near(e, checking.reads_bare_functions(e.checker)))
        self._tied: defaultdict[object, list[Edit]] = defaultdict(list)
        for edit in evidence:
            for group in filter(None, (edit.group, edit.rests_on)):
                self._tied[group].append(edit)

    def run(self, progress: Progress, line_of: Callable[[Path, int], int]) -> bool:
        """True if any edit was withdrawn. `line_of` gives the line to name in a reason."""

        def show(number: int, withdrawn: int) -> None:
            progress.show(f"Verifying, round {number}: {withdrawn} edits withdrawn")

        def strength(edit: Edit) -> int:
            return 2 * self._worth[edit] + bool(edit.parameter)

        charges = Selection(self, strength).run(show)
        for plan in self._plans:
            for edit in [each for each in plan.edits if each in charges]:
                plan.withdraw(edit, _reason(edit, charges[edit], line_of))
        return bool(charges)

    def errors_left(self) -> list[Complaint]:
        return [error for errors in self._trials.errors(set()).values() for error in errors]

    def new_errors(self, withdrawn: Set[Edit]) -> Mapping[Place, Complaint]:
        found = self._trials.new_errors(withdrawn)
        is_free = {p: e.code == NEEDS_VARIABLE and self.may_stay(e) for p, e in found.items()}
        return {place: error for place, error in found.items() if not is_free[place]}

    def near(self, error: Complaint) -> list[Suspect]:
        return self._near(error)

    def far(self, error: Complaint) -> Iterable[Suspect]:
        return () if self.may_stay(error) else self._blame.far(error)

    def may_stay(self, error: Complaint) -> bool:
        return error.path in self._ignorable

    def is_too_costly(self, suspect: Suspect, errors: list[Complaint]) -> bool:
        if not all(map(self.may_stay, errors)):
            return True
        if suspect[0].parameter and any(_TAKES_ANYTHING in each.message for each in errors):
            return True
        costs: dict[tuple[Path, int], int] = {}
        for error in errors:
            cost = _REFUTATION if refutes(error, suspect[0]) else 1
            costs[error.path, error.line] = max(cost, costs.get((error.path, error.line), 0))
        return sum(costs.values()) > self._worth[suspect[0]]

    def falling_with(self, edit: Edit, error: Complaint) -> Iterator[Edit]:
        pending = [edit]
        if edit.parameter and self._blame.doubts(error, edit):
            for each in pending:
                pending += (other for other in self._derived[each] if other not in pending)
        for each in pending:
            pending += (other for other in self._tied.get(each.group, ()) if other not in pending)
            yield each


def _can_be_written(plan: FilePlan) -> bool:
    try:
        plan.file_edits().render()
    except (InputError, RecursionError):
        return False  # The write will report it.
    return True


def _reason(edit: Edit, charge: Charge, line_of: Callable[[Path, int], int]) -> Reason:
    error, ground = charge
    message = ". ".join(filter(None, (error.message, error.hint)))
    said = f"{shown(error.path)}:{line_of(error.path, error.line)}: {message} [{error.code}]"
    text = f"`{edit.spelling.text}`"
    if error.code == NEEDS_VARIABLE:
        return Reason("needs-variable", f"{text} only needs a variable annotated first: {said}")
    if ground is edit or (edit.group and edit.group == ground.group):
        return Reason("checker-error", f"with {text}, {error.checker} says {said}")
    source = f"{ground.function.qualname}({ground.parameter or ''})"
    message = f"{text} followed from `{source}`, and with that {error.checker} says {said}"
    return Reason("no-evidence" if edit.parameter else "unknown-value", message)
