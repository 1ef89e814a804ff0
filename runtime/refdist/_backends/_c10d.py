"""An adapter for torch's own backends, and Gloo through it."""

from __future__ import annotations

import contextlib
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as c10d
from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, Store

from .._arguments import seconds
from .._errors import DistError, DistTimeoutError, RankLostError, SetupError
from .._plans._calls import Call
from .._plans._plan import Collective, Message
from ._relay import Relay
from ._rendezvous import Rendezvous

_TIMED_OUT = re.compile(r"(?i)timed out|timeout|failed to pass")
_DISCONNECTED = re.compile(r"(?i)connection (closed|reset)|broken pipe|remote process exited")


class TorchRelay(Relay):
    _native: Any  # torch's stubs for these classes are not to be trusted.
    _rendezvous: Rendezvous | None = None  # It keeps the store alive.

    def _join(self, store: Store, rank: int, size: int, timeout: float) -> None:
        self._rendezvous = rendezvous = Rendezvous(store, rank, size, timeout)
        self._set_up(rank, range(size), timeout)
        self._open(rendezvous.store)

    @abstractmethod
    def _create(self, store: Store) -> object: ...

    def _open(self, store: Store) -> None:
        self._store = store
        with self._translated():
            self._native = self._create(store)

    def _connect(self, child: Any, members: tuple[int, ...], key: str) -> None:
        child._rendezvous = self._rendezvous
        child._open(PrefixStore(key, self._store))

    def _release(self) -> None:
        native, self._native = self._native, None
        if native is not None:
            native.shutdown()
        del self._store
        self._rendezvous = None

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            text = f"{self._name} failed on rank {self._ranks[self._rank]}: {error}"
            if _DISCONNECTED.search(str(error)):
                raise RankLostError(text) from None
            raise (DistTimeoutError if _TIMED_OUT.search(str(error)) else DistError)(text) from None

    @property
    def _messenger(self) -> Any:
        """The one of torch's backends that carries messages."""
        return self._native

    def _wait(self, work: Any, timeout: float) -> None:
        work.wait()

    def _sum(self, values: Tensor, timeout: float) -> None:
        options = c10d.AllreduceOptions()
        options.timeout = timedelta(seconds=timeout)
        with self._translated():
            self._wait(self._native.allreduce([values], options), timeout)

    def _copy_from(self, root: int, data: Tensor) -> None:
        options = c10d.BroadcastOptions()
        options.rootRank = root
        with self._translated():
            self._wait(self._native.broadcast([data], options), self._timeout)

    def _collect(self, whole: Tensor, part: Tensor) -> None:
        with self._translated():
            parts = list(whole.view(len(self._ranks), len(part)))
            self._wait(self._native.allgather([parts], [part]), self._timeout)

    def _exchange(self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]) -> None:
        with self._translated():
            self._wait(self._native.alltoall_base(received, sent, sizes, parts), self._timeout)

    def _begin(self, plan: Message, data: Tensor) -> Callable[[], int | None]:
        native, peer = self._messenger, plan.peer
        with self._translated():
            if peer is None:
                work = native.recv_anysource([data], plan.tag)
            else:
                work = (native.send if plan.is_send else native.recv)([data], peer, plan.tag)

        def wait(_kept: object = native) -> int | None:
            with self._translated():
                self._wait(work, self._timeout)
            return None if plan.is_send else work._source_rank() if peer is None else peer

        return wait


class ProcessGroupGloo(TorchRelay):
    """torch's Gloo, for CPU tensors on any number of machines."""

    _name = "gloo"

    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None:
        if not c10d.is_gloo_available():
            raise SetupError("this build of torch has no Gloo")
        self._join(store, rank, size, seconds(timeout))

    def _create(self, store: Store) -> object:
        limit = timedelta(seconds=self._timeout)
        return c10d.ProcessGroupGloo(store, self._rank, len(self._ranks), limit)

    def _perform(self, call: Call[Collective]) -> None:
        if call.plan.kind != "monitored_barrier":
            super()._perform(call)
            return
        with self._translated():
            self._native.monitored_barrier(timedelta(seconds=call.timeout or self._timeout), True)

    def _release(self) -> None:
        if self._is_blocked:  # Nothing but a timeout makes Gloo give up its other waits.
            for native in {self._native, self._messenger} - {None}:
                with contextlib.suppress(RuntimeError):
                    nothing = native.recv_anysource([torch.empty(1, device="cpu")], 2**31 - 1)
                    nothing.wait(timedelta(milliseconds=1))
        super()._release()
