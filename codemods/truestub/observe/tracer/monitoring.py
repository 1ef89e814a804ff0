"""Tell the recorder of calls through `sys.monitoring`, which Python has from 3.12 on."""

from __future__ import annotations

import atexit
import sys
from time import monotonic
from types import CodeType
from typing import Any

from .recorder import RETURNS, YIELDS, Recorder

_FREE_TOOLS = (4, 3)  # The numbers that Python keeps for no kind of tool.
_RESTING_GAP = 30  # A function whose samples are this far apart runs for a while with no event.
_REST_SECONDS = 0.5


def free_tool() -> int | None:
    api: Any = getattr(sys, "monitoring", None)
    return next((each for each in _FREE_TOOLS if api and api.get_tool(each) is None), None)


def monitor(recorder: Recorder) -> bool:
    """False where `sys.monitoring` is not to be had."""
    api: Any = getattr(sys, "monitoring", None)
    tool = free_tool()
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
            recorder.end(frame, RETURNS, value)

    def yielded(code: CodeType, offset: int, value: object) -> None:
        if id(frame := get_frame(1)) in under_way:
            recorder.end(frame, YIELDS, value)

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
