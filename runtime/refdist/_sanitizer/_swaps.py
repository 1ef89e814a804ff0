"""Find collectives of one shape that a rank makes in another order than the group's first rank.

Two ranks that give one call different labels prove nothing. It is a swap if what the first rank did
at one call, the other does at a second, and so on in a circle.
"""

from __future__ import annotations

from collections import defaultdict, deque
from typing import NamedTuple

from .._diagnosis._sites import Site
from ._hazards import flag
from ._labels import Label, unpacked
from ._ledger import Entry

_WINDOW = 32
_ADVICE = (
    "Their values are mixed up. Make the calls in one order on all ranks, and go through a set or "
    "a dict with `sorted(...)`."
)


class _Side(NamedTuple):
    line: str
    label: Label
    own: frozenset[int]  # The features that the other side lacks.


class _Pair(NamedTuple):
    first: _Side
    other: _Side

    def leads_to(self, later: _Pair) -> bool:
        """Whether the other rank does there what the first does here."""
        mine, theirs = self.first.label, later.other.label
        shared = self.first.own & later.other.own
        # Ranks may take turns, by a branch or by giving zeros while it is another's turn.
        are_fillers = mine.is_zero and theirs.is_zero and shared.isdisjoint(mine.chosen)
        are_branches = any(-each in later.first.label.branches for each in mine.branches)
        return bool(shared) and not are_fillers and not are_branches


class Swaps:
    """For one group."""

    def __init__(self) -> None:
        self._odd: defaultdict[tuple[int, int], deque[_Pair]] = defaultdict(
            lambda: deque(maxlen=_WINDOW)
        )

    def check(self, signature: int, site: Site, entries: list[Entry | None]) -> None:
        first, *others = entries
        circles = []
        for rank, other in enumerate(others):
            if first and other and first.label and other.label and first.label != other.label:
                pair = _Pair(_side(first, other), _side(other, first))
                if pair.first.own and pair.other.own:
                    (odd := self._odd[rank, signature]).append(pair)
                    if circle := _circle(odd):
                        circles.append(circle)
                        odd.clear()
        for circle in circles[:1]:
            sides = [*(each.first for each in circle), *(each.other for each in circle)]
            lines = map(_described, sides)
            headline = "the ranks make collectives of the same shape in different orders"
            flag("swapped-collectives", site, headline, lines, _ADVICE)


def _side(entry: Entry, other: Entry) -> _Side:
    own, theirs = unpacked(entry.label), unpacked(other.label)
    return _Side(entry.line, own, frozenset(own.features).difference(theirs.features))


def _described(side: _Side) -> str:
    telling = [text for number, text in side.label.shown if number in side.own]
    return f"{side.line}, for {telling[0]}" if telling else side.line


def _circle(pairs: deque[_Pair]) -> list[_Pair]:
    """The shortest one through the latest pair, in the order of the calls."""
    last = len(pairs) - 1
    paths, seen = [[last]], {last}
    for path in paths:
        for place in range(last, -1, -1):
            if place != path[-1] and pairs[path[-1]].leads_to(pairs[place]):
                if place == last:
                    return [pairs[each] for each in sorted(path)]
                if place not in seen:
                    seen.add(place)
                    paths.append([*path, place])
    return []
