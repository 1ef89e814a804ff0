"""Give a transport plain, contiguous memory, whatever views the user's tensors are."""

from __future__ import annotations

import torch
from torch import Tensor

from ._calls import Call, Transfer
from ._reduce_op import HALVES, INTEGERS


def is_plain(tensor: Tensor) -> bool:
    """Whether its bytes, in order, are its values."""
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def plain(tensor: Tensor) -> Tensor:
    return tensor if is_plain(tensor) else room_for(tensor).copy_(tensor)


def room_for(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.empty(tensor.shape, dtype=dtype or tensor.dtype, device=tensor.device)


def buffer_for(transfer: Transfer) -> Tensor:
    """The plain memory that a message leaves from, or arrives in."""
    tensor = transfer.data
    return plain(tensor) if transfer.is_send or is_plain(tensor) else room_for(tensor)


def write(target: Tensor, values: Tensor) -> None:
    if target is not values:
        with torch.inference_mode():  # The target may have been made in it, on another thread.
            target.copy_(values)


def as_bytes(tensor: Tensor) -> Tensor:
    """A view of a plain tensor."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


def _working_dtype(call: Call) -> torch.dtype | None:
    """Wider where a step before the end would overflow or round."""
    dtype, name = None if call.tensor is None else call.tensor.dtype, call.op and call.op._name
    if name == "AVG" and dtype in INTEGERS:
        return torch.int64
    return torch.float32 if name == "PREMUL_SUM" and dtype in HALVES else dtype


class Staged:
    """A call's `sends` and `receives` as plain tensors. `finish` writes the results back."""

    def __init__(self, call: Call, rank: int) -> None:
        self._call = call
        self._rank = rank
        factor = call.op._factor if call.op else None
        self.dtype = dtype = _working_dtype(call)
        staged: dict[int, Tensor] = {}
        for each in call.sends:
            if each is not None and id(each) not in staged:
                wide = each if each.dtype is dtype else each.to(dtype)
                staged[id(each)] = plain(wide if factor is None else wide * factor)
        for each in call.receives:
            if each is not None and id(each) not in staged:
                is_ready = each.dtype is dtype and is_plain(each)
                staged[id(each)] = each if is_ready else room_for(each, dtype)
        self.sends = [staged.get(id(each)) for each in call.sends]
        self.receives = [staged.get(id(each)) for each in call.receives]

    def finish(self) -> None:
        call, own = self._call, self._rank
        for rank in [own] if call.op else range(len(self.receives)):
            target, values = call.receives[rank], self.receives[rank]
            if target is not None and values is not None:
                if call.op and call.op._name == "AVG" and values.dtype in INTEGERS:
                    values = values.div(len(call.sends), rounding_mode="trunc")
                write(target, values)
