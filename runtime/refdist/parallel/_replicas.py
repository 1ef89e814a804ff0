"""Check that tensors which should be the same on all ranks are."""

from __future__ import annotations

import ctypes
import zlib
from collections.abc import Iterable, Mapping
from typing import Any

from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from .._api._objects import all_gather_object
from .._api._world import AnyGroup
from .._diagnosis._sites import calling_site
from .._errors import listed, report
from .._plans._staging import plain
from . import _checks as check
from ._placements import placements
from ._shards import own_group

Several = Mapping[str, Tensor | None] | Iterable[Tensor | None] | Iterable[tuple[str, Tensor]]
Tensors = nn.Module | Tensor | Several
_ADVICE = (
    "Look for a step that only some ranks take, a value that depends on the rank or on chance, "
    "or a forward pass that goes around DDP."
)


def assert_replicated(module_or_tensors: Tensors, group: AnyGroup | None = None) -> None:
    """Raise `AssertionError` on all ranks, naming the first tensor that is not the same on them.

    All ranks of the group call this together. A block of a parallel layer is compared only among
    the ranks that hold the same one.
    """
    __tracebackhide__ = True
    members = own_group(group)
    named, known = _named(module_or_tensors), placements()
    blocks = {n: known[id(each)].shards.rank for n, each in named.items() if id(each) in known}
    whole = {name: _dense(each) for name, each in named.items() if each is not None}
    own = {name: (blocks.get(name), _kind(t), checksum(t)) for name, t in whole.items()}

    def gathered(value: object) -> dict[int, Any]:
        all_gather_object(values := list[Any]([None] * members.size()), value, members)
        return dict(zip(members._ranks, values, strict=True))

    everyones = gathered(own)
    for name in {name: None for each in everyones.values() for name in each}:
        found = {rank: each.get(name) for rank, each in everyones.items()}
        firsts = {each[0]: each for each in reversed(found.values()) if each}
        if any(each is None or each != firsts[each[0]] for each in found.values()):
            values = gathered(whole[name].cpu().clone() if name in whole else None)
            lines = _differences(values, {rank: each and each[0] for rank, each in found.items()})
            headline = f"`{name}` is not the same on all ranks, at {calling_site()}:"
            raise AssertionError(report(headline, [*lines, _ADVICE]))


def _named(given: Tensors) -> dict[str, Tensor | None]:
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(given, DistributedDataParallel):
        # It copies the first rank's buffers as a forward pass starts, and they then drift again.
        pairs = _named(given.module).items()
        if given.broadcast_buffers:
            pairs = given.module.named_parameters()
        pairs = [each for each in pairs if each[0] not in given.parameters_to_ignore]
    elif isinstance(given, nn.Module):
        pairs = [*given.named_parameters(), *given.named_buffers()]
    elif isinstance(given, Tensor):
        pairs = [("the tensor", given)]
    elif isinstance(given, Mapping):
        pairs = given.items()
    elif isinstance(given, Iterable):
        items = enumerate(given)
        pairs = [e if isinstance(e, tuple) and len(e) == 2 else (f"[{i}]", e) for i, e in items]
    else:
        raise TypeError(f"`module_or_tensors` must be a module or tensors, not {given!r}")
    return {str(n): None if each is None else check.tensor(each, str(n)) for n, each in pairs}


def _dense(tensor: Tensor) -> Tensor:
    """A DTensor's shards differ by right, so its whole value is compared."""
    whole: Tensor = getattr(tensor, "full_tensor", tensor.detach)()
    return whole.detach().to_dense()


def _kind(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}"


def checksum(tensor: Tensor) -> int:
    data = plain(tensor.detach().cpu())
    header = zlib.crc32(_kind(data).encode())
    return zlib.crc32((ctypes.c_char * data.nbytes).from_address(data.data_ptr()), header)


def _differences(values: dict[int, Tensor | None], blocks: dict[int, object]) -> list[str]:
    ranks_by_fault: dict[str, list[int]] = {}
    for rank, value in values.items():
        first = next(each for each in values if blocks[each] == blocks[rank])
        if fault := _fault(value, values[first], first):
            ranks_by_fault.setdefault(fault, []).append(rank)
    return [f"{listed(ranks)}: {fault}" for fault, ranks in ranks_by_fault.items()]


def _fault(own: Tensor | None, theirs: Tensor | None, first: int) -> str | None:
    if own is None or theirs is None:
        return "there is no such tensor" if own is None else f"rank {first} has no such tensor"
    if _kind(own) != _kind(theirs):
        return f"it is {_kind(own)}, and on rank {first} {_kind(theirs)}"
    if checksum(own) == checksum(theirs):
        return None
    wide = [each if each.is_complex() else each.double() for each in (own, theirs)]
    is_odd = (own != theirs) & ~(wide[0].isnan() & wide[1].isnan())
    gap = (wide[0] - wide[1])[is_odd].abs().max().item() if is_odd.any() else 0
    count = f"{int(is_odd.sum())} of {own.numel()}"
    return f"{count} values differ from rank {first}'s, by up to {gap:.3g}"
