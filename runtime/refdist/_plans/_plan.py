"""One rank's part in all the calls of one shape. It holds no tensor, so it can be kept."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import torch

from ._reduce_op import HALVES, INTEGERS, ReduceOp


class Block(NamedTuple):
    """Consecutive elements of one of the call's tensors, as they lie once that is contiguous."""

    tensor: int  # Its position among those in the arguments.
    start: int
    shape: torch.Size


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    text: str = ""  # As errors show the call.
    dtype: torch.dtype | None = None  # This and the device are those of all its tensors.
    device: torch.device | None = None
    tensors: int = 0
    outputs: tuple[int, ...] = ()  # The tensors that a `Work` gives as its result.
    timeout: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Collective(Plan):
    """`sends[j]` goes to rank j, and `receives[i]` comes from rank i.

    With `op`, every entry of `receives` is the same block, into which all that arrives is reduced.
    """

    kind: str
    rank: int
    sends: tuple[Block | None, ...]
    receives: tuple[Block | None, ...]
    op: ReduceOp | None = None
    root: int | None = None

    @property
    def is_shared(self) -> bool:
        """Whether what a rank sends is the same for every receiver."""
        return self.kind in ("all_reduce", "broadcast", "all_gather", "all_gather_single")

    @cached_property
    def signature(self) -> int:
        """The ranks agree if this is equal on all, and their balances sum to zero."""
        shape = self.sends[0].shape if self.kind == "all_reduce" and self.sends[0] else None
        return digest(self.kind, self.dtype, self.op and self.op._name, self.root, shape)

    @cached_property
    def balance(self) -> int:
        sent = (digest(self.rank, j, b.shape) for j, b in enumerate(self.sends) if b)
        received = (digest(i, self.rank, b.shape) for i, b in enumerate(self.receives) if b)
        return sum(sent) - sum(received)

    @cached_property
    def reads(self) -> frozenset[int]:
        return frozenset(each.tensor for each in self.sends if each)

    @cached_property
    def writes(self) -> frozenset[int]:
        return frozenset(each.tensor for each in self.receives if each)

    @cached_property
    def working_dtype(self) -> torch.dtype | None:
        """Wider where a step before the end would overflow or round."""
        name = self.op and self.op._name
        if name == "AVG" and self.dtype in INTEGERS:
            return torch.int64
        return torch.float32 if name == "PREMUL_SUM" and self.dtype in HALVES else self.dtype

    @property
    def is_direct(self) -> bool:
        """Whether plain tensors need no step before or after the transport."""
        name = self.op and self.op._name
        return name != "PREMUL_SUM" and not (name == "AVG" and self.dtype in INTEGERS)


@dataclass(frozen=True, eq=False, kw_only=True)
class Message(Plan):
    """One end of a message. Negative tags are refdist's own."""

    dtype: torch.dtype = torch.uint8
    shape: torch.Size
    peer: int | None  # None takes a message from any rank.
    tag: int
    is_send: bool
    tensors: int = 1
    outputs: tuple[int, ...] = (0,)

    is_direct = True

    @cached_property
    def signature(self) -> int:
        return digest(self.dtype, self.shape)


@lru_cache(maxsize=8192)
def digest(*parts: object) -> int:
    """`hash` differs between processes, and is so nearly linear that sums of it would cancel."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())
