"""Exchange short texts through a store, by which the ranks of a new backend find each other."""

from __future__ import annotations

import os
import time

from torch._C._distributed_c10d import PrefixStore, Store

from .. import _arguments as check
from .._errors import DistTimeoutError, listed


class Rendezvous:
    """The ranks of one new backend, in a part of a store that no earlier backend has used."""

    def __init__(self, store: Store, rank: int, size: int, timeout: float) -> None:
        if not isinstance(store, Store):
            raise TypeError(f"`store` must be a torch.distributed.Store, not {store!r}")
        if check.integer(size, "size") < 1:
            raise ValueError(f"`size` must be at least 1, not {size}")
        self.rank, self.size = check.rank_in(rank, "rank", size), size
        # torchrun's store outlives a restart, before which some ranks may not have come.
        job = f"refdist/{os.environ.get('TORCHELASTIC_RESTART_COUNT', 0)}"
        self.store = PrefixStore(f"{job}/{store.add(f'{job}/uses/{rank}', 1)}", store)
        self._parent = store  # A store written in Python lives only as long as its object.
        self._timeout = timeout
        self._rounds = 0

    def exchange(self, text: str) -> list[str]:
        """Polls, because a store's own wait ignores Ctrl-C and does not say who is missing."""
        self._rounds += 1
        keys = [f"round/{self._rounds}/{rank}" for rank in range(self.size)]
        self.store.set(keys[self.rank], text)
        began = time.monotonic()
        while not self.store.check(keys):
            waited = time.monotonic() - began
            missing = (rank for rank, key in enumerate(keys) if not self.store.check([key]))
            if waited > self._timeout and (absent := list(missing)):
                raise DistTimeoutError(
                    f"{listed(absent)} of {self.size} did not start within {self._timeout:g} s"
                )
            time.sleep(min(0.02, 1e-4 + waited / 10))
        return [self.store.get(key).decode() for key in keys]
