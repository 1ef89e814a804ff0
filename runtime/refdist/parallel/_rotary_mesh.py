"""Redistribute DTensors by the sharding rule, so that each rank can rotate its own part."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from ._sharding import ROTATED, TABLES, TensorSpec, infer_rope_sharding

Named = Mapping[str, Tensor]


def by_shards(
    given: Named, time_major: bool, check: Callable[[Named], None], rotate: Callable[[Named], Named]
) -> dict[str, Tensor]:
    """A plain table or `position_ids` counts as the same on all ranks."""
    mesh = next(each.device_mesh for each in given.values() if isinstance(each, DTensor))
    spread: dict[str, DTensor] = {}
    for name, each in given.items():
        if isinstance(each, DTensor) and each.device_mesh == mesh:
            spread[name] = each
        elif isinstance(each, DTensor) or name in ROTATED:
            raise ValueError(f"`{name}` must be a DTensor on the same mesh as the other arguments")
        else:
            spread[name] = DTensor.from_local(each, mesh, [Replicate()] * mesh.ndim)
    if "position_ids" in spread:  # Whole, so that every rank raises alike.
        check({**given, "position_ids": spread["position_ids"].full_tensor()})
    specs = {name: _spec(each) for name, each in spread.items()}
    rule = infer_rope_sharding(
        **specs, mesh_shape=mesh.shape, time_major=time_major, use_neox_rotary_style=True
    )
    wanted = {name: _placements(rule.inputs[name] or (), mesh.ndim) for name in spread}
    local = {}
    for name, each in spread.items():
        # A table that serves several blocks of `q` gets a part of its gradient from each.
        pairs = zip(wanted[name], wanted["q"], strict=True)
        gradient = [Partial() if own.is_replicate() and q.is_shard() else own for own, q in pairs]
        moved = each.redistribute(mesh, wanted[name])
        local[name] = moved.to_local(grad_placements=gradient if name in TABLES else None)
    results: dict[str, Tensor] = {}
    for name, each in rotate(local).items():
        whole = torch.empty(given[name].shape, device="meta")
        layout = {"shape": whole.shape, "stride": whole.stride()}
        results[name] = DTensor.from_local(each.contiguous(), mesh, wanted[name], **layout)  # type: ignore[arg-type]
    return results


def _spec(tensor: DTensor) -> TensorSpec:
    """What a mapping cannot say, such as a partial sum, is made whole."""
    mapping = [-1] * tensor.dim()
    for mesh_dim, each in enumerate(tensor.placements):
        if type(each) is Shard and mapping[each.dim] == -1:
            mapping[each.dim] = mesh_dim
    return TensorSpec(tensor.shape, mapping)


def _placements(mapping: Sequence[int], count: int) -> list[Placement]:
    return [Shard(mapping.index(each)) if each in mapping else Replicate() for each in range(count)]
