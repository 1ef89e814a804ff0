"""Every collective out of four primitives of another library, which sees only plain memory."""

from __future__ import annotations

import functools
import os
import time
from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .._errors import DistTimeoutError
from .._plans._calls import Call, Transfer
from .._plans._plan import Collective, Message
from .._plans._reduce_op import COMPLEXES, HALVES, combination
from .._plans._staging import Staged, as_bytes, buffer_for, write
from ._backend import Backend
from ._work import Work

SUMMABLE = (torch.int32, torch.int64, torch.float32, torch.float64)
_COMBINERS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "SUM": torch.add,
    "AVG": torch.add,
    "PRODUCT": torch.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": torch.bitwise_and,
    "BOR": torch.bitwise_or,
    "BXOR": torch.bitwise_xor,
}
_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


class Relay(Backend):
    """Apart from `_sum`, the primitives take flat tensors of bytes."""

    @abstractmethod
    def _sum(self, values: Tensor, timeout: float) -> None: ...

    @abstractmethod
    def _copy_from(self, root: int, data: Tensor) -> None: ...

    @abstractmethod
    def _collect(self, whole: Tensor, part: Tensor) -> None: ...

    @abstractmethod
    def _exchange(
        self, received: Tensor, sizes: list[int], sent: Tensor, parts: list[int]
    ) -> None: ...

    @abstractmethod
    def _begin(self, plan: Message, data: Tensor) -> Callable[[], int | None]:
        """Post a transfer. The result waits for it, and gives the sender of what it received."""

    def _poll(self, has_ended: Callable[[], bool], timeout: float) -> None:
        """For a library whose own wait has no timeout, ignores Ctrl-C and hogs a core."""
        began = time.monotonic()
        while not has_ended():
            self._health.check()
            waited = time.monotonic() - began
            if waited > timeout:
                rank = self._ranks[self._rank]
                raise DistTimeoutError(
                    f"rank {rank} waited {timeout:g} s for a call on {self._name}"
                )
            if waited < 0.02:
                os.sched_yield()
            else:
                time.sleep(min(1e-3, waited / 1000))

    def _barrier_device(self, plan: Collective) -> torch.device:
        return torch.device(self._device_type)

    def _perform(self, call: Call[Collective]) -> None:
        plan, timeout = call.plan, call.timeout or self._timeout
        if (dtype := plan.working_dtype) is None:
            token = torch.zeros(1, dtype=torch.int32, device=self._barrier_device(plan))
            self._sum(token, timeout)
            token.item()  # A device may still be at work.
            return
        staged = Staged(call)
        how = combination(plan.op, dtype) if plan.op else None
        output = staged.view(plan.receives[self._rank])
        if plan.kind == "broadcast":
            if plan.root is not None and len(self._ranks) > 1:
                self._copy_from(plan.root, as_bytes(staged.tensors[0]))
        elif plan.kind != "all_reduce" or not self._try_sum(output, how, timeout):
            targets = [*map(staged.view, plan.receives)]
            pieces = self._deliver(call, [*map(staged.view, plan.sends)], targets)
            if not how:
                for target, piece in zip(targets, pieces, strict=True):
                    if target is not None:
                        write(as_bytes(target), piece)
            elif output is not None and output.numel():
                write(output, _fold([piece.view(output.dtype) for piece in pieces], how))
        staged.finish()

    def _try_sum(self, values: Tensor | None, how: str | None, timeout: float) -> bool:
        """The libraries differ in their other reductions, and in how those treat NaN."""
        assert values is not None
        if how not in ("SUM", "AVG") or values.dtype not in (*SUMMABLE, *HALVES, *COMPLEXES):
            return False
        numbers = torch.view_as_real(values) if values.is_complex() else values
        total = numbers.float() if values.dtype in HALVES else numbers
        self._sum(total, timeout)
        write(numbers, total / len(self._ranks) if how == "AVG" else total)
        return True

    def _deliver(
        self, call: Call[Collective], sends: list[Tensor | None], targets: list[Tensor | None]
    ) -> Sequence[Tensor]:
        """The bytes that each rank sends to this one."""
        sizes = [0 if each is None else each.nbytes for each in targets]
        received = torch.empty(sum(sizes), dtype=torch.uint8, device=call.plan.device)
        sent = [received[:0] if each is None else as_bytes(each) for each in sends]
        if len(sent[self._rank]) != sizes[self._rank]:
            raise self._mismatch([(self._rank, call.describe())], "what this one sends to itself")
        if call.plan.is_shared and len(set(sizes)) == 1:
            self._collect(received, sent[0])
        else:
            self._exchange(received, sizes, torch.cat(sent), [len(each) for each in sent])
        return received.split_with_sizes(sizes)

    def _start(self, transfer: Transfer, work: Work, is_async: bool) -> None:
        data = buffer_for(transfer)
        wait = self._begin(transfer.plan, as_bytes(data))

        def rest() -> int | None:
            source = wait()
            if not transfer.plan.is_send:
                write(transfer.tensors[0], data)
            return source

        self._complete(transfer, work, is_async, rest)


def _fold(values: list[Tensor], how: str) -> Tensor:
    """In the order of the ranks, and with half precision widened, as on shared memory."""
    dtype = values[0].dtype
    if signed := _SIGNED.get(dtype):  # torch has almost no arithmetic for these.
        shift = torch.iinfo(signed).min if how in ("MIN", "MAX") else 0
        return (_fold([each.view(signed) ^ shift for each in values], how) ^ shift).view(dtype)
    wide = (each.float() if dtype in HALVES else each for each in values)
    result = functools.reduce(_COMBINERS[how], wide)
    if how == "AVG":
        (torch.view_as_real(result) if result.is_complex() else result).div_(len(values))
    return result.to(dtype)
