"""Clip gradients by the norm of the whole model, whose blocks lie on several ranks."""

from __future__ import annotations

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from .._api._group import ProcessGroup
from .._plans._reduce_op import ReduceOp
from . import _checks as check
from ._placements import placements


@torch.no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """As torch's, with each block of a parallel layer counted once, and each other parameter too.

    All the ranks of the layers' groups call this together. It gives the norm before clipping.
    """
    given = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    given = list({id(each): check.tensor(each, "parameters") for each in given}.values())
    if not (order := float(norm_type)) > 0:
        raise ValueError(f"`norm_type` must be more than zero, not {norm_type!r}")
    known, by_group = placements(), dict[ProcessGroup | None, list[Tensor]]()
    for each in given:
        group = known[id(each)].shards.group if id(each) in known else None
        by_group.setdefault(group, []).append(each)
    if not given:
        return torch.zeros(())
    norms = [_norm(tensors, group, order) for group, tensors in by_group.items()]
    total: Tensor = torch.linalg.vector_norm(torch.stack(norms), order)
    if error_if_nonfinite and not total.isfinite():
        raise RuntimeError(f"the gradients' norm is {total.item()}, so they cannot be clipped")
    torch.nn.utils.clip_grads_with_norm_(given, max_norm, total, foreach)
    return total.to(torch.promote_types(given[0].dtype.to_real(), torch.float32))


def _norm(parameters: list[Tensor], group: ProcessGroup | None, order: float) -> Tensor:
    """A rank takes part even if it has no gradient."""
    gradients = [each.grad for each in parameters if each.grad is not None]
    # In half precision a square overflows early.
    wide = [each.to(torch.promote_types(each.dtype, torch.float32)) for each in gradients]
    norm = torch.nn.utils.get_total_norm(wide, order).to(parameters[0].device, torch.float64)
    if group is None:
        return norm
    if math.isinf(order):
        group.all_reduce(norm, ReduceOp.MAX)
        return norm
    group.all_reduce(power := norm**order)
    root: Tensor = power ** (1 / order)
    return root
