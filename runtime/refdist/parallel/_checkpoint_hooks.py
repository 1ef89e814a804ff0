"""Join and cut blocks where `torch.distributed.checkpoint` asks no tensor what it is.

That is so for a parameter, and for a full state dict. The package takes a second to import, so
its modules are adapted only once the program has imported them.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.utils import _pytree as pytree

from ._checkpoints import Block, as_block, plain_of
from ._imports import when_imported
from ._placements import placements

State = dict[str, Any]
_PACKAGE = "torch.distributed.checkpoint"


def adapt() -> None:
    when_imported(f"{_PACKAGE}.state_dict_saver", _adapt_saver)
    when_imported(f"{_PACKAGE}.default_planner", _adapt_loader)
    when_imported(f"{_PACKAGE}.state_dict", _adapt_full_states)


def _with_blocks(state: State) -> State:
    """Unless it holds a parameter that is a block, it stays the same object."""
    known = placements()
    if known.keys().isdisjoint(map(id, pytree.tree_leaves(state))):
        return state
    marked: State = pytree.tree_map(
        lambda each: as_block(each.data, known[id(each)]) if id(each) in known else each, state
    )
    return marked


def _adapt_saver(module: Any) -> None:
    expand = module._stateful_to_state_dict
    module._stateful_to_state_dict = lambda state: _with_blocks(expand(state))


def _adapt_loader(module: Any) -> None:
    set_up = module.DefaultLoadPlanner.set_up_planner

    @functools.wraps(set_up)
    def set_up_planner(planner: Any, *args: object, **kwargs: object) -> None:
        set_up(planner, *args, **kwargs)
        planner.state_dict.update(_with_blocks(planner.state_dict))

    module.DefaultLoadPlanner.set_up_planner = set_up_planner


def _adapt_full_states(module: Any) -> None:
    gather = module._gather_state_dict

    def gather_whole(state: State, **options: object) -> object:
        return gather(pytree.tree_map_only(Block, _joined, state), **options)

    module._gather_state_dict = gather_whole
    module._broadcast_state_dict = _cutting(module._broadcast_state_dict, is_broadcast=True)
    module._distribute_state_dict = _cutting(module._distribute_state_dict, is_broadcast=False)


def _joined(block: Block) -> Tensor:
    shards, dim = block.placement
    return shards.joined(plain_of(block), dim)


def _cutting(fill: Callable[..., None], is_broadcast: bool) -> Callable[..., None]:
    """`fill` replaces this rank's values with those of the full state."""

    def fill_blocks(full: State, local: State, **options: object) -> None:
        blocks = {name: e for name, e in _with_blocks(local).items() if isinstance(e, Block)}
        before = dict(local)
        fill(full, local, **options)
        for name, block in blocks.items():
            if not isinstance(given := local.get(name), Tensor) or given is before[name]:
                continue
            if given.shape == block.whole_shape:
                shards, dim = block.placement
                local[name] = shards.block(plain_of(given), dim)
            elif is_broadcast:
                raise ValueError(
                    f"`{name}` has shape {list(given.shape)} in the full state dict, but the whole "
                    f"of its blocks has {list(block.whole_shape)}"
                )

    return fill_blocks
