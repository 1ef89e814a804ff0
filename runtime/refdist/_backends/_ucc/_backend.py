"""UCC, through libucc itself."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Self

from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, Store

from ..._arguments import seconds
from ..._diagnosis._health import DESTROYED
from ..._errors import DistError
from ..._plans._plan import Message
from .._relay import Relay
from .._rendezvous import Rendezvous
from . import _team as team
from ._library import CollArgs, LibraryError, ReceiveInfo, load
from ._tags import Tags, sender_of

# Neither library can take a call back, and its memory must outlive their threads and peers.
_abandoned: list[object] = []


class ProcessGroupUCC(Relay):
    """UCC over UCX, for CPU tensors on any number of machines."""

    _name = "ucc"
    _parent: Rendezvous

    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None:
        load()
        rendezvous = Rendezvous(store, rank, size, seconds(timeout))
        self._set_up(rank, range(size), seconds(timeout))
        self._open(rendezvous)

    def _open(self, rendezvous: Rendezvous) -> None:
        def exchange(own: bytes) -> list[bytes]:
            return [bytes.fromhex(each) for each in rendezvous.exchange(own.hex())]

        self._rendezvous, self._lock = rendezvous, threading.Lock()
        self._under_way = 0
        with self._library():
            # This comes first, so that a missing rank is not waited for inside UCC.
            self._tags = Tags(self._rank, exchange)
            self._team = team.Team(self._rank, len(self._ranks), exchange)
        self._await(self._team.is_connected, self._timeout)

    def _connect(self, child: Self, members: tuple[int, ...], key: str) -> None:
        store = PrefixStore(key, self._rendezvous.store)
        child._parent = self._rendezvous  # It keeps the store alive.
        child._open(Rendezvous(store, child._rank, len(members), child._timeout))

    def _release(self) -> None:
        with self._lock:
            if self._health.failure is DESTROYED and not self._under_way:
                self._team.close()
                self._tags.close()
            else:
                _abandoned.append(self._team)

    @contextlib.contextmanager
    def _library(self) -> Iterator[None]:
        with self._lock:
            self._health.check()
            try:
                yield
            except LibraryError as error:
                raise DistError(f"ucc failed on rank {self._ranks[self._rank]}: {error}") from None

    def _await(self, has_ended: Callable[[], bool], timeout: float, *memory: object) -> None:
        def test() -> bool:
            with self._library():
                is_done = has_ended()
                self._under_way -= is_done and bool(memory)
                return is_done

        try:
            self._poll(test, timeout)
        except BaseException:
            _abandoned.append(memory)
            raise

    def _collective(self, arguments: CollArgs, timeout: float, *tensors: Tensor) -> None:
        with self._library():
            request = self._team.post(arguments)
            self._under_way += 1
        self._await(lambda: self._team.has_ended(request), timeout, arguments, tensors)

    def _sum(self, values: Tensor, timeout: float) -> None:
        if values.numel():
            both = team.even(values)
            arguments = CollArgs(0, team.ALLREDUCE, both, both, flags=team.IN_PLACE)
            self._collective(arguments, timeout, values)

    def _copy_from(self, root: int, data: Tensor) -> None:
        if len(data):
            arguments = CollArgs(0, team.BCAST, team.even(data), root=root)
            self._collective(arguments, self._timeout, data)

    def _collect(self, whole: Tensor, part: Tensor) -> None:
        if len(part):
            arguments = CollArgs(0, team.ALLGATHER, team.even(part), team.even(whole))
            self._collective(arguments, self._timeout, whole, part)

    def _exchange(self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]) -> None:
        buffers = team.uneven(sent, parts), team.uneven(received, sizes)
        flags = team.COUNT_64BIT | team.DISPLACEMENTS_64BIT
        arguments = CollArgs(0, team.ALLTOALLV, *buffers, flags=flags)
        self._collective(arguments, self._timeout, received, sent)

    def _begin(self, plan: Message, data: Tensor) -> Callable[[], int | None]:
        info = None if plan.is_send else ReceiveInfo()
        with self._library():
            if plan.is_send and plan.peer is not None:
                request = self._tags.send(data, plan.peer, plan.tag)
            else:
                request = self._tags.receive(data, plan.peer, plan.tag)
            self._under_way += 1

        def wait() -> int | None:
            self._await(lambda: self._tags.has_ended(request, info), self._timeout, data)
            return None if info is None else sender_of(info)

        return wait
