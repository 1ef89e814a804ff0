"""A tensor in equal blocks over a group, and the four differentiable ways in and out of that."""

from __future__ import annotations

from typing import Any

import torch
import torch.distributed as c10d
from torch import Tensor

from .._api._group import ProcessGroup
from .._api._world import AnyGroup, is_initialized, resolve
from .._dynamo import uncompiled

# Each one's gradient is the other.
_DUALS = {"shared": "summed", "summed": "shared", "block": "joined", "joined": "block"}


def own_group(group: AnyGroup | None, name: str = "group") -> ProcessGroup:
    """A group that has this rank. With none it is refdist's default one, or else torch's."""
    if group is None and not is_initialized() and c10d.is_initialized():
        group = c10d.group.WORLD
    if (group := resolve(group, name)).rank() < 0:
        raise ValueError(f"`{name}` does not have this rank among its members")
    return group


class Shards:
    """Without a group there is one block. Copies of a module share its group."""

    def __init__(self, group: ProcessGroup | None) -> None:
        self.group = group
        self.rank, self.size = (group.rank(), group.size()) if group else (0, 1)

    @classmethod
    def over(cls, group: AnyGroup | None, name: str = "group") -> Shards:
        return cls(own_group(group, name))

    def __deepcopy__(self, memo: object) -> Shards:
        return self

    def __getstate__(self) -> object:
        if self.group:
            raise TypeError("a parallel layer holds a live group; save its state_dict() instead")
        return vars(self)

    def width(self, whole: int, name: str) -> int:
        if whole % self.size:
            raise ValueError(f"`{name}` is {whole}, which does not divide among {self.size} ranks")
        return whole // self.size

    def shared(self, x: Tensor) -> Tensor:
        """An input that is the same on all ranks, and that each uses for its own block."""
        return self._apply(x, "shared", -1)

    def summed(self, x: Tensor) -> Tensor:
        return self._apply(x, "summed", -1)

    def block(self, x: Tensor, dim: int = -1) -> Tensor:
        return self._apply(x, "block", dim)

    def joined(self, x: Tensor, dim: int = -1) -> Tensor:
        return self._apply(x, "joined", dim)

    def _apply(self, x: Tensor, step: str, dim: int) -> Tensor:
        return x if self.size == 1 else self._step(x, step, dim)

    @uncompiled
    def _step(self, x: Tensor, step: str, dim: int) -> Tensor:
        result: Tensor = _Step.apply(x, self, step, dim)  # type: ignore[no-untyped-call]
        return result


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shards: Shards, step: str, dim: int) -> Tensor:
        assert shards.group is not None
        ctx.dual = shards, _DUALS[step], dim
        if step == "shared":
            return x
        if step == "block":
            width = x.shape[dim] // shards.size
            return x.narrow(dim, shards.rank * width, width).clone()
        if step == "summed":
            shards.group.all_reduce(total := x.clone(memory_format=torch.contiguous_format))
            return total
        shards.group.all_gather_into_tensor(
            blocks := x.new_empty(shards.size, *x.shape), x.contiguous()
        )
        return torch.cat(blocks.unbind(), dim)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        shards, step, dim = ctx.dual
        return shards._apply(gradients[0], step, dim), None, None, None
