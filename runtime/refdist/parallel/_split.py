"""`split`: a sharded linear or embedding operation in one call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

from .._api._world import AnyGroup
from .._arguments import integer
from . import _checks as check
from ._layers import ColumnParallelLinear, RowParallelLinear, VocabParallelEmbedding
from ._scope import get_split_scope, next_name
from ._shards import Shards

Initial = Tensor | Callable[[Tensor], object] | None
_LAYERS = {
    ("embedding", 0): VocabParallelEmbedding,
    ("linear", 0): RowParallelLinear,
    ("linear", 1): ColumnParallelLinear,
}


def split(
    x: Tensor,
    size: tuple[int, int],
    operation: Literal["linear", "embedding"],
    axis: int = 0,
    num_partitions: int = 1,
    gather_out: bool = True,
    weight_attr: Initial = None,
    bias_attr: Initial | Literal[False] = None,
    name: str | None = None,
    *,
    group: AnyGroup | None = None,
) -> Tensor:
    """Apply a weight of the whole shape `size`, cut along `axis` into one block for each rank.

    `size` is (in, out) or (vocabulary, width). The first call with a `name` makes the parameters in
    the current `SplitScope`, and later ones reuse them.
    """
    check.tensor(x, "x")
    if not isinstance(size, tuple | list) or len(size) != 2:
        raise TypeError(f"`size` must be a pair of integers, not {size!r}")
    size = check.positive(size[0], "size[0]"), check.positive(size[1], "size[1]")
    if operation not in ("linear", "embedding"):
        raise ValueError(f'`operation` must be "linear" or "embedding", not {operation!r}')
    if (operation, integer(axis, "axis")) not in _LAYERS:
        allowed = "0 or 1" if operation == "linear" else "0"
        raise ValueError(f"`axis` must be {allowed} for {operation}, not {axis}")
    if operation == "embedding" and bias_attr is not None and bias_attr is not False:
        raise ValueError("`bias_attr` is given, but an embedding has no bias")
    shards = _shards(num_partitions, group)
    shards.width(size[axis], f"size[{axis}]")
    has_bias = operation == "linear" and bias_attr is not False
    kind = _LAYERS[operation, axis]
    settings = (kind, size, shards.group, has_bias)
    owner, key = _place(next_name() if name is None else name)
    layer = owner._modules.get(key)
    if layer is None:
        with torch.inference_mode(False):  # The first call may be one that only evaluates.
            weight = _whole(weight_attr, "weight_attr", size, _like(x), nn.init.xavier_uniform_)
            if operation == "embedding":
                layer = VocabParallelEmbedding._blank()._fill(shards, weight, None)
            else:
                linear = (ColumnParallelLinear if axis else RowParallelLinear)._blank()
                given = None if bias_attr is False else bias_attr
                bias = (
                    _whole(given, "bias_attr", size[1:], weight, nn.init.zeros_)
                    if has_bias
                    else None
                )
                layer = linear._fill(shards, weight.T, bias, gather_out)
                if callable(bias_attr):
                    linear._agree_on_bias()
            layer.requires_grad_()
        owner.add_module(key, layer)
    if _settings_of(layer) != settings:
        raise ValueError(
            f"`name` is {name or key!r}, which is taken by a layer with another size, operation, "
            "axis, bias or group"
        )
    if operation == "linear":
        layer.gather_out = check.flag(gather_out, "gather_out")  # type: ignore[assignment]
    result: Tensor = layer(x)
    return result


def _shards(num_partitions: int, group: AnyGroup | None) -> Shards:
    if check.positive(num_partitions, "num_partitions") == 1:
        return Shards(None)
    if (shards := Shards.over(group)).size != num_partitions:
        raise ValueError(
            f"`num_partitions` is {num_partitions}, but must be 1 or the group's {shards.size}"
        )
    return shards


def _settings_of(layer: nn.Module) -> tuple[object, ...] | None:
    if isinstance(layer, VocabParallelEmbedding):
        return type(layer), (layer.num_embeddings, layer.embedding_dim), layer._shards.group, False
    if isinstance(layer, ColumnParallelLinear | RowParallelLinear):
        size = layer.in_features, layer.out_features
        return type(layer), size, layer._shards.group, layer.bias is not None
    return None


def _place(name: str) -> tuple[nn.Module, str]:
    """The module that holds a layer with this dotted name, and the name's last part."""
    if not isinstance(name, str):
        raise TypeError(f"`name` must be a string, not {name!r}")
    owner: nn.Module = get_split_scope()
    *outer, last = parts = name.split(".")
    if not all(parts) or any(hasattr(nn.Module(), part) for part in parts):
        raise ValueError(f"`name` cannot be {name!r}, because a torch module cannot have that name")
    for part in outer:
        if part not in owner._modules:
            owner.add_module(part, nn.Module())
        owner = owner.get_submodule(part)
    return owner, last


def _like(x: Tensor) -> Tensor:
    """Under autocast the input may be in half precision while parameters should not."""
    is_model = x.is_floating_point() and not torch.is_autocast_enabled(x.device.type)
    return torch.empty(0, dtype=x.dtype if is_model else None, device=x.device)


def _whole(
    given: Initial,
    name: str,
    shape: tuple[int, ...],
    like: Tensor,
    default: Callable[[Tensor], object],
) -> Tensor:
    if given is None or callable(given):
        with torch.no_grad():
            made = (given or default)(empty := like.new_zeros(shape))
        given = made if isinstance(made, Tensor) else empty
    if not isinstance(given, Tensor) or not given.is_floating_point():
        raise TypeError(f"`{name}` must be None, an initialiser or a floating-point tensor")
    if given.shape != shape:
        raise ValueError(f"`{name}` has shape {list(given.shape)}, but must have {list(shape)}")
    return given.to(like.device)
