"""Give a transport plain, contiguous memory, whatever views the user's tensors are."""

from __future__ import annotations

import torch
from torch import Tensor

from ._calls import Call, Transfer
from ._plan import Block, Collective
from ._reduce_op import INTEGERS


def is_plain(tensor: Tensor) -> bool:
    """Whether its bytes, in order, are its values."""
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def plain(tensor: Tensor) -> Tensor:
    return tensor if is_plain(tensor) else room_for(tensor).copy_(tensor)


def room_for(tensor: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    return torch.empty(tensor.shape, dtype=dtype or tensor.dtype, device=tensor.device)


def buffer_for(transfer: Transfer) -> Tensor:
    """The plain memory that a message leaves from, or arrives in."""
    if is_plain(tensor := transfer.tensors[0]):
        return tensor
    return plain(tensor) if transfer.plan.is_send else room_for(tensor)


def write(target: Tensor, values: Tensor) -> None:
    if target is not values:
        with torch.inference_mode():  # The target may have been made in it, on another thread.
            target.copy_(values)


def as_bytes(tensor: Tensor) -> Tensor:
    """A view of a plain tensor."""
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8)


class Staged:
    """A call's tensors in plain memory, of the working dtype. `finish` writes the results back."""

    def __init__(self, call: Call[Collective]) -> None:
        self._call = call
        self.tensors = [self._staged(*each) for each in enumerate(call.tensors)]

    def _staged(self, position: int, tensor: Tensor) -> Tensor:
        plan = self._call.plan
        dtype, factor = plan.working_dtype, plan.op._factor if plan.op else None
        if position in plan.reads:
            wide = tensor if tensor.dtype is dtype else tensor.to(dtype)
            return plain(wide if factor is None else wide * factor)
        is_ready = position not in plan.writes or (tensor.dtype is dtype and is_plain(tensor))
        return tensor if is_ready else room_for(tensor, dtype)

    def view(self, block: Block | None) -> Tensor | None:
        """The block's elements, in one dimension."""
        if block is None:
            return None
        tensor = self.tensors[block.tensor]
        return tensor.as_strided(
            (block.shape.numel(),), (1,), tensor.storage_offset() + block.start
        )

    def finish(self) -> None:
        plan = self._call.plan
        for position in plan.writes:
            values = self.tensors[position]
            if plan.op and plan.op._name == "AVG" and values.dtype in INTEGERS:
                values = values.div(len(plan.sends), rounding_mode="trunc")
            write(self._call.tensors[position], values)
