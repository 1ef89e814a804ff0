"""Cross entropy over logits that are sharded by class."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .._api._world import AnyGroup
from .._arguments import integer
from .._plans._reduce_op import ReduceOp
from . import _checks as check
from ._shards import Shards


class ParallelCrossEntropy(nn.Module):
    """The loss of each token, and 0 at `ignore_index`, without gathering the logits."""

    def __init__(self, *, group: AnyGroup | None = None, ignore_index: int = -100) -> None:
        super().__init__()
        self._shards = Shards.over(group)
        self.ignore_index = integer(ignore_index, "ignore_index")

    def forward(self, logits: Tensor, target: Tensor) -> Tensor:
        """`logits` has this rank's block of the classes last. `target` is the same on all ranks."""
        shards, target = self._shards, check.indices(target, "target")
        if not check.tensor(logits, "logits").is_floating_point():
            raise TypeError(f"`logits` must hold floating-point numbers, not {logits.dtype}")
        if not logits.dim() or not logits.shape[-1] or target.shape != logits.shape[:-1]:
            raise ValueError(
                f"`target` has shape {list(target.shape)}, but must have that of `logits`, "
                f"{list(logits.shape)}, without its last size"
            )
        width, is_ignored = logits.shape[-1], target == self.ignore_index
        wide = logits.to(torch.promote_types(logits.dtype, torch.float32))
        shifted = wide - self._maximum(wide.detach()).unsqueeze(-1)
        labels = check.indices(target.masked_fill(is_ignored, 0), "target", width * shards.size)
        own = labels - shards.rank * width
        is_foreign = (own < 0) | (own >= width)
        # `gather` would keep all the logits for backward, a second time.
        tokens, places = (
            torch.arange(own.numel(), device=own.device),
            own.masked_fill(is_foreign, 0),
        )
        picked = shifted.reshape(-1, width)[tokens, places.flatten()].view(own.shape)
        chosen = shards.summed(picked.masked_fill(is_foreign, 0))
        loss = (shards.summed(shifted.exp().sum(-1)).log() - chosen).masked_fill(is_ignored, 0)
        return loss if torch.is_autocast_enabled(logits.device.type) else loss.to(logits.dtype)

    def _maximum(self, logits: Tensor) -> Tensor:
        """The ranks' widths travel along, so that an uneven split is seen by all of them."""
        width = logits.shape[-1]
        values = torch.cat([logits.amax(-1).flatten(), logits.new_tensor([width, -width])])
        if self._shards.group:
            self._shards.group.all_reduce(values, ReduceOp.MAX)
        widest, narrowest = values[-2:].abs().tolist()
        if widest != narrowest:
            raise ValueError(
                f"`logits` must be equally wide on all ranks, not {narrowest:.0f} to {widest:.0f}"
            )
        return values[:-2].view(logits.shape[:-1])
