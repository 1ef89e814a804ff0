"""What a plan may know of a tensor, and the ways to divide one among the ranks."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import torch
from torch import Tensor

from ._plan import Block


class Layout(NamedTuple):
    name: str  # Of the argument, for errors.
    position: int
    dtype: torch.dtype
    device: torch.device
    shape: torch.Size
    is_expanded: bool

    @classmethod
    def of(cls, tensor: Tensor, name: str, position: int) -> Layout:
        is_expanded = not tensor.is_contiguous() and any(
            n > 1 and step == 0 for n, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        return cls(name, position, tensor.dtype, tensor.device, tensor.shape, is_expanded)

    def __repr__(self) -> str:
        return f"{str(self.dtype).removeprefix('torch.')}{list(self.shape)}"

    @property
    def whole(self) -> Block:
        return Block(self.position, 0, self.shape)

    def blocks(self, size: int, part: Layout) -> tuple[Block, ...]:
        """One `part` for each rank: stacked, concatenated or flat."""
        shape, length = part.shape, part.shape.numel()
        stacked = (size, *shape)
        joined = (size * shape[0], *shape[1:]) if shape else stacked
        if self.shape not in (stacked, joined, (size * length,)):
            raise ValueError(
                f"`{self.name}` has shape {list(self.shape)}, but {size} blocks of shape "
                f"{list(shape)} need {list(joined)} or {list(stacked)}"
            )
        return tuple(Block(self.position, rank * length, shape) for rank in range(size))

    def rows(self, size: int, splits: tuple[int, ...] | None) -> tuple[Block, ...]:
        """Consecutive rows for each rank, as many for all unless `splits` says otherwise."""
        if not self.shape:
            raise ValueError(f"`{self.name}` must have at least one dimension")
        total, *rest = self.shape
        if not splits and total % size:
            raise ValueError(
                f"`{self.name}` has {total} rows, which do not divide among {size} ranks; "
                f"give `{self.name}_split_sizes`"
            )
        counts = list(splits or [total // size] * size)
        if len(counts) != size or min(counts) < 0 or sum(counts) != total:
            raise ValueError(
                f"`{self.name}_split_sizes` must be {size} sizes that add up to the {total} rows "
                f"of `{self.name}`, not {counts}"
            )
        width, starts = torch.Size(rest).numel(), itertools.accumulate([0, *counts[:-1]])
        return tuple(
            Block(self.position, start * width, torch.Size([count, *rest]))
            for start, count in zip(starts, counts, strict=True)
        )


Layouts = tuple[Layout, ...] | None


def one_each(layouts: Layouts, name: str, size: int) -> tuple[Block, ...]:
    if layouts is None:
        raise TypeError(f"`{name}` must be a list of tensors, not NoneType")
    if len(layouts) != size:
        raise ValueError(
            f"`{name}` must hold {size} tensors, one for each rank, not {len(layouts)}"
        )
    return tuple(each.whole for each in layouts)
