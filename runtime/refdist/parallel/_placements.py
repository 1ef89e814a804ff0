"""Which parameters are blocks of a larger one."""

from __future__ import annotations

import weakref
from typing import NamedTuple, Protocol

from torch import Tensor

from ._shards import Shards


class Placement(NamedTuple):
    shards: Shards
    dim: int


class Layer(Protocol):
    def _blocks(self) -> dict[str, tuple[Tensor, Placement]]: ...


# By layer, since a module may replace its parameters, as `to_empty` and `deepcopy` do.
layers: weakref.WeakSet[Layer] = weakref.WeakSet()


def placements() -> dict[int, Placement]:
    """By the `id` of each parameter that is a block."""
    return {
        id(each): placement
        for layer in list(layers)
        for each, placement in layer._blocks().values()
    }
