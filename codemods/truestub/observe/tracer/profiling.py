"""Tell the recorder of calls through `sys.setprofile`, which coverage.py leaves free."""

from __future__ import annotations

import atexit
import dis
import gc
import threading
from sys import getprofile, setprofile
from types import FrameType

from .recorder import RETURNS, YIELDS, Recorder, Watch

_RETURN, _RESUME = dis.opmap["RETURN_VALUE"], dis.opmap.get("RESUME")
_PAUSES = ("YIELD_VALUE", "YIELD_FROM", "LOAD_CONST")  # Up to 3.10, `await` rests on the last.


def profile(recorder: Recorder) -> None:
    """In this thread, and in those that start later."""
    is_on = True
    known, under_way = recorder.watches.get, recorder.under_way
    new = Watch(profile.__code__, "")  # It stands for code that has not been looked at.

    def notice(frame: FrameType, event: str, value: object) -> None:
        if event == "call":
            watch = known(id(frame.f_code), new)
            if watch is None:
                return
            if watch.skip:
                watch.skip -= 1
            else:
                _start(recorder, frame)
        elif event == "return" and id(frame) in under_way:
            _leave(recorder, frame, value)

    def restore(*_: object) -> None:
        if is_on and getprofile() is None:
            setprofile(notice)

    def stop() -> None:
        nonlocal is_on
        is_on = False
        setprofile(None)

    threading.setprofile(notice)
    # Python drops the hook when the program runs into the limit of recursion.
    gc.callbacks.append(restore)
    atexit.register(stop)
    restore()


def _start(recorder: Recorder, frame: FrameType) -> None:
    try:
        code, offset = frame.f_code, frame.f_lasti
        if watch := recorder.watch(code):
            is_first = offset < 0 or tuple(code.co_code[offset : offset + 2]) == (_RESUME, 0)
            recorder.start(watch, frame, is_first)
    except Exception:  # No error of the tracer may reach the program.
        pass


def _leave(recorder: Recorder, frame: FrameType, value: object) -> None:
    """A profiler is told of a return, a `yield` and an exception alike, the last with None."""
    watch, instruction = recorder.under_way[id(frame)][0], frame.f_code.co_code[frame.f_lasti]
    if instruction == _RETURN:
        recorder.end(frame, RETURNS, value)
    elif value is not None:
        recorder.end(frame, YIELDS, value)
    elif dis.opname[instruction] not in _PAUSES or not (watch.is_generator or watch.is_async):
        del recorder.under_way[id(frame)]
    elif not watch.is_async:
        recorder.end(frame, None, None)
