"""How far down the ranking the solver listens. It goes on when no more can be learnt."""

from __future__ import annotations

import enum

from truestub.annotate.infer.memo import Memo


class Stage(enum.IntEnum):
    CERTAIN = enum.auto()
    SEEN_LEAVES = enum.auto()  # Samples, for the parameters that wait for no other.
    SEEN_PARAMETERS = enum.auto()
    WEAKER_RESULTS = enum.auto()
    SEEN_RESULTS = enum.auto()
    SPREAD = enum.auto()  # From the functions that have types to those around them.
    GUESSED = enum.auto()
    VARIABLES = enum.auto()  # Samples, for the variables that are still open.


class Stages:
    def __init__(self, memo: Memo) -> None:
        self._memo, self._reached = memo, Stage.CERTAIN

    def has_reached(self, stage: Stage) -> bool:
        """If not, what is being worked out will be looked at again once it has."""
        if stage > self._reached:
            self._memo.watch(stage)
        return stage <= self._reached

    def advance(self, stage: Stage) -> None:
        self._reached = stage
        self._memo.changed(each for each in Stage if each <= stage)
