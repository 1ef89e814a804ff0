"""Check the arguments of a call. Each error names the argument."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import SupportsIndex

import torch
from torch import Tensor

DEFAULT_TIMEOUT = 1800.0
_MAX_TAG = 2**31 - 1


def readable(tensor: Tensor, name: str) -> Tensor:
    """A tensor whose values really lie in its own memory, detached from autograd."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"`{name}` must be a tensor, not {type(tensor).__name__}")
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:  # pyright: ignore[reportAttributeAccessIssue]
        raise TypeError(
            f"`{name}` is a {type(tensor).__name__}, a tensor subclass without storage of its own; "
            "pass the plain tensor inside it, as a DTensor's to_local() gives"
        )
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
        raise TypeError(f"`{name}` is sparse, nested or quantized; pass a dense tensor")
    if not tensor.is_meta and tensor.numel() and not _has_storage(tensor):
        raise ValueError(f"`{name}` has no storage for its values, as when that has been freed")
    return tensor.detach() if tensor.requires_grad else tensor


def _has_storage(tensor: Tensor) -> bool:
    last = tensor.numel() - 1
    if not tensor.is_contiguous():
        last = sum((n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True))
    try:
        room = tensor.untyped_storage().nbytes() // tensor.itemsize
        return tensor.data_ptr() != 0 and bool(tensor.storage_offset() + last < room)
    except RuntimeError:  # As inside `torch.vmap`.
        return False


def writable(tensor: Tensor, name: str) -> Tensor:
    tensor = readable(tensor, name)
    if not tensor.is_contiguous() and any(
        n > 1 and step == 0 for n, step in zip(tensor.shape, tensor.stride(), strict=True)
    ):
        raise ValueError(f"`{name}` is an expanded view, so it cannot hold a result; clone it")
    return tensor


def alike(tensor: Tensor, name: str, model: Tensor) -> Tensor:
    if tensor.dtype is not model.dtype or tensor.device != model.device:
        raise ValueError(
            f"`{name}` is {tensor.dtype} on {tensor.device}, "
            f"but the call's other tensors are {model.dtype} on {model.device}"
        )
    return tensor


def one_each(
    tensors: Sequence[Tensor] | None, name: str, size: int, model: Tensor | None, is_output: bool
) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"`{name}` must be a list of tensors, not {type(tensors).__name__}")
    if len(tensors) != size:
        raise ValueError(
            f"`{name}` must hold {size} tensors, one for each rank, not {len(tensors)}"
        )
    check = writable if is_output else readable
    found = [check(each, f"{name}[{i}]") for i, each in enumerate(tensors)]
    model = found[0] if model is None else model
    return [alike(each, f"{name}[{i}]", model) for i, each in enumerate(found)]


def blocks(whole: Tensor, name: str, size: int, part: Tensor) -> Sequence[Tensor]:
    """Views of a tensor that holds one `part` for each rank: stacked, concatenated or flat."""
    stacked = (size, *part.shape)
    joined = (size * len(part), *part.shape[1:]) if part.dim() else stacked
    if whole.shape not in (stacked, joined, (size * part.numel(),)):
        raise ValueError(
            f"`{name}` has shape {list(whole.shape)}, but {size} blocks of shape "
            f"{list(part.shape)} need {list(joined)} or {list(stacked)}"
        )
    return alike(whole, name, part).view(stacked).unbind()


def rows(whole: Tensor, name: str, size: int, splits: Sequence[int] | None) -> Sequence[Tensor]:
    """Views of consecutive rows, one for each rank."""
    if not whole.dim():
        raise ValueError(f"`{name}` must have at least one dimension")
    if splits is None or not len(splits):
        if len(whole) % size:
            raise ValueError(
                f"`{name}` has {len(whole)} rows, which do not divide among {size} ranks; "
                f"give `{name}_split_sizes`"
            )
        splits = [len(whole) // size] * size
    counts = [integer(each, f"{name}_split_sizes") for each in splits]
    if len(counts) != size or min(counts) < 0 or sum(counts) != len(whole):
        raise ValueError(
            f"`{name}_split_sizes` must be {size} sizes that add up to the {len(whole)} rows "
            f"of `{name}`, not {counts}"
        )
    return whole.split_with_sizes(counts)


def integer(value: SupportsIndex, name: str) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"`{name}` must be an integer, not {value!r}")
    return operator.index(value)


def rank_in(rank: SupportsIndex, name: str, size: int) -> int:
    if not 0 <= (number := integer(rank, name)) < size:
        raise ValueError(f"`{name}` is {number}, but the ranks are 0 to {size - 1}")
    return number


def distinct_ranks(ranks: Iterable[int], name: str, size: int) -> tuple[int, ...]:
    if not isinstance(ranks, Iterable):
        raise TypeError(f"`{name}` must be a list of ranks, not {ranks!r}")
    found = tuple(rank_in(each, f"{name}[{i}]", size) for i, each in enumerate(ranks))
    if not found or len(set(found)) < len(found):
        raise ValueError(f"`{name}` must name one or more ranks, each once, not {list(found)}")
    return found


def message_tag(tag: int) -> int:
    if not 0 <= (tag := integer(tag, "tag")) <= _MAX_TAG:
        raise ValueError(f"`tag` must be from 0 to {_MAX_TAG}, not {tag}")
    return tag


def seconds(timeout: timedelta | float | None, default: float = DEFAULT_TIMEOUT) -> float:
    if timeout is None:
        return default
    if isinstance(timeout, bool) or not isinstance(timeout, timedelta | int | float):
        raise TypeError(f"`timeout` must be a timedelta or a number of seconds, not {timeout!r}")
    found = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if not found > 0:
        raise ValueError(f"`timeout` must be more than zero, not {timeout!r}")
    return min(found, 1e9)
