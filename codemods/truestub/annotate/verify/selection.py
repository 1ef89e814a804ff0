"""Choose the edits to withdraw, in a few runs of the checkers for all errors together.

Each new error is charged to its likeliest suspect, and an edit whose charges cost more than it is
worth is withdrawn. Suspicion can be wrong, so each withdrawn edit is then put back on trial, apart
from the others that the same errors point to. It stays unless an error is charged to it again.
An error that outlasts its suspects is charged to twice as many each round, and then bisected.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from itertools import chain, count, islice
from typing import NamedTuple, Protocol

from truestub.annotate.verify.blame import Suspect
from truestub.annotate.verify.trials import Place
from truestub.checkers.verifiers import Complaint
from truestub.emit.edits import Edit
from truestub.project.errors import FatalError
from truestub.project.output import shown

_MOST_TRIALS = 3  # Of one edit.
_LAST_TRIAL_ROUND = 60


class Case(Protocol):
    """What the selection needs to know of the edits and the errors."""

    def new_errors(self, withdrawn: Set[Edit]) -> Mapping[Place, Complaint]: ...

    def near(self, error: Complaint) -> list[Suspect]:
        """The suspects that the code and the message point to, likeliest first."""
        ...

    def far(self, error: Complaint) -> Iterable[Suspect]:
        """All others. There are none for an error that may stay."""
        ...

    def is_too_costly(self, suspect: Suspect, errors: list[Complaint]) -> bool: ...

    def may_stay(self, error: Complaint) -> bool: ...

    def falling_with(self, edit: Edit, error: Complaint) -> Iterable[Edit]: ...


class Charge(NamedTuple):
    error: Complaint
    ground: Edit  # The edit that the error was charged to.


class Selection:
    def __init__(self, case: Case, strength: Callable[[Edit], int]) -> None:
        self._case, self._strength = case, strength
        self._charged: dict[Edit, Complaint] = {}
        self._blamed: dict[Place, list[Suspect]] = {}  # In the last round.
        self._misses: Counter[Place] = Counter()
        self._places: defaultdict[Edit, set[Place]] = defaultdict(set)  # Those that point to it.
        self._waiting: dict[Edit, None] = {}  # For a trial.
        self._trials: Counter[Edit] = Counter()
        self._pools: dict[Place, set[Edit]] = {}  # The error went when these were withdrawn.
        self._missed: set[tuple[Place, Edit]] = set()  # The error stayed without that edit.

    def run(self, show: Callable[[int, int], None]) -> dict[Edit, Charge]:
        on_trial: set[Edit] = set()
        is_settled = False
        for number in count(1):
            withdrawn = self._withdrawn()
            show(number, len(withdrawn))
            errors = self._case.new_errors(withdrawn.keys())
            busy = self._withdraw_for(errors, withdrawn.keys(), on_trial)
            is_settled |= not busy
            for place in self._pools.keys() - errors.keys():
                self._pools[place] -= on_trial
            retried = self._next_trial(busy) if is_settled and number < _LAST_TRIAL_ROUND else []
            if not busy and not retried:
                return withdrawn
            before = self._withdrawn()
            for edit in retried:
                del self._charged[edit]
            on_trial = before.keys() - self._withdrawn().keys()
        raise AssertionError

    def _withdrawn(self) -> dict[Edit, Charge]:
        found = {edit: Charge(error, edit) for edit, error in self._charged.items()}
        for edit, error in self._charged.items():
            for each in self._case.falling_with(edit, error):
                found.setdefault(each, Charge(error, edit))
        return found

    def _withdraw_for(
        self, errors: Mapping[Place, Complaint], withdrawn: Set[Edit], on_trial: Set[Edit]
    ) -> set[Place]:
        """Returns the places of the errors for which an edit was withdrawn."""
        blamed = {p: self._blame(p, error, withdrawn, on_trial) for p, error in errors.items()}
        self._blamed, charges, busy = blamed, defaultdict[Suspect, list[Place]](list), set[Place]()
        for place, suspects in blamed.items():
            for suspect in suspects:
                charges[suspect].append(place)
        for suspect, places in charges.items():
            if self._case.is_too_costly(suspect, [errors[each] for each in places]):
                busy.update(places)
                for edit in (each for each in suspect if each not in withdrawn):
                    self._charged[edit] = errors[places[0]]
                    self._places[edit].update(places)
                    is_sure = edit in on_trial and any(
                        self._is_alone(edit, each, errors[each], on_trial) for each in places
                    )
                    if not is_sure:
                        self._waiting[edit] = None
        return busy

    def _is_alone(self, edit: Edit, place: Place, error: Complaint, on_trial: Set[Edit]) -> bool:
        return on_trial & {*chain(*self._case.near(error)), *self._pools[place]} <= {edit}

    def _blame(
        self, place: Place, error: Complaint, withdrawn: Set[Edit], on_trial: Set[Edit]
    ) -> list[Suspect]:
        def applied(suspects: Iterable[Suspect]) -> Iterator[Suspect]:
            return (each for each in suspects if not withdrawn >= set(each))

        near, earlier = self._case.near(error), self._blamed.get(place)
        for edit in chain(*near):
            self._places[edit].add(place)
        if earlier is not None and len([*applied(earlier)]) == len(earlier):
            return earlier  # Its suspects are worth it.
        if earlier is None:
            self._misses[place] = 0
        else:
            self._misses[place] += 1
            self._waiting |= {e: None for e in chain(*earlier) if e in self._charged}
        pool = self._pools.get(place, set())
        self._missed.update((place, each) for each in (pool if earlier else pool - on_trial))
        suspects, number = (
            applied(chain(near, self._case.far(error))),
            2 ** self._misses[place] // 2,
        )
        if earlier is None and on_trial:  # It was not there without these.
            known = ((each,) for each in on_trial if place in self._places[each])
            narrowed = (tuple(e for e in each if e in on_trial) for each in suspects)
            ranked = list(islice(filter(None, narrowed), len(on_trial)))
            likely = {*known}
            ranked.sort(key=lambda each: (each[0] not in pool, each[:1] not in likely))
            suspects, number = iter(ranked), len(pool & on_trial)
        found = list(islice(suspects, max(1, number)))
        self._pools[place] = {*chain(*found)}
        self._missed -= {(place, each) for each in self._pools[place]}
        if not found and not self._case.may_stay(error):
            raise FatalError(
                f"{error.checker}'s errors differ between runs on the same files, as at "
                f"{shown(error.path)}:{error.line}. No file was changed."
            )
        return found

    def _next_trial(self, busy: Set[Place]) -> list[Edit]:
        """The strongest that wait: for each error one, or half of those that it may come from."""
        taken, found = Counter[Place](), list[Edit]()
        for edit in sorted(self._waiting, key=self._strength, reverse=True):
            places = [each for each in self._places[edit] if (each, edit) not in self._missed]
            room = {each: max(1, len(self._pools.get(each, ())) // 2) for each in places}
            if edit not in self._charged or self._trials[edit] >= _MOST_TRIALS:
                del self._waiting[edit]
            elif busy.isdisjoint(self._places[edit]) and all(taken[e] < room[e] for e in places):
                taken.update(places)
                found.append(edit)
                self._trials[edit] += max(room.values(), default=1) == 1
                del self._waiting[edit]
        return found
