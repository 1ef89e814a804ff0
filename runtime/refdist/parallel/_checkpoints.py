"""Tell `torch.distributed.checkpoint` which block of a whole tensor a rank holds.

Otherwise it takes the ranks' blocks for copies of one tensor, and keeps only one of them.
"""

from __future__ import annotations

import importlib
import re
import sys
from typing import Any

import torch
from torch import Tensor

from ._placements import Placement

# Where torch.distributed.checkpoint uses a tensor in a way that its protocol does not cover.
_ASKS_SIZE = ("torch.distributed.checkpoint.default_planner", "size")
_STAGES = ("torch.distributed.checkpoint._state_dict_stager", "new_empty")
_STAGES_INTO = ("torch.distributed._state_dict_utils", "copy_")
_BY_ELEMENT = re.compile(
    r"clone|detach|contiguous|to|cpu|double|float|half|bfloat16|lerp|(__r?)?(add|sub|mul|(true)?div)(__)?"
)


class Block(Tensor):
    """A plain tensor in all else. Its copies and sums are blocks, and its pickle is plain."""

    placement: Placement

    @classmethod
    def __torch_function__(
        cls, func: Any, types: object, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        use = sys._getframe(1).f_globals.get("__name__"), getattr(func, "__name__", None)
        with torch._C.DisableTorchFunctionSubclass():
            result = args[0].whole_shape if use == _ASKS_SIZE else func(*args, **kwargs or {})
            source = next((each for each in args if isinstance(each, Block)), None)
            if source is not None and type(result) is Tensor and not result.requires_grad:
                is_alike = _BY_ELEMENT.fullmatch(use[1] or "") and result.shape == source.shape
                if is_alike or use in (_STAGES, _STAGES_INTO):  # Those are for `async_save`.
                    _mark(result, source.placement)
        return result

    def __setattr__(self, name: str, value: object) -> None:
        if name == "_is_param":  # All that `Parameter(block)` does to a subclass.
            del self.placement
            name, value = "__class__", torch.nn.Parameter
        super().__setattr__(name, value)

    @property
    def whole_shape(self) -> torch.Size:
        shards, dim = self.placement
        return torch.Size([n * shards.size if d == dim else n for d, n in enumerate(self.shape)])

    def __create_chunk_list__(self) -> list[Any]:
        shards, dim = self.placement
        offsets = torch.Size([n * shards.rank if d == dim else 0 for d, n in enumerate(self.shape)])
        return [_part("metadata").ChunkStorageMetadata(offsets, self.shape)]

    def __create_write_items__(self, name: str, _: object) -> list[Any]:
        planner, metadata = _part("planner"), _part("metadata")
        (chunk,) = self.__create_chunk_list__()
        properties = metadata.TensorProperties.create_from_tensor(self)
        data = planner.TensorWriteData(chunk, properties, self.whole_shape)
        index = metadata.MetadataIndex(name, chunk.offsets)
        return [planner.WriteItem(index, planner.WriteItemType.SHARD, tensor_data=data)]

    def __get_tensor_shard__(self, index: object) -> Tensor:
        return self.data

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.data.__reduce_ex__(protocol)  # type: ignore[no-untyped-call]

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return self.clone()

    def __repr__(self, **options: Any) -> str:  # type: ignore[override]
        return repr(self.data)


def _part(name: str) -> Any:
    """The package takes a second to import, and whoever calls these methods has done that."""
    return importlib.import_module(f"torch.distributed.checkpoint.{name}")


def plain_of(tensor: Tensor) -> Tensor:
    return tensor.data if isinstance(tensor, Block) else tensor


def as_block(tensor: Tensor, placement: Placement) -> Tensor:
    """It shares the tensor's memory."""
    if type(tensor) not in (Tensor, Block):
        return tensor
    return _mark(plain_of(tensor).detach(), placement)


def _mark(tensor: Any, placement: Placement) -> Tensor:
    tensor.__class__ = Block
    tensor.placement = placement
    block: Tensor = tensor
    return block
