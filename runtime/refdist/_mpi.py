"""MPI, through mpi4py."""

from __future__ import annotations

import contextlib
import importlib
import os
import time
import zlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any, Self

import torch
from torch import Tensor

from ._arguments import seconds
from ._calls import Transfer
from ._errors import DistError, DistTimeoutError, SetupError
from ._health import DESTROYED
from ._relay import Relay

_TYPES = {
    torch.uint8: "BYTE",
    torch.int32: "INT32_T",
    torch.int64: "INT64_T",
    torch.float32: "FLOAT",
    torch.float64: "DOUBLE",
}
# MPI cannot cancel a collective, and may yet write to the memory of one that was given up.
_abandoned: list[object] = []


class ProcessGroupMPI(Relay):
    """All the processes that `mpiexec` started, for CPU tensors."""

    _name = "mpi"

    def __init__(self, timeout: timedelta | float | None = None) -> None:
        self._mpi = _load()
        world = self._mpi.COMM_WORLD
        self._set_up(world.Get_rank(), range(world.Get_size()), seconds(timeout))
        self._comm, request = world.Idup()
        self._await(request, self._timeout)

    def _connect(self, child: Self, members: tuple[int, ...], key: str) -> None:
        # `Create_group` would wait for ever, so first see that all have come.
        nothing, tag = self._memory(torch.empty(0, dtype=torch.uint8, device="cpu")), self._last_tag
        others = [each for each in members if each != self._rank]
        posts = (self._comm.Irecv, self._comm.Isend)
        for request in [post(nothing, other, tag) for post in posts for other in others]:
            self._await(request, child._timeout)
        everyone = self._comm.Get_group()
        chosen = everyone.Incl(members)
        child._mpi = self._mpi
        child._comm = self._comm.Create_group(chosen, zlib.crc32(key.encode()) % 32768)
        chosen.Free()
        everyone.Free()

    @property
    def _last_tag(self) -> int:
        return int(self._mpi.COMM_WORLD.Get_attr(self._mpi.TAG_UB))

    def _release(self) -> None:
        if self._health.failure is DESTROYED and not self._mpi.Is_finalized():
            self._comm.Free()

    def _memory(self, tensor: Tensor, *counts: list[int]) -> list[Any]:
        memory = self._mpi.buffer.fromaddress(tensor.data_ptr(), tensor.nbytes)
        return [memory, *counts, getattr(self._mpi, _TYPES[tensor.dtype])]

    def _await(self, request: Any, timeout: float, *tensors: Tensor, status: Any = None) -> None:
        """Polls, because MPI's own wait has no timeout, ignores Ctrl-C and hogs a core."""
        began = time.monotonic()
        try:
            while not request.Test(status):
                self._health.check()
                waited = time.monotonic() - began
                if waited > timeout:
                    rank = self._ranks[self._rank]
                    raise DistTimeoutError(f"rank {rank} waited {timeout:g} s for an MPI call")
                if waited < 0.02:
                    os.sched_yield()
                else:
                    time.sleep(min(1e-3, waited / 1000))
        except BaseException as error:
            _abandoned.append((request, tensors))
            if status is not None:
                with contextlib.suppress(self._mpi.Exception):
                    request.Cancel()
            if isinstance(error, self._mpi.Exception):
                raise DistError(f"mpi failed on rank {self._ranks[self._rank]}: {error}") from None
            raise

    def _sum(self, values: Tensor, timeout: float) -> None:
        request = self._comm.Iallreduce(self._mpi.IN_PLACE, self._memory(values), self._mpi.SUM)
        self._await(request, timeout, values)

    def _copy_from(self, root: int, data: Tensor) -> None:
        self._await(self._comm.Ibcast(self._memory(data), root), self._timeout, data)

    def _collect(self, whole: Tensor, part: Tensor) -> None:
        request = self._comm.Iallgather(self._memory(part), self._memory(whole))
        self._await(request, self._timeout, whole, part)

    def _exchange(self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]) -> None:
        request = self._comm.Ialltoallv(self._memory(sent, parts), self._memory(received, sizes))
        self._await(request, self._timeout, received, sent)

    def _begin(self, transfer: Transfer, data: Tensor) -> Callable[[], int | None]:
        if transfer.tag > (highest := self._last_tag - 1):
            raise ValueError(f"`tag` is {transfer.tag}, but this MPI takes at most {highest}")
        peer = self._mpi.ANY_SOURCE if transfer.peer is None else transfer.peer
        post = self._comm.Isend if transfer.is_send else self._comm.Irecv
        request = post(self._memory(data), peer, transfer.tag)
        status = None if transfer.is_send else self._mpi.Status()

        def wait() -> int | None:
            self._await(request, self._timeout, data, status=status)
            return None if status is None else int(status.Get_source())

        return wait


def _load() -> Any:
    """Importing it starts MPI."""
    try:
        mpi = importlib.import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise SetupError(
            "the mpi backend needs mpi4py and an MPI library, as from "
            f"`pip install 'truestub[mpi]' mpich`: {error}"
        ) from None
    if not mpi.Is_initialized() or mpi.Is_finalized() or mpi.Query_thread() < mpi.THREAD_MULTIPLE:
        raise SetupError("the mpi backend needs MPI to be running, with MPI_THREAD_MULTIPLE")
    return mpi
