"""Withdraw edits until no error is new.

All new errors are traced at once, each through its own suspects, so a few rounds are enough.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.plans import FilePlan
from truestub.annotate.verify.bisection import Bisection
from truestub.annotate.verify.blame import Blame
from truestub.annotate.verify.derived import derived_edits
from truestub.annotate.verify.trials import Place, Trials
from truestub.checkers.verifiers import Complaint
from truestub.emit.edits import Edit
from truestub.model.codes import Reason
from truestub.project.errors import FatalError, InputError
from truestub.project.output import shown
from truestub.project.progress import Progress


class _Charge(NamedTuple):
    checker: str
    error: Complaint
    ground: Edit | None = None  # The edit that this one was inferred from.


def withdraw_from(
    plans: Sequence[FilePlan], trials: Trials, evaluator: Evaluator, progress: Progress
) -> None:
    """`evaluator` sees the unchanged project."""
    progress.show("Checking the project as it is")
    plans = [each for each in plans if not each.edits or _can_be_written(each)]
    trials.begin(plans)
    if any(plan.edits for plan in plans):
        charges = _Search(plans, trials, evaluator).run(progress)
        for plan in plans:
            for edit in [each for each in plan.edits if each in charges]:
                plan.withdraw(edit, _reason(edit, charges[edit]))


class _Search:
    def __init__(self, plans: Sequence[FilePlan], trials: Trials, evaluator: Evaluator) -> None:
        edits = [edit for plan in plans for edit in plan.edits]
        self._trials, self._blame = trials, Blame(edits, evaluator)
        self._derived = derived_edits(plans)
        self._confirmed: set[Edit] = set()
        self._bisections: dict[Place, tuple[Complaint, Bisection]] = {}
        self._charges: defaultdict[Edit, list[_Charge]] = defaultdict(list)
        self._tied: defaultdict[object, list[Edit]] = defaultdict(list)
        for edit in edits:
            for group in filter(None, (edit.group, edit.rests_on)):
                self._tied[group].append(edit)

    def run(self, progress: Progress) -> dict[Edit, list[_Charge]]:
        for number in itertools.count(1):
            progress.show(f"Verifying, round {number}: {len(self._charges)} edits withdrawn")
            checked = set(self._charges)
            new = self._trials.without(checked)
            for place in (each for each in new if each not in self._bisections):
                reads_bare = place.checker.reads_bare_functions()
                circles = partial(self._blame.suspects, new[place], reads_bare)
                self._bisections[place] = (
                    new[place],
                    Bisection(circles, new[place].times, self._charges, self._confirmed),
                )
            for place, (_, bisection) in self._bisections.items():
                if place not in new and len(bisection.suspects) == 1:
                    self._confirmed.update(bisection.suspects[0])
            for place, (error, bisection) in self._bisections.items():
                bisection.learn(place not in new)
                if not bisection.suspects:
                    raise FatalError(
                        f"{place.checker.name}'s errors differ between runs on the same files, as "
                        f"at {shown(error.path)}:{error.line}. No file was changed."
                    )
            self._charges.clear()
            for edit, charge in self._all_charges():
                self._charges[edit].append(charge)
            is_settled = all(bisection.is_over for _, bisection in self._bisections.values())
            if is_settled and not new and self._charges.keys() == checked:
                break
        return dict(self._charges)

    def _all_charges(self) -> Iterator[tuple[Edit, _Charge]]:
        for place, (error, bisection) in self._bisections.items():
            charge = _Charge(place.checker.name, error)
            found = {edit: charge for suspect in bisection.suspects for edit in suspect}
            # An edit that only has a function checked is true, and so is what follows from it.
            is_false = error.code != "var-annotated" and not error.code.startswith("no-untyped")
            doubted = [
                s[0] for s in bisection.suspects if is_false and len(s) == 1 and s[0].parameter
            ]
            for ground in doubted:
                for edit in (each for each in self._derived[ground] if each not in found):
                    found[edit] = charge._replace(ground=ground)
                    doubted.append(edit)
            pending = list(found)
            for edit in pending:
                tied = [each for each in self._tied.get(edit.group, ()) if each not in found]
                found |= dict.fromkeys(tied, found[edit])
                pending += tied
            yield from found.items()


def _can_be_written(plan: FilePlan) -> bool:
    try:
        plan.file_edits().render()
    except (InputError, RecursionError):
        return False  # The write will report it.
    return True


def _reason(edit: Edit, charges: list[_Charge]) -> Reason:
    others = [each for each in charges if each.error.code != "var-annotated"]
    checker, error, ground = min(others or charges, key=lambda each: bool(each.ground))
    message = ". ".join(filter(None, (error.message, error.hint)))
    said = f"{shown(error.path)}:{error.line}: {message} [{error.code}]"
    text = f"`{edit.spelling.text}`"
    if not others:
        return Reason("needs-variable", f"{text} only needs a variable annotated first: {said}")
    if ground:
        source = f"{ground.function.qualname}({ground.parameter or ''})"
        return Reason(
            "checker-error", f"{text} follows from `{source}`, and with that {checker} says {said}"
        )
    return Reason("checker-error", f"with {text}, {checker} says {said}")
