"""Process groups: the user's handles, which hold a backend for each type of device."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor

from .._backends._backend import Backend
from .._backends._collectives import Collectives
from .._backends._work import Work, new_work
from .._diagnosis._health import Health
from .._plans._calls import Call
from .._plans._operations import Operation
from .._plans._plan import Message, Plan

__all__ = ["ProcessGroup", "ProcessGroupRoundRobin"]
NON_GROUP_MEMBER = -100  # What torch's `new_group` gives a rank that it leaves out.


class ProcessGroup(Collectives):
    """`init_process_group` and `new_group` make these. One can also be made from backends."""

    def __init__(self, *backends: Backend) -> None:
        _check_members(backends, "backends", Backend)
        self._backends = {each.device_type: each for each in backends}
        if len(self._backends) < len(backends):
            raise ValueError("`backends` must each be for another type of device")
        self._rank, self._ranks = backends[0]._rank, backends[0]._ranks
        self._first = self._backends.get("cpu", backends[0])
        if len(backends) == 1 and type(self) is ProcessGroup:  # There is nothing to choose.
            self._call = self._first._call  # type: ignore[method-assign]

    def get_backend(self, device: torch.device | str = "cpu") -> Backend:
        """The backend that serves tensors on this device."""
        if backend := self._backends.get(torch.device(device).type):
            return backend
        served = ", ".join(f"{kind} ({each.name()})" for kind, each in self._backends.items())
        raise ValueError(f"the group has no backend for {device} tensors, only for: {served}")

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of ranks {list(self._ranks)}>"

    def _serving(self, call: Call[Any]) -> Backend:
        device = call.plan.device
        if not call.plan.tensors or (device.type == "cpu" and "cpu" in self._backends):
            return self._first
        return self.get_backend(device)

    def _submit(self, call: Call[Any], is_async: bool) -> Any:
        return self._serving(call)._submit(call, is_async)

    def _batch(self, calls: Sequence[Call[Any]]) -> list[Work]:
        if len(backends := set(map(self._serving, calls))) > 1:
            raise ValueError("the tensors of one batch must all be on one type of device")
        return backends.pop()._batch(calls)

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

    def _submit(self, call: Call[Any], is_async: bool) -> Any:
        self._serving(call)  # A refused call takes no turn.
        group = self._groups[0] if isinstance(call.plan, Message) else next(self._turns)
        return group._submit(call, is_async)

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

    def __eq__(self, other: object) -> bool:
        return other is self or (type(other) is int and other == NON_GROUP_MEMBER)

    def __hash__(self) -> int:
        return hash(NON_GROUP_MEMBER)

    def recv(self, tensor: Tensor, src: int | None = None, tag: int = 0) -> int:
        super().recv(tensor, src, tag)
        return -1

    def _call(self, operation: Operation, is_async: bool, /, *values: object) -> Work | None:
        work = self._skip(operation.name, values, 4)
        return work if is_async else None

    def _skip(self, name: str, values: Sequence[object], stacklevel: int) -> Work:
        """The result of the `Work` is the call's first argument."""
        first = values[0] if values and isinstance(values[0], list | tuple) else values[:1]
        tensors = [each for each in first if isinstance(each, Tensor)]
        call = Call(Plan(text=f"{name}()", outputs=tuple(range(len(tensors)))), tensors)
        among = f"among {list(self._ranks)}" if self._ranks else "in the group"
        text = f"{call.describe()} does nothing: this rank is not {among}"
        warnings.warn(text, stacklevel=stacklevel)
        work = new_work(call, Health())
        work._finish(source=-1)
        return work


def _check_members(members: Sequence[Collectives], name: str, kind: type) -> None:
    if not isinstance(members, list | tuple) or not all(isinstance(m, kind) for m in members):
        raise TypeError(f"`{name}` must be {kind.__name__} objects, not {members!r}")
    if len({(each._rank, each._ranks) for each in members}) != 1 or members[0]._rank < 0:
        raise ValueError(f"`{name}` must be one or more, over the same ranks, this one among them")
