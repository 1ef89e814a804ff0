"""Gloo and NCCL, through one adapter for torch's own backends."""

from __future__ import annotations

import contextlib
import re
from abc import abstractmethod
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Self

import torch
import torch.distributed as c10d
from torch import Tensor
from torch._C._distributed_c10d import PrefixStore, Store

from ._arguments import seconds
from ._calls import Transfer
from ._errors import DistError, DistTimeoutError, RankLostError, SetupError
from ._relay import Relay
from ._texts import Meeting

_TIMED_OUT = re.compile(r"(?i)timed out|timeout")
_DISCONNECTED = re.compile(r"(?i)connection (closed|reset)|broken pipe|remote process exited")


class TorchRelay(Relay):
    _native: Any  # torch's stubs for these classes are not to be trusted.

    def _join(self, store: Store, rank: int, size: int, timeout: float) -> None:
        self._meeting = Meeting(store, rank, size, timeout)
        self._set_up(rank, range(size), timeout)
        self._open(self._meeting.store)

    @abstractmethod
    def _create(self, store: Store) -> object: ...

    def _open(self, store: Store) -> None:
        self._store = store
        with self._translated():
            self._native = self._create(store)

    def _connect(self, child: Any, members: tuple[int, ...], key: str) -> None:
        child._meeting = self._meeting
        child._open(PrefixStore(key, self._store))

    def _release(self) -> None:
        native, self._native = self._native, None
        native.shutdown()
        del self._store, self._meeting

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:
            text = f"{self._name} failed on rank {self._ranks[self._rank]}: {error}"
            if _DISCONNECTED.search(str(error)):
                raise RankLostError(text) from None
            raise (DistTimeoutError if _TIMED_OUT.search(str(error)) else DistError)(text) from None

    def _sum(self, values: Tensor, timeout: float) -> None:
        options = c10d.AllreduceOptions()
        options.timeout = timedelta(seconds=timeout)
        with self._translated():
            self._native.allreduce([values], options).wait()

    def _copy_from(self, root: int, data: Tensor) -> None:
        options = c10d.BroadcastOptions()
        options.rootRank = root
        with self._translated():
            self._native.broadcast([data], options).wait()

    def _collect(self, whole: Tensor, part: Tensor) -> None:
        with self._translated():
            self._native.allgather([list(whole.view(len(self._ranks), len(part)))], [part]).wait()

    def _exchange(self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]) -> None:
        with self._translated():
            self._native.alltoall_base(received, sent, sizes, parts).wait()

    def _begin(self, transfer: Transfer, data: Tensor) -> Callable[[], int | None]:
        native, peer = self._native, transfer.peer
        with self._translated():
            if peer is None:
                work = native.recv_anysource([data], transfer.tag)
            else:
                work = (native.send if transfer.is_send else native.recv)(
                    [data], peer, transfer.tag
                )

        def wait(_kept: object = native) -> int | None:
            with self._translated():
                work.wait()
            return None if transfer.is_send else work._source_rank() if peer is None else peer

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

    def _release(self) -> None:
        if self._is_blocked:  # Nothing but a timeout makes Gloo give up its other waits.
            with contextlib.suppress(RuntimeError):
                nothing = self._native.recv_anysource([torch.empty(1, device="cpu")], 2**31 - 1)
                nothing.wait(timedelta(milliseconds=1))
        super()._release()


class ProcessGroupNCCL(TorchRelay):
    """torch's NCCL, for CUDA tensors."""

    _name = "nccl"
    _device_type = "cuda"

    def __init__(
        self,
        store: Store,
        rank: int,
        size: int,
        timeout: timedelta | float | None = None,
        options: c10d.ProcessGroupNCCL.Options | None = None,
    ) -> None:
        require_nccl()
        self._options = options
        self._join(store, rank, size, seconds(timeout))

    def eager_connect_single_device(self, device: torch.device) -> None:
        super().eager_connect_single_device(device)
        with self._translated():
            self._native.eager_connect_single_device(torch.device(device))

    def _connect(self, child: Self, members: tuple[int, ...], key: str) -> None:
        child._options = self._options
        super()._connect(child, members, key)

    def _create(self, store: Store) -> object:
        options = self._options or c10d.ProcessGroupNCCL.Options()
        options._timeout = timedelta(seconds=self._timeout)
        return c10d.ProcessGroupNCCL(store, self._rank, len(self._ranks), options)


def require_nccl() -> None:
    if not c10d.is_nccl_available() or not torch.cuda.is_available():
        cause = (
            "no CUDA device is visible" if c10d.is_nccl_available() else "this torch has no NCCL"
        )
        raise SetupError(
            f'the nccl backend needs CUDA, but {cause}; on the CPU use "shm" or "gloo"'
        )
