"""Process groups: the user's handles, which hold a backend for each type of device."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator, Sequence
from datetime import timedelta

import torch
from torch import Tensor

from ._backend import Backend
from ._calls import Call, Request, Transfer
from ._collectives import Collectives
from ._health import Health
from ._reduce_op import ReduceOp
from ._work import Work, new_work

__all__ = ["ProcessGroup", "ProcessGroupRoundRobin"]


class ProcessGroup(Collectives):
    """`init_process_group` and `new_group` make these. One can also be made from backends."""

    def __init__(self, *backends: Backend) -> None:
        _check_members(backends, "backends", Backend)
        self._backends = {each.device_type: each for each in backends}
        if len(self._backends) < len(backends):
            raise ValueError("`backends` must each be for another type of device")
        self._rank, self._ranks = backends[0]._rank, backends[0]._ranks
        self._first = self._backends.get("cpu", backends[0])

    def get_backend(self, device: torch.device | str = "cpu") -> Backend:
        """The backend that serves tensors on this device."""
        if backend := self._backends.get(torch.device(device).type):
            return backend
        served = ", ".join(f"{kind} ({each.name()})" for kind, each in self._backends.items())
        raise ValueError(f"the group has no backend for {device} tensors, only for: {served}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of ranks {list(self._ranks)}>"

    def _serving(self, request: Request) -> Collectives:
        if request.tensor is None or (request.tensor.is_cpu and "cpu" in self._backends):
            return self._first
        return self.get_backend(request.tensor.device)

    def _try_all_reduce(self, tensor: Tensor, op: ReduceOp) -> bool:
        return self._first._try_all_reduce(tensor, op)

    def _submit(self, call: Call, async_op: bool) -> Work | None:
        return self._serving(call)._submit(call, async_op)

    def _post(self, transfer: Transfer, is_async: bool) -> Work:
        return self._serving(transfer)._post(transfer, is_async)

    def _split(self, ranks: Sequence[int], timeout: timedelta | float | None) -> ProcessGroup:
        return ProcessGroup(*(each.split(ranks, timeout) for each in self._backends.values()))

    def _shutdown(self) -> None:
        for each in self._backends.values():
            each.shutdown()


class ProcessGroupRoundRobin(ProcessGroup):
    """Hands successive collectives to its groups in turn, so that they can run side by side.

    Messages all go through the first group, because the two ends keep no common count.
    """

    def __init__(self, groups: Sequence[ProcessGroup]) -> None:
        _check_members(groups, "groups", ProcessGroup)
        super().__init__(*groups[0]._backends.values())
        self._groups = list(groups)
        self._turns: Iterator[ProcessGroup] = itertools.cycle(self._groups)

    def _try_all_reduce(self, tensor: Tensor, op: ReduceOp) -> bool:
        return False

    def _submit(self, call: Call, async_op: bool) -> Work | None:
        self._serving(call)  # A refused call takes no turn.
        return next(self._turns)._submit(call, async_op)

    def _split(self, ranks: Sequence[int], timeout: timedelta | float | None) -> ProcessGroup:
        return ProcessGroupRoundRobin([each._split(ranks, timeout) for each in self._groups])

    def _shutdown(self) -> None:
        for each in self._groups:
            each._shutdown()


class Outside(ProcessGroup):
    """What `new_group` gives a rank that it leaves out. As in torch, calls warn and do nothing."""

    def __init__(self, ranks: tuple[int, ...]) -> None:
        self._backends = {}
        self._rank, self._ranks = -1, ranks

    def size(self) -> int:
        return -1

    def get_backend(self, device: torch.device | str = "cpu") -> Backend:
        raise ValueError(f"this rank is not in the group of ranks {list(self._ranks)}")

    def _try_all_reduce(self, tensor: Tensor, op: ReduceOp) -> bool:
        return False

    def _submit(self, call: Call, async_op: bool) -> Work | None:
        work = self._skip(call)
        return work if async_op else None

    def _post(self, transfer: Transfer, is_async: bool) -> Work:
        return self._skip(transfer)

    def _skip(self, request: Request) -> Work:
        text = f"{request.describe()} does nothing: this rank is not among {list(self._ranks)}"
        warnings.warn(text, stacklevel=5)
        work = new_work(request, Health())
        work._finish(source=-1)
        return work


def _check_members(members: Sequence[Collectives], name: str, kind: type) -> None:
    if not isinstance(members, list | tuple) or not all(isinstance(m, kind) for m in members):
        raise TypeError(f"`{name}` must be {kind.__name__} objects, not {members!r}")
    if len({(each._rank, each._ranks) for each in members}) != 1 or members[0]._rank < 0:
        raise ValueError(f"`{name}` must be one or more, over the same ranks, this one among them")
