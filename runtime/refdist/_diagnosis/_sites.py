"""The line of the user's program from which a call came."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import sysconfig
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

import torch
from typing_extensions import deprecated

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
TORCH = os.path.dirname(torch.__file__) + os.sep
INSTALLED = (
    *{sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")},
    "<frozen",
)
_LAUNCHER = f"{PACKAGE}_launch{os.sep}"
# Through these, a program's own call of a collective reaches its group.
_DOORS = (
    PACKAGE,
    contextlib.__file__,
    deprecated.__call__.__code__.co_filename,  # It wraps `all_gather_into_tensor` and others.
    f"{TORCH}overrides.py",
    *(f"{TORCH}distributed{os.sep}{name}.py" for name in ("distributed_c10d", "c10d_logger")),
)


class Site(NamedTuple):
    file: str
    line: int
    outer: tuple[str, int] | None = None  # The project's own line, if this is in a library.
    is_torchs: bool = False  # The call is that of DDP, FSDP or another part of torch.
    is_batched: bool = False

    def __str__(self) -> str:
        outer = f", called from {self.outer[0]}:{self.outer[1]}" if self.outer else ""
        return f"{self.file}:{self.line}{outer}" if self.line else "an unknown line"


_USERS, _DOOR, _TORCHS, _OUTSIDE = range(4)


@functools.cache
def _kind(file: str) -> int:
    if file.startswith(_LAUNCHER):
        return _OUTSIDE
    return _DOOR if file.startswith(_DOORS) else _TORCHS if file.startswith(TORCH) else _USERS


def users_frames() -> Iterator[FrameType]:
    """Those of this thread that are neither torch's nor refdist's, from the innermost."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and (kind := _kind(frame.f_code.co_filename)) != _OUTSIDE:
        if kind == _USERS:
            yield frame
        frame = frame.f_back


def calling_site() -> Site:
    """The innermost line that is the user's, or failing that, torch's."""
    frame: FrameType | None = sys._getframe(1)
    place, is_torchs, is_batched = ("", 0), False, False
    while frame is not None and (kind := _kind((code := frame.f_code).co_filename)) != _USERS:
        if code.co_name == "batch_isend_irecv":
            is_batched = True
        elif kind == _TORCHS and not is_torchs:
            place, is_torchs = (code.co_filename, frame.f_lineno), True
        frame = None if kind == _OUTSIDE else frame.f_back
    if frame is None:
        return Site(*place, None, is_torchs, is_batched)
    file, outer = frame.f_code.co_filename, None
    if file.startswith(INSTALLED):
        own = (each for each in users_frames() if not each.f_code.co_filename.startswith(INSTALLED))
        outer = next(((each.f_code.co_filename, each.f_lineno) for each in own), None)
    return Site(file, frame.f_lineno, outer, is_torchs, is_batched)
