"""Rotary position embedding, for plain tensors and for DTensors."""

from __future__ import annotations

import sys
from collections.abc import Mapping

import torch
from torch import Tensor

from .._plans._reduce_op import FLOATS
from . import _checks as check
from ._rotation import doubled, rotated
from ._sharding import INPUTS, ROTATED, TABLES, check_shapes


def fused_rotary_position_embedding(
    q: Tensor,
    k: Tensor | None = None,
    v: Tensor | None = None,
    sin: Tensor | None = None,
    cos: Tensor | None = None,
    position_ids: Tensor | None = None,
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
    rotary_emb_base: float = 10000.0,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Rotate `q`, `k` and `v`, each [B, S, H, D], or [S, B, H, D] with `time_major`.

    With `use_neox_rotary_style` neighbours pair up, and otherwise the two halves of a head. That is
    the reverse of vLLM's `is_neox`.
    """
    arguments = zip(INPUTS, (q, k, v, sin, cos, position_ids), strict=True)
    given = {n: check.tensor(each, n) for n, each in arguments if each is not None or n == "q"}
    check.flag(use_neox_rotary_style, "use_neox_rotary_style")
    _check(given, check.flag(time_major, "time_major"), rotary_emb_base)

    def rotate(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
        return _rotate(tensors, use_neox_rotary_style, time_major, rotary_emb_base)

    module = sys.modules.get("torch.distributed.tensor")
    if module and any(isinstance(each, module.DTensor) for each in given.values()):
        from ._rotary_mesh import by_shards

        results = by_shards(given, time_major, _check_positions, rotate)
    else:
        _check_positions(given)
        results = rotate(given)
    return results["q"], results.get("k"), results.get("v")


def _check(given: Mapping[str, Tensor], time_major: bool, base: float) -> None:
    for name, other in (TABLES, TABLES[::-1]):
        if name in given and other not in given:
            raise ValueError(f"`{other}` must be given together with `{name}`")
    check_shapes({name: each.shape for name, each in given.items()}, time_major)
    for name, each in given.items():
        if name != "position_ids" and each.dtype not in FLOATS:
            raise TypeError(f"`{name}` must hold floating-point numbers, not {each.dtype}")
        if each.device != given["q"].device:
            raise ValueError(f"`{name}` is on {each.device}, but `q` is on {given['q'].device}")
    if isinstance(base, bool) or not isinstance(base, int | float) or not base > 0:
        raise ValueError(f"`rotary_emb_base` must be a positive number, not {base!r}")


def _check_positions(given: Mapping[str, Tensor]) -> None:
    if "position_ids" in given:
        limit = given["sin"].shape[given["sin"].dim() // 4] if "sin" in given else 2**53
        check.indices(given["position_ids"], "position_ids", limit)


def _rotate(
    given: Mapping[str, Tensor], neighbours: bool, time_major: bool, base: float
) -> dict[str, Tensor]:
    q, positions = given["q"], given.get("position_ids")
    batch, length = (q.shape[1], q.shape[0]) if time_major else (q.shape[0], q.shape[1])
    steps = torch.arange(length, device=q.device)
    rows = steps.expand(batch, length) if positions is None else positions.long()
    if "sin" in given:
        cos, sin = (given[n] if given[n].dim() == 2 else given[n][0, :, 0] for n in ("cos", "sin"))
    else:
        if positions is not None:
            steps, rows = rows.flatten(), torch.arange(rows.numel(), device=q.device).view_as(rows)
        # In float32, the angles of late positions would be off in the third digit.
        exact = torch.float32 if q.device.type == "mps" else torch.float64
        exponents = torch.arange(0, q.shape[3], 2, dtype=exact, device=q.device) / -q.shape[3]
        angles = steps.unsqueeze(1) * base**exponents
        cos, sin = doubled(angles.cos(), neighbours), doubled(angles.sin(), neighbours)
    rows = rows.T if time_major else rows
    wide = {n: torch.promote_types(given[n].dtype, torch.float32) for n in ROTATED if n in given}
    tables = {dtype: (cos.to(dtype), sin.to(dtype)) for dtype in set(wide.values())}
    return {n: rotated(given[n], *tables[dtype], rows, neighbours) for n, dtype in wide.items()}
