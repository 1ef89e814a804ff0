"""Linear and embedding layers whose weights are sharded over a group.

Each is cut from a whole torch layer, so that with one seed its values do not depend on the number
of ranks. Weights have torch's layout.
"""

from __future__ import annotations

from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._api._world import AnyGroup
from .._arguments import integer
from . import _checks as check
from ._checkpoints import as_block
from ._placements import Placement
from ._shards import Shards
from ._torch_hooks import register

Device = torch.device | str | None


class _Sharded(nn.Module):
    weight: nn.Parameter
    _dim: int  # Of the weight, along which it is cut.

    @classmethod
    def _blank(cls) -> Self:
        nn.Module.__init__(self := cls.__new__(cls))
        return self

    def _cut(self, whole: Tensor, dim: int | None) -> nn.Parameter:
        part = whole.detach() if dim is None else self._shards.block(whole.detach(), dim)
        return nn.Parameter(part.clone(memory_format=torch.contiguous_format), whole.requires_grad)

    def _take(self, shards: Shards, weight: Tensor, name: str) -> None:
        shards.width(weight.shape[self._dim], name)
        self._shards = shards
        self.weight = self._cut(weight, self._dim)
        self._block_shape = self.weight.shape
        if shards.size > 1:
            self.register_state_dict_post_hook(_mark_blocks)  # type: ignore[no-untyped-call]
        self._register()

    def _register(self) -> None:
        if self._shards.size > 1:
            register(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._register()

    def _blocks(self) -> dict[str, tuple[Tensor, Placement]]:
        """By shape, since pruning and parametrizations rename them. A row layer's bias is whole."""
        dims = {self._block_shape: self._dim} | ({} if self._dim else {self._block_shape[:1]: 0})
        return {
            name: (each, Placement(self._shards, dims[each.shape]))
            for name, each in (*self.named_parameters(), *self.named_buffers())
            if each.shape in dims and (each.dim() > 1 or "bias" in name)
        }

    def full_weight(self) -> Tensor:
        """A copy of the whole weight. All ranks of the group call this together."""
        return self._shards.joined(self.weight.detach(), self._dim).clone()

    def extra_repr(self) -> str:
        return f"weight={list(self.weight.shape)}, block {self._shards.rank} of {self._shards.size}"


def _mark_blocks(layer: _Sharded, state: dict[str, Tensor], prefix: str, _: object) -> None:
    for name, (_, placement) in layer._blocks().items():
        if prefix + name in state:
            state[prefix + name] = as_block(state[prefix + name], placement)


class _Linear(_Sharded):
    bias: nn.Parameter | None

    def _fill(self, shards: Shards, weight: Tensor, bias: Tensor | None, gather_out: bool) -> Self:
        self.out_features, self.in_features = weight.shape
        self.gather_out = check.flag(gather_out, "gather_out")
        self._take(shards, weight, ("out_features", "in_features")[self._dim])
        cut = None if bias is None else self._cut(bias, None if self._dim else 0)
        self.register_parameter("bias", cut)
        return self

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        gather_out: bool = True,
        group: AnyGroup | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        sizes = (
            check.positive(in_features, "in_features"),
            check.positive(out_features, "out_features"),
        )
        whole, shards = nn.Linear(*sizes, bias, device, dtype), Shards.over(group)
        self._fill(shards, whole.weight, whole.bias, gather_out)
        self._agree_on_bias()

    @classmethod
    def from_linear(
        cls, linear: nn.Linear, *, gather_out: bool = True, group: AnyGroup | None = None
    ) -> Self:
        """This rank's block of a layer that is the same on all ranks."""
        if not isinstance(linear, nn.Linear):
            raise TypeError(f"`linear` must be a torch.nn.Linear, not {type(linear).__name__}")
        return cls._blank()._fill(Shards.over(group), linear.weight, linear.bias, gather_out)

    def _agree_on_bias(self) -> None:
        """A bias that every rank holds whole must not depend on each one's own seed."""
        if self._dim and self.bias is not None and self._shards.group and not self.bias.is_meta:
            self._shards.group.broadcast(self.bias, 0)

    def full_bias(self) -> Tensor | None:
        """A copy of the whole bias. All ranks of the group call this together."""
        if self.bias is None:
            return None
        return (
            (self.bias if self._dim else self._shards.joined(self.bias.detach())).detach().clone()
        )

    def _width_of(self, x: Tensor, *allowed: int) -> int:
        if check.tensor(x, "x").dim() == 0 or x.shape[-1] not in allowed:
            widths = " or ".join(map(str, dict.fromkeys(allowed)))
            raise ValueError(f"`x` has shape {list(x.shape)}, but its last size must be {widths}")
        if x.dtype != self.weight.dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"`x` is {x.dtype}, but the weight is {self.weight.dtype}")
        return x.shape[-1]


class ColumnParallelLinear(_Linear):
    """Each rank computes a block of the output features, and with `gather_out` gets them all."""

    _dim = 0

    def forward(self, x: Tensor) -> Tensor:
        self._width_of(x, self.in_features)
        block = F.linear(self._shards.shared(x), self.weight, self.bias)
        return self._shards.joined(block) if self.gather_out else block


class RowParallelLinear(_Linear):
    """Each rank takes a block of the input features: from the whole input, or already cut.

    Without `gather_out`, the result is this rank's partial sum, with no bias.
    """

    _dim = 1

    def forward(self, x: Tensor) -> Tensor:
        is_whole = self._width_of(x, self.in_features, self.weight.shape[1]) == self.in_features
        partial = F.linear(self._shards.block(x) if is_whole else x, self.weight)
        if not self.gather_out:
            return partial
        total = self._shards.summed(partial)
        return total if self.bias is None else total + self.bias.to(total.dtype)


class VocabParallelEmbedding(_Sharded):
    """Each rank holds a block of the vocabulary, and all get the whole result."""

    _dim = 0

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        group: AnyGroup | None = None,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        count = check.positive(num_embeddings, "num_embeddings")
        if padding_idx is not None and not -count <= integer(padding_idx, "padding_idx") < count:
            raise ValueError(f"`padding_idx` is {padding_idx}, which is outside the vocabulary")
        width = check.positive(embedding_dim, "embedding_dim")
        whole = nn.Embedding(count, width, padding_idx, device=device, dtype=dtype)
        self._fill(Shards.over(group), whole.weight, whole.padding_idx)

    @classmethod
    def from_embedding(cls, embedding: nn.Embedding, *, group: AnyGroup | None = None) -> Self:
        """This rank's block of a layer that is the same on all ranks."""
        if not isinstance(embedding, nn.Embedding):
            raise TypeError(
                f"`embedding` must be a torch.nn.Embedding, not {type(embedding).__name__}"
            )
        if embedding.max_norm is not None or embedding.scale_grad_by_freq or embedding.sparse:
            raise ValueError("`embedding` must not use max_norm, scale_grad_by_freq or sparse")
        return cls._blank()._fill(Shards.over(group), embedding.weight, embedding.padding_idx)

    def _fill(self, shards: Shards, weight: Tensor, padding_idx: int | None) -> Self:
        self.num_embeddings, self.embedding_dim = weight.shape
        self.padding_idx = padding_idx
        self._take(shards, weight, "num_embeddings")
        return self

    def forward(self, x: Tensor) -> Tensor:
        count = len(self.weight)
        first = self._shards.rank * count
        ids = check.indices(x, "x", self.num_embeddings) - first
        is_foreign = (ids < 0) | (ids >= count)
        padding = -1 if self.padding_idx is None else self.padding_idx - first
        own_padding = padding if 0 <= padding < count else None
        found = F.embedding(ids.masked_fill(is_foreign, 0), self.weight, own_padding)
        return self._shards.summed(found.masked_fill(is_foreign.unsqueeze(-1), 0))
