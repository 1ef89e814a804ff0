"""The hunt for the edits behind one error: each round tries a set, and learns if it was enough."""

from __future__ import annotations

from collections.abc import Callable, Container, Generator, Iterator

from truestub.annotate.rewrite.files import Edit
from truestub.annotate.verify.blame import Suspect

_Trials = Generator[list[Suspect], bool, list[Suspect] | None]
_FRESH_STARTS = 2


class Hunt:
    """It settles for `few` suspects, among which at least one is guilty."""

    def __init__(
        self, circles: Callable[[], Iterator[list[Suspect]]], few: int, withdrawn: Container[Edit]
    ) -> None:
        self._circles, self._few, self._withdrawn = circles, few, withdrawn
        self._starts = 0
        self._trials: _Trials | None = None
        self.suspects: list[Suspect] = []  # To be withdrawn in the next round.
        self.is_hopeless = False  # The error stays without any edit.

    @property
    def is_over(self) -> bool:
        return self._trials is None

    def learn(self, is_gone: bool) -> None:
        try:
            if self._trials:
                self.suspects = self._trials.send(is_gone)
            elif not is_gone:  # It is new, or was hidden by a trial in another hunt.
                self._starts += 1
                self._trials = self._search()
                self.suspects = next(self._trials)
        except StopIteration as end:
            self._trials, self.is_hopeless, self.suspects = None, end.value is None, end.value or []

    def _search(self) -> _Trials:
        # If the error keeps coming back, only add to what is withdrawn, which is sure to end.
        is_cautious = self._starts > _FRESH_STARTS
        kept = self.suspects if is_cautious else []
        tried: dict[Suspect, None] = dict.fromkeys(kept)
        fresh: dict[Suspect, None] = {}
        every: list[Suspect] = []
        misses = 0
        for every in self._circles():
            fresh |= {s: None for s in every if s not in tried and not self._is_out(s)}
            # After a miss, cast a net that is at least as wide as all before it together.
            if len(fresh) <= (max(len(tried), self._few - 1) if misses else 0):
                continue
            trial = [*fresh, *(tried if misses > 1 else kept)]
            if (yield trial):
                return trial if is_cautious else (yield from self._narrowed(trial))
            tried, fresh, misses = tried | fresh, {}, misses + 1
        trial = [*dict.fromkeys((*fresh, *tried, *every))]
        if not (yield trial):
            return None
        return trial if is_cautious else (yield from self._narrowed(trial))

    def _is_out(self, suspect: Suspect) -> bool:
        return all(each in self._withdrawn for each in suspect)

    def _narrowed(self, suspects: list[Suspect]) -> Generator[list[Suspect], bool, list[Suspect]]:
        """Bisect for the shortest start of the list that is enough. Its end is needed."""
        needed: list[Suspect] = []
        while True:
            low, high = 0, len(suspects)
            while high - low > self._few:
                middle = (low + high) // 2
                is_enough = yield [*needed, *suspects[:middle]]
                low, high = (low, middle) if is_enough else (middle, high)
            needed += suspects[low:high]
            suspects = suspects[:low]
            if not suspects or (yield needed[:]):
                return needed
