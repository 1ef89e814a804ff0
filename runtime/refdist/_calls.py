"""One rank's part in a call, in the one form that every backend carries out."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from types import FrameType

import torch
from torch import Tensor

from ._reduce_op import ReduceOp

_OURS = os.path.dirname(__file__) + os.sep
_LIBRARIES = (_OURS, os.path.dirname(torch.__file__) + os.sep, contextlib.__file__)
# In these, whatever a rank sends is the same for every receiver.
_SHARED = ("broadcast", "all_gather", "all_gather_into_tensor")


@dataclass(slots=True, kw_only=True)
class Request:
    name: str
    arguments: dict[str, object]  # As errors show them.
    tensor: Tensor | None = None  # Its dtype and device are those of all the others.
    timeout: float | None = None
    site: str | None = None

    def pin(self) -> None:
        """Note the user's line. Only the thread that made the call can do this."""
        self.site = self.site or _site()

    def describe(self) -> str:
        self.pin()
        arguments = ", ".join(f"{name}={_shown(each)}" for name, each in self.arguments.items())
        return f"{self.name}({arguments}) at {self.site}"


@dataclass(slots=True, kw_only=True)
class Call(Request):
    """A collective: `sends[j]` goes to rank j, and `receives[i]` comes from rank i.

    With `op`, every entry of `receives` is the same tensor, into which all that arrives is reduced.
    """

    sends: Sequence[Tensor | None]
    receives: Sequence[Tensor | None]
    op: ReduceOp | None = None
    root: int | None = None
    shown_as: Request | None = None  # The user's call, for which this one is made.

    @property
    def is_shared(self) -> bool:
        return self.name in _SHARED

    def claim(self, rank: int) -> tuple[int, int]:
        """The ranks agree if the first number is equal on all, and the second sums to zero."""
        if self.name == "all_reduce":
            assert self.tensor is not None and self.op is not None
            return all_reduce_signature(self.tensor.dtype, self.op, self.tensor.shape), 0
        dtype = None if self.tensor is None else self.tensor.dtype
        balance = 0
        for other, (sent, received) in enumerate(zip(self.sends, self.receives, strict=True)):
            balance += 0 if sent is None else digest(rank, other, sent.shape)
            balance -= 0 if received is None else digest(other, rank, received.shape)
        return digest(self.name, dtype, self.op and self.op._name, self.root), balance


@dataclass(slots=True, kw_only=True)
class Transfer(Request):
    """One end of a message. Negative tags are refdist's own."""

    data: Tensor
    peer: int | None  # None takes a message from any rank.
    tag: int
    is_send: bool

    @property
    def claim(self) -> int:
        return digest(self.data.dtype, self.data.shape)


def all_reduce_signature(dtype: torch.dtype, op: ReduceOp, shape: torch.Size) -> int:
    return digest("all_reduce", dtype, op._name, shape)


@lru_cache(maxsize=8192)
def digest(*parts: object) -> int:
    """`hash` differs between processes, and is so nearly linear that sums of it would cancel."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest())


def _shown(value: object) -> str:
    if isinstance(value, Tensor):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
    if isinstance(value, list | tuple):
        return f"[{', '.join([*map(_shown, value[:16]), *['...'] * (len(value) > 16)])}]"
    return repr(value).removeprefix("ReduceOp.")


def _site() -> str:
    """The innermost line that is the user's, or failing that, torch's."""
    frame: FrameType | None = sys._getframe(1)
    fallback = None
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith(_LIBRARIES):
            return f"{file}:{frame.f_lineno}"
        if fallback is None and not file.startswith(_OURS):
            fallback = f"{file}:{frame.f_lineno}"
        frame = frame.f_back
    return fallback or "an unknown line"
