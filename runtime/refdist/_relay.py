"""Every collective out of four primitives of another library, which sees only plain memory."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ._backend import Backend
from ._calls import Call, Transfer
from ._reduce_op import COMPLEXES, HALVES, combination
from ._staging import Staged, as_bytes, buffer_for, write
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
    def _begin(self, transfer: Transfer, data: Tensor) -> Callable[[], int | None]:
        """Post a transfer. The result waits for it, and gives the sender of what it received."""

    def _perform(self, call: Call) -> None:
        timeout = call.timeout or self._timeout
        if call.tensor is None:
            token = torch.zeros(1, dtype=torch.int32, device=self._device_type)
            self._sum(token, timeout)
            token.item()  # A device may still be at work.
            return
        staged = Staged(call, self._rank)
        how = combination(call.op, staged.dtype) if call.op and staged.dtype else None
        output = staged.receives[self._rank]
        if call.name == "broadcast":
            data = next(
                (each for each in (*staged.sends, *staged.receives) if each is not None), None
            )
            if data is not None and call.root is not None:
                self._copy_from(call.root, as_bytes(data))
        elif call.name != "all_reduce" or not self._try_sum(output, how, timeout):
            pieces = self._deliver(call, staged, call.tensor.device)
            if not how:
                for target, piece in zip(staged.receives, pieces, strict=True):
                    if target is not None:
                        write(as_bytes(target), piece)
            elif output is not None and output.numel():
                result = _fold([piece.view(output.dtype) for piece in pieces], how)
                write(output, result.view(output.shape))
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

    def _deliver(self, call: Call, staged: Staged, device: torch.device) -> Sequence[Tensor]:
        """The bytes that each rank sends to this one."""
        sizes = [0 if each is None else each.nbytes for each in staged.receives]
        received = torch.empty(sum(sizes), dtype=torch.uint8, device=device)
        sent = [received[:0] if each is None else as_bytes(each) for each in staged.sends]
        if len(sent[self._rank]) != sizes[self._rank]:
            raise self._mismatch([(self._rank, call.describe())], "what this one sends to itself")
        if (call.is_shared or call.name == "all_reduce") and len(set(sizes)) == 1:
            self._collect(received, sent[0])
        else:
            self._exchange(received, sizes, torch.cat(sent), [len(each) for each in sent])
        return received.split_with_sizes(sizes)

    def _start(self, transfer: Transfer, work: Work, is_async: bool) -> None:
        data = buffer_for(transfer)
        wait = self._begin(transfer, as_bytes(data))

        def rest() -> int | None:
            source = wait()
            if not transfer.is_send:
                write(transfer.data, data)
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
