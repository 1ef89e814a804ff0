"""The search for the edits behind one error. Each round tries a set and learns if it was enough."""

from __future__ import annotations

from collections.abc import Callable, Container, Generator, Iterator

from truestub.annotate.verify.blame import Suspect
from truestub.emit.edits import Edit

_FEW = 5
_FRESH_STARTS = 2
_MOST_NARROWINGS = 12  # Enough for one cause among 2,000 suspects, or for three among a few.


class Bisection:
    """`withdrawn` and `confirmed` are the edits that all searches now try, and have found."""

    def __init__(
        self,
        circles: Callable[[], Iterator[list[Suspect]]],
        errors: int,
        withdrawn: Container[Edit],
        confirmed: Container[Edit],
    ) -> None:
        self._circles, self._withdrawn, self._confirmed = circles, withdrawn, confirmed
        self._errors, self._starts = errors, 0
        self._trials: Generator[list[Suspect], bool, list[Suspect]] | None = None
        self.suspects: list[Suspect] = []  # For the next round. Empty if no edit is to blame.

    @property
    def is_over(self) -> bool:
        return self._trials is None

    def learn(self, is_gone: bool) -> None:
        try:
            if self._trials:
                self.suspects = self._trials.send(is_gone)
            elif not is_gone:  # It is new, or was hidden by a trial in another bisection.
                self._starts += 1
                self._trials = self._search()
                self.suspects = next(self._trials)
        except StopIteration as end:
            self._trials, self.suspects = None, end.value

    def _search(self) -> Generator[list[Suspect], bool, list[Suspect]]:
        # If the error keeps coming back, only add to what is withdrawn, which is sure to end.
        is_cautious = self._starts > _FRESH_STARTS
        for trial in self._nets(self.suspects if is_cautious else []):
            if (yield trial):
                return trial if is_cautious else (yield from self._narrowed(trial))
        return []

    def _nets(self, kept: list[Suspect]) -> Iterator[list[Suspect]]:
        """Each is wider than all before it together, and has the untried suspects in front."""
        tried, fresh, misses = dict.fromkeys(kept), dict[Suspect, None](), 0
        circle: list[Suspect] = []
        for circle in self._circles():
            untried = (each for each in circle if each not in tried)
            fresh |= {s: None for s in untried if any(edit not in self._withdrawn for edit in s)}
            if not tried and 1 < len(fresh) <= _FEW and self._errors == 1:
                yield [next(iter(fresh))]  # Mostly right, and then there is nothing to narrow.
                tried = {next(iter(fresh)): None}
                fresh = {**dict.fromkeys([*fresh][1:]), **tried}
            if len(fresh) > (len(tried) if misses > 1 else 0):
                yield [*fresh, *(tried if misses > 1 else kept)]
                tried, fresh, misses = tried | fresh, {}, misses + 1
        yield [*dict.fromkeys((*fresh, *tried, *circle))]

    def _narrowed(self, suspects: list[Suspect]) -> Generator[list[Suspect], bool, list[Suspect]]:
        """Bisect for the shortest start of the list that is enough. Its last suspect is needed."""
        if len(suspects) <= self._errors:  # As in `[f(), g()]`, each has an error of its own.
            return suspects
        # What goes in any case would make whatever stands before it look guilty.
        suspects = sorted(suspects, key=lambda each: each[0] not in self._confirmed)
        needed: list[Suspect] = []
        low, high = 0, len(suspects)  # With `needed`, the first `high` suspects are enough.
        for _ in range(_MOST_NARROWINGS):
            if high - low == 1:
                needed.append(suspects[low])
                low, high = 0, low
                if not high or (yield needed[:]):
                    return needed
            else:
                middle = (low + high) // 2
                is_enough = yield [*needed, *suspects[:middle]]
                low, high = (low, middle) if is_enough else (middle, high)
        return [*needed, *suspects[:high]]
