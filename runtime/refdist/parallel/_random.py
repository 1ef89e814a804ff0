"""Named streams of random numbers, and a snapshot of all the random state beside torch's own."""

from __future__ import annotations

import contextlib
import random
import sys
from collections.abc import Iterator
from typing import final

import torch
from torch import Tensor

from .._api._world import AnyGroup
from .._arguments import integer
from .._plans._plan import digest
from ._shards import Shards

_MODEL_PARALLEL = "model_parallel"


@final
class RNGStatesTracker:
    """Inside `rng_state(name)`, torch draws from that stream, and its usual one stands still."""

    def __init__(self) -> None:
        self._seeds: dict[str, int] = {}
        self._states: dict[tuple[str, torch.device], Tensor] = {}
        self._active: str | None = None

    def add(self, name: str, seed: int) -> None:
        if name in self._seeds:
            raise ValueError(f"`name` is {name!r}, and that stream exists already")
        self._seeds[name] = integer(seed, "seed") % 2**64

    def reset(self) -> None:
        """Forget all streams."""
        self._seeds, self._states = {}, {}

    @contextlib.contextmanager
    def rng_state(self, name: str = _MODEL_PARALLEL) -> Iterator[None]:
        if name not in self._seeds:
            advice = "model_parallel_random_seed" if name == _MODEL_PARALLEL else "add"
            raise ValueError(
                f"`name` is {name!r}, and there is no such stream; call {advice} first"
            )
        outer, usual = self._active, {each: each.get_state() for each in _generators()}
        if outer is not None:
            self._keep(outer)
        self._resume(name)
        try:
            yield
        finally:
            self._keep(name)
            if outer is None:
                for generator, state in usual.items():
                    generator.set_state(state)
            else:
                self._resume(outer)
            self._active = outer

    def _keep(self, name: str) -> None:
        self._states |= {(name, each.device): each.get_state() for each in _generators()}

    def _resume(self, name: str) -> None:
        self._active = name
        for each in _generators():
            state = self._states.get((name, each.device))
            each.manual_seed(self._seeds[name]) if state is None else each.set_state(state)

    def state_dict(self) -> dict[str, object]:
        """For a checkpoint."""
        return {"seeds": dict(self._seeds), "states": dict(self._states), "active": self._active}

    def load_state_dict(self, state: dict[str, object]) -> None:
        seeds, states, active = (
            state.get(key) if isinstance(state, dict) else None
            for key in ("seeds", "states", "active")
        )
        if not isinstance(seeds, dict) or not isinstance(states, dict):
            raise ValueError("`state` must come from the tracker's state_dict()")
        self._seeds, self._states = dict(seeds), dict(states)
        self._active = active if isinstance(active, str) else None


def _generators() -> list[torch.Generator]:
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        return [torch.default_generator, torch.cuda.default_generators[torch.cuda.current_device()]]
    return [torch.default_generator]


_tracker = RNGStatesTracker()


def get_rng_state_tracker() -> RNGStatesTracker:
    """The tracker whose streams `recompute` replays."""
    return _tracker


def model_parallel_random_seed(seed: int, *, group: AnyGroup | None = None) -> None:
    """Seed torch with `seed`, and start a "model_parallel" stream that differs on each rank."""
    seed, rank = integer(seed, "seed"), Shards.over(group).rank
    torch.manual_seed(seed)
    _tracker.reset()
    _tracker.add(_MODEL_PARALLEL, digest(_MODEL_PARALLEL, seed, rank))


class Snapshot:
    """Python's, NumPy's and the tracker's state."""

    def __init__(self) -> None:
        numpy = sys.modules.get("numpy")
        self._python, self._tracker = random.getstate(), _tracker.state_dict()
        self._numpy = numpy.random.get_state() if numpy else None

    def _restore(self) -> None:
        random.setstate(self._python)
        _tracker.load_state_dict(self._tracker)
        if self._numpy is not None:
            sys.modules["numpy"].random.set_state(self._numpy)

    @contextlib.contextmanager
    def replayed(self) -> Iterator[None]:
        outer = Snapshot()
        self._restore()
        try:
            yield
        finally:
            outer._restore()
