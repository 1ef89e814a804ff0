"""Tell torch's optimizers of the blocks, and warn of the parts of torch that would spoil them."""

from __future__ import annotations

import functools
from typing import Any

import torch
import torch.distributed as c10d
from torch import Tensor, nn
from torch.nn.modules.module import register_module_module_registration_hook
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import clip_grad
from torch.optim import Optimizer

from .._diagnosis._sites import calling_site
from .._dynamo import uncompiled
from .._errors import listed
from .._sanitizer._hazards import flag
from ._checkpoint_hooks import adapt
from ._checkpoints import as_block, plain_of
from ._placements import Layer, Placement, layers, placements


def register(layer: Layer) -> None:
    layers.add(layer)
    _hook_into_torch()


@functools.cache
def _hook_into_torch() -> None:
    register_module_module_registration_hook(_check_wrapper)
    _check_clipping()
    adapt()
    # An optimizer has no global hook that comes before it is first saved or loaded.
    add_param_group = Optimizer.add_param_group

    @functools.wraps(add_param_group)
    def following(self: Optimizer, param_group: dict[str, Any]) -> None:
        add_param_group(self, param_group)
        hooks = getattr(self, "_optimizer_state_dict_post_hooks", None)
        if hooks is not None and _mark_state not in hooks.values():
            self.register_state_dict_post_hook(_mark_state)
            self.register_load_state_dict_post_hook(_unmark_state)

    Optimizer.add_param_group = following  # type: ignore[method-assign]


def _unmark_state(optimizer: Optimizer) -> None:
    for state in (each for each in optimizer.state.values() if isinstance(each, dict)):
        state.update({name: plain_of(each) for name, each in state.items()})


def _mark_state(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    known, states = placements(), saved.get("state", {})
    for group, packed in zip(optimizer.param_groups, saved.get("param_groups", ()), strict=False):
        for parameter, key in zip(group["params"], packed["params"], strict=False):
            if key in states and (placement := known.get(id(parameter))):
                states[key] = {
                    name: _marked(each, parameter, placement) for name, each in states[key].items()
                }


def _marked(state: object, parameter: Tensor, placement: Placement) -> object:
    """One of another shape than its parameter, as Adafactor has, is also each rank's own."""
    if not isinstance(state, Tensor) or not (state.numel() > 1 or state.shape == parameter.shape):
        return state
    return as_block(state, placement._replace(dim=min(placement.dim, state.dim() - 1)))


def _check_clipping() -> None:
    """Only torch's `clip_grad_norm_` finds the function under this name."""
    clip = clip_grad._clip_grads_with_norm_

    @functools.wraps(clip)
    def checked(parameters: Any, *args: Any, **kwargs: Any) -> None:
        if not torch.compiler.is_compiling():
            _check_clipped(parameters)
        clip(parameters, *args, **kwargs)

    clip_grad._clip_grads_with_norm_ = checked


@uncompiled
def _check_clipped(parameters: list[Tensor]) -> None:
    if not placements().keys().isdisjoint(map(id, parameters)):
        flag(
            "clip-over-shards",
            site := calling_site(),
            "torch's clip_grad_norm_ counts only this rank's blocks of a parallel layer",
            [f"clip_grad_norm_ at {site}", "each rank gets another norm"],
            "Call `refdist.parallel.clip_grad_norm_`, which takes the same arguments.",
        )


def _check_wrapper(wrapper: nn.Module, name: str, module: nn.Module | None) -> None:
    """DDP takes its module just before it copies the first rank's parameters to all the others."""
    if not isinstance(wrapper, DistributedDataParallel) or name != "module" or module is None:
        return
    known, replicas = placements(), c10d.get_process_group_ranks(wrapper.process_group)
    for path, parameter in module.named_parameters():
        placement = None if path in wrapper.parameters_to_ignore else known.get(id(parameter))
        group = placement.shards.group if placement else None
        if group and len(shared := sorted(set(replicas) & set(group._ranks))) > 1:
            site = calling_site()
            flag(
                "ddp-over-shards",
                site,
                "DistributedDataParallel overwrites the blocks of a parallel layer",
                [
                    f"rank {c10d.get_rank()}: DistributedDataParallel at {site}",
                    f"{listed(shared)} each hold another block of `{path}`",
                ],
                "Give it a `process_group` of the ranks that hold the same block.",
            )
            return
