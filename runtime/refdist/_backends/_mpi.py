"""MPI, through mpi4py."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import zlib
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any, Self

import torch
from torch import Tensor

from .._arguments import seconds
from .._diagnosis._health import DESTROYED
from .._errors import DistError, SetupError
from .._plans._plan import Message
from ._relay import Relay

_TYPES = {
    torch.uint8: "BYTE",
    torch.int32: "INT32_T",
    torch.int64: "INT64_T",
    torch.float32: "FLOAT",
    torch.float64: "DOUBLE",
}
_PIECE = 2**30  # Open MPI counts with 32 bits.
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

    def _memory(self, tensor: Tensor) -> list[Any]:
        memory = self._mpi.buffer.fromaddress(tensor.data_ptr(), tensor.nbytes)
        return [memory, getattr(self._mpi, _TYPES[tensor.dtype])]

    @contextlib.contextmanager
    def _spans(self, tensor: Tensor, sizes: list[int]) -> Iterator[list[Any]]:
        """Consecutive spans of bytes, as `Alltoallw` takes them.

        One that a count cannot reach becomes a type of several pieces. That is each rank's own
        choice, so the ranks need not know each other's sizes.
        """
        byte, counts, starts, types = self._mpi.BYTE, [], [], []
        for size, start in zip(sizes, itertools.accumulate(sizes, initial=0), strict=False):
            places = range(start, start + size, _PIECE)
            is_near = not size or start + size <= _PIECE
            lengths = [min(_PIECE, start + size - each) for each in places]
            counts.append(size if is_near else 1)
            starts.append(start if is_near and size else 0)
            types.append(byte if is_near else byte.Create_hindexed(lengths, places).Commit())
        try:
            yield [self._memory(tensor)[0], counts, starts, types]
        finally:  # MPI keeps a type for as long as a request needs it.
            for each in (each for each in types if each is not byte):
                each.Free()

    def _await(self, request: Any, timeout: float, *tensors: Tensor, status: Any = None) -> None:
        try:
            self._poll(lambda: request.Test(status), timeout)
        except BaseException as error:
            _abandoned.append((request, tensors))
            if status is not None:
                with contextlib.suppress(self._mpi.Exception):
                    request.Cancel()
            if isinstance(error, self._mpi.Exception):
                raise DistError(f"mpi failed on rank {self._ranks[self._rank]}: {error}") from None
            raise

    def _sum(self, values: Tensor, timeout: float) -> None:
        for piece in torch.split(values.view(-1), _PIECE // values.itemsize):
            request = self._comm.Iallreduce(self._mpi.IN_PLACE, self._memory(piece), self._mpi.SUM)
            self._await(request, timeout, values)

    def _copy_from(self, root: int, data: Tensor) -> None:
        for piece in torch.split(data, _PIECE):
            self._await(self._comm.Ibcast(self._memory(piece), root), self._timeout, data)

    def _collect(self, whole: Tensor, part: Tensor) -> None:
        if len(whole) > _PIECE:
            for root, row in enumerate(whole.view(len(self._ranks), -1)):
                self._copy_from(root, row.copy_(part) if root == self._rank else row)
        else:
            request = self._comm.Iallgather(self._memory(part), self._memory(whole))
            self._await(request, self._timeout, whole, part)

    def _exchange(self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]) -> None:
        with self._spans(sent, parts) as sends, self._spans(received, sizes) as receives:
            self._await(self._comm.Ialltoallw(sends, receives), self._timeout, received, sent)

    def _begin(self, plan: Message, data: Tensor) -> Callable[[], int | None]:
        if plan.tag > (highest := self._last_tag - 1):
            raise ValueError(f"`tag` is {plan.tag}, but this MPI takes at most {highest}")
        peer = self._mpi.ANY_SOURCE if plan.peer is None else plan.peer
        post = self._comm.Isend if plan.is_send else self._comm.Irecv
        with self._spans(data, [len(data)]) as (memory, counts, _, types):
            request = post([memory, counts[0], types[0]], peer, plan.tag)
        status = None if plan.is_send else self._mpi.Status()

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
