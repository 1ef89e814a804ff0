"""Which of this process's threads are stuck in a wait, and whether any other could still act."""

from __future__ import annotations

import itertools
import os
import sys
import sysconfig
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from types import FrameType

TICK = 0.05  # The seconds between a waiting thread's looks. `beacon.c` has the same.
_INSTALLED = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib")})
# Where a thread waits for another thread of this process, unless it has a timeout.
_PARKED = {("thread.py", "_worker"), ("_base.py", "result"), ("threading.py", "join")}
_PARKED |= {("threading.py", "_shutdown")}
_serials = itertools.count()


@dataclass
class Stall:
    serial: int = field(default_factory=_serials.__next__)
    since: float = field(default_factory=time.monotonic)
    looks: int = 0  # How often the thread has found that it must go on waiting.
    lines: Sequence[str] = ()
    awaited: Sequence[tuple[int, ...]] = ()  # The processes that could end the wait.


class Helper(threading.Thread):
    """One of refdist's own threads."""

    def __init__(self, job: Callable[[], object]) -> None:
        super().__init__(target=job, name="refdist", daemon=True)
        self.is_busy = True


_stalls: dict[int, Stall] = {}
os.register_at_fork(after_in_child=_stalls.clear)


def look() -> Stall:
    stall = _stalls.get(threading.get_ident()) or _stalls.setdefault(threading.get_ident(), Stall())
    stall.looks += 1
    return stall


def end() -> None:
    _stalls.pop(threading.get_ident(), None)


def survey() -> tuple[list[Stall], bool]:
    """The stalls, and whether no thread beside theirs could make a call."""
    stalls = dict(_stalls)
    threads = {each.ident: each for each in threading.enumerate()}
    frames = sys._current_frames().items()
    is_stuck = all(key in stalls or _is_idle(threads.get(key), frame) for key, frame in frames)
    return list(stalls.values()), is_stuck


def _is_idle(thread: threading.Thread | None, frame: FrameType) -> bool:
    if isinstance(thread, Helper):
        return not thread.is_busy
    frames = [each for each, _ in traceback.walk_stack(frame)]
    installed = list(itertools.takewhile(_is_installed, frames))
    if thread is not None and thread.daemon and len(installed) == len(frames):
        return True  # Libraries keep such threads for progress bars, logs and the like.
    waiting = itertools.takewhile(lambda each: "/threading.py" in each.f_code.co_filename, frames)
    return any(map(_is_parked, installed[: len(list(waiting)) + 1]))


def _is_installed(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith((*_INSTALLED, "<frozen"))


def _is_parked(frame: FrameType) -> bool:
    place = os.path.basename(frame.f_code.co_filename), frame.f_code.co_name
    return place in _PARKED and frame.f_locals.get("timeout") is None
