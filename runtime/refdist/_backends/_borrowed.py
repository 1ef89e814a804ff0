"""Backends over a group that torch has made, and that stays torch's."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as c10d
from torch._C._distributed_c10d import PrefixStore

from .._arguments import DEFAULT_TIMEOUT
from .._plans._calls import Call
from .._plans._plan import Collective
from ._backend import Backend
from ._c10d import ProcessGroupGloo, TorchRelay
from ._nccl import ProcessGroupNCCL
from ._rendezvous import Rendezvous


class _Borrowing(TorchRelay):
    """Messages go through torch's own backend, since only two ranks may be there to connect.

    Collectives get a connection of their own. Those in the background start from another thread,
    and on torch's they could change places with the program's direct calls.
    """

    _lent: Any = None
    _native: Any = None

    def _borrow(self, group: c10d.ProcessGroup, lent: Any) -> Backend:
        options = getattr(lent, "options", None)
        timeout = options._timeout.total_seconds() if options else DEFAULT_TIMEOUT
        self._set_up(group.rank(), c10d.get_process_group_ranks(group), timeout)
        store = c10d.distributed_c10d._get_process_group_store(group)
        self._lent, self._store = lent, PrefixStore(f"refdist/{self._name}", store)
        return self

    @property
    def _messenger(self) -> Any:
        return self._native if self._lent is None else self._lent

    def _perform(self, call: Call[Collective]) -> None:
        if self._native is None:
            # Unlike Gloo's own wait, this keeps to the call's timeout and names who is missing.
            timeout = call.timeout or self._timeout
            Rendezvous(self._store, self._rank, len(self._ranks), timeout).exchange("")
            self._open(self._store)
        super()._perform(call)


class _Gloo(_Borrowing, ProcessGroupGloo):
    pass


class _NCCL(_Borrowing, ProcessGroupNCCL):
    pass


def borrowed(group: c10d.ProcessGroup) -> list[Backend]:
    """One for the CPU if the group serves it, and one for CUDA if the group has NCCL for that."""
    lent: dict[str, Any] = {each.type: group._get_backend(each) for each in group._device_types}
    found = [object.__new__(_Gloo)._borrow(group, lent["cpu"])] if "cpu" in lent else []
    if "cuda" in lent and torch.cuda.is_available() and lent["cuda"].name() == "nccl":
        found.append(object.__new__(_NCCL)._borrow(group, lent["cuda"]))
    if not found:
        raise ValueError(f"`group` has the backend {group.name()}, which refdist cannot use")
    return found
