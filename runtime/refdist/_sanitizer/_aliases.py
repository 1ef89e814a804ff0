"""Find the other tensors that lie in the memory of a call's tensor.

A storage counts its tensors, and does not list them. So they are looked for among the caller's
variables, and if some are still missing, among all of Python's objects.
"""

from __future__ import annotations

import gc
import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from .._diagnosis._sites import Site, users_frames
from ._tripwire import WATCHABLE, shares_storage
from ._variables import NEAR_FRAMES, variables

# The search of all objects takes up to some tens of milliseconds, so a line gets only this many.
SEARCHES, STRICT_SEARCHES = 2, 16
_PRIVATE = "_is_refdists"

_use_count = vars(torch._C)["_storage_Use_Count"]
_searches: Counter[Site] = Counter()


def private_alias(tensor: Tensor) -> Tensor:
    """For the backend to write through. No search finds it, and its writes are not counted."""
    setattr(alias := tensor.data, _PRIVATE, True)
    return alias


def aliases(known: list[Tensor], site: Site, is_strict: bool) -> list[Tensor]:
    """The `known` tensors share a storage. This gives others that do, apart from their bases."""
    tensor, found = known[0], list[Tensor]()
    seen = {id(each) for one in known for each in (one, one._base) if each is not None}
    count = _use_count(tensor.untyped_storage()._cdata) - 1  # The storage's own object has one.
    if len(seen) < count:
        found += _new_among(_near_values(), tensor, seen)
    if len(seen) < count and _searches[site] < (STRICT_SEARCHES if is_strict else SEARCHES):
        _searches[site] += 1
        found += _new_among(gc.get_objects(), tensor, seen)
    return found


def _near_values() -> list[object]:
    frames = itertools.islice(users_frames(), NEAR_FRAMES)
    return [each for frame in frames for each in variables(frame).values()]


def _new_among(values: list[Any], tensor: Tensor, seen: set[int]) -> Iterator[Tensor]:
    """With their gradients, for which Python has no object until it is asked for one."""
    # Not every class can be hashed.
    tensors = [
        each for each in values if issubclass(type(each), Tensor) and type(each) in WATCHABLE
    ]
    gradients = [each.grad for each in tensors if each.is_leaf]
    for each in (*tensors, *(each for each in gradients if type(each) in WATCHABLE)):
        if id(each) not in seen and shares_storage(each, tensor):
            seen.add(id(each))
            if not hasattr(each, _PRIVATE) and not hasattr(each._base, _PRIVATE):
                yield each
