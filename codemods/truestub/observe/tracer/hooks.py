"""Have the interpreter tell the recorder of calls: by `sys.monitoring`, or as a profiler.

Neither takes the hook of coverage.py or a debugger. No error of the tracer reaches the program.
"""

from __future__ import annotations

import atexit
import dis
import gc
import sys
import threading
from time import monotonic
from types import CodeType, FrameType
from typing import Any, Callable

from .recorder import RETURNS, YIELDS, Recorder, Watch

_FREE_TOOLS = (4, 3)  # The numbers that Python keeps for no kind of tool.
_RESTING_GAP = 30  # A function whose samples are this far apart runs for a while with no event.
_REST_SECONDS = 0.2
_RETURN, _RESUME = dis.opmap["RETURN_VALUE"], dis.opmap.get("RESUME")
# What an async generator hands its driver for a `yield`. Python gives the class no public name.
_WRAPPED = next(
    each for each in type.__subclasses__(object) if each.__name__ == "async_generator_wrapped_value"
)
_PAUSES = ("YIELD_VALUE", "YIELD_FROM", "LOAD_CONST")  # Up to 3.10, `await` rests on the last.


def monitor(recorder: Recorder) -> bool:
    """False where `sys.monitoring` is not to be had."""
    api: Any = getattr(sys, "monitoring", None)
    tool = next((each for each in _FREE_TOOLS if api and api.get_tool(each) is None), None)
    if tool is None:
        return False
    events, watches, under_way = api.events, recorder.watches, recorder.under_way
    get_frame, disable, wake_at = sys._getframe, api.DISABLE, 0.0
    own_events = events.PY_RESUME | events.PY_RETURN | events.PY_YIELD

    def started(code: CodeType, offset: int, is_first: bool = True) -> object:
        nonlocal wake_at
        watch = watches.get(id(code))
        if watch and watch.skip:
            watch.skip -= 1
            if watch.gap < _RESTING_GAP:
                return None
            watch.skip = 0
            if not watch.is_async:
                api.set_local_events(tool, code, 0)
            return disable
        try:
            if (watch := watch or recorder.watch(code)) is None:
                return disable
            if watch.gap < 1 and (now := monotonic()) > wake_at:  # Something new is going on.
                api.restart_events()
                wake_at = now + _REST_SECONDS
            api.set_local_events(tool, code, own_events)
            recorder.start(watch, get_frame(1 if is_first else 2), is_first)
        except Exception:
            pass
        return None

    def resumed(code: CodeType, offset: int) -> object:
        return started(code, offset, False)

    def returned(code: CodeType, offset: int, value: object) -> None:
        if id(frame := get_frame(1)) in under_way:
            _end(recorder, frame, RETURNS, value)

    def yielded(code: CodeType, offset: int, value: object) -> None:
        if id(frame := get_frame(1)) in under_way:
            _end(recorder, frame, YIELDS, value)

    def unwound(code: CodeType, offset: int, error: BaseException) -> None:
        if watches.get(id(code)):
            under_way.pop(id(get_frame(1)), None)

    api.use_tool_id(tool, "truestub")
    api.register_callback(tool, events.PY_START, started)
    api.register_callback(tool, events.PY_RESUME, resumed)
    api.register_callback(tool, events.PY_RETURN, returned)
    api.register_callback(tool, events.PY_YIELD, yielded)
    api.register_callback(tool, events.PY_UNWIND, unwound)
    api.set_events(tool, events.PY_START | events.PY_UNWIND)
    atexit.register(api.set_events, tool, 0)
    return True


def profile(recorder: Recorder) -> Callable[[FrameType, str, object], None]:
    """A function for `sys.setprofile`. New threads get it too."""
    known, under_way = recorder.watches.get, recorder.under_way
    new = Watch(profile.__code__, "")  # It stands for code that has not been looked at.

    def notice(frame: FrameType, event: str, value: object) -> None:
        if event == "call":
            watch = known(id(frame.f_code), new)
            if watch is None:
                return
            if watch.skip:
                watch.skip -= 1
                return
            _start(recorder, frame)
        elif event == "return" and id(frame) in under_way:
            _leave(recorder, frame, value)

    def restore(phase: str, details: object) -> None:
        """Python drops the hook when the program runs into the limit of recursion."""
        if sys.getprofile() is None:
            sys.setprofile(notice)

    def stop() -> None:
        gc.callbacks[:] = [each for each in gc.callbacks if each is not restore]
        sys.setprofile(None)

    threading.setprofile(notice)
    gc.callbacks.append(restore)
    atexit.register(stop)
    return notice


def _start(recorder: Recorder, frame: FrameType) -> None:
    try:
        code, offset = frame.f_code, frame.f_lasti
        if watch := recorder.watch(code):
            is_first = offset < 0 or tuple(code.co_code[offset : offset + 2]) == (_RESUME, 0)
            recorder.start(watch, frame, is_first)
    except Exception:
        pass


def _leave(recorder: Recorder, frame: FrameType, value: object) -> None:
    """A profiler is told of a return, a `yield` and an exception alike, the last with None."""
    watch, instruction = recorder.under_way[id(frame)][0], frame.f_code.co_code[frame.f_lasti]
    if instruction == _RETURN:
        _end(recorder, frame, RETURNS, value)
    elif value is not None:
        _end(recorder, frame, YIELDS, value)
    elif dis.opname[instruction] not in _PAUSES or not (watch.is_generator or watch.is_async):
        del recorder.under_way[id(frame)]
    elif not watch.is_async:
        _end(recorder, frame, None, None)


def _end(recorder: Recorder, frame: FrameType, event: str | None, value: object) -> None:
    try:
        if event == YIELDS and recorder.under_way[id(frame)][0].is_async:
            if type(value) is not _WRAPPED:
                return  # It only awaits.
            [value] = gc.get_referents(value)
        recorder.end(frame, event, value)
    except Exception:
        pass
