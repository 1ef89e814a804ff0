"""Step through the instructions of the code that may call the extensions, and sample the calls."""

from __future__ import annotations

import atexit
import functools
import sys
import threading
import weakref
from types import CodeType, FrameType
from typing import Any

from .monitoring import free_tool
from .natives import Begun, Natives
from .operations import Operation, operations

_PATIENCE = 200  # The runs of an instruction that may show nothing new before most pass unseen.
_GAP = 64
_QUIET_STEPS = 20_000


class _Code:
    def __init__(self, code: CodeType) -> None:
        self.starts = operations(code)
        self.ends = {each.after: each for each in self.starts.values()}
        self.lines: set[int] = set()  # Those that have been stepped through.
        self.quiet = self.calls = 0


class _Stepper:
    def __init__(self, natives: Natives) -> None:
        self._natives = natives
        self.codes: dict[int, _Code | None] = {}
        self._watchers: dict[int, object] = {}
        self.begun: dict[int, tuple[Operation, Begun, int]] = {}  # By the `id` of a frame.

    def code_of(self, frame: FrameType) -> _Code | None:
        key = id(frame.f_code)
        if key not in self.codes:
            self.codes[key] = None
            self._watchers[key] = weakref.ref(frame.f_code, functools.partial(self.codes.pop, key))
            try:
                self.codes[key] = _Code(frame.f_code) if self._natives.path_of(frame) else None
            except Exception:  # No error of the tracer may reach the program.
                return None
        return self.codes[key]

    def step(self, code: _Code, frame: FrameType, offset: int) -> None:
        """The frame is about to run the instruction at this offset."""
        try:
            last, operation = self.begun.pop(id(frame), None), code.starts.get(offset)
            if last and code.ends.get(offset) is last[0]:
                if self._natives.finish(last[1], last[0], frame, last[2]):
                    last[0].idle = code.quiet = 0
            if operation:
                operation.idle += 1
                is_sampled = operation.idle < _PATIENCE or not operation.idle % _GAP
                if is_sampled and (begun := self._natives.begin(operation, frame)):
                    self.begun[id(frame)] = operation, begun, frame.f_lineno
        except Exception:
            pass


def step_through(natives: Natives) -> None:
    stepper = _Stepper(natives)
    if hasattr(sys, "monitoring"):
        _monitor(stepper)
    elif sys.gettrace() is None:
        _trace(stepper)


def _monitor(stepper: _Stepper) -> None:
    api: Any = vars(sys)["monitoring"]
    tool, events, get_frame = free_tool(), api.events, sys._getframe
    if tool is None:
        return

    def started(code: CodeType, offset: int) -> object:
        if stepper.code_of(get_frame(1)):
            api.set_local_events(tool, code, events.INSTRUCTION)
        return api.DISABLE

    def stepped(code: CodeType, offset: int) -> object:
        if (known := stepper.codes.get(id(code))) is None:
            return api.DISABLE
        stepper.step(known, get_frame(1), offset)
        own, earlier = known.starts.get(offset), known.ends.get(offset)
        if own and own.is_resting and own.idle > _PATIENCE + _GAP:
            own.idle = _PATIENCE - 10  # For when the main tracer wakes all events.
        elif own:
            own.is_resting = own.idle > _PATIENCE
            return None
        if earlier and not earlier.is_resting:
            return None
        stepper.begun.pop(id(get_frame(1)), None)
        return api.DISABLE

    def raised(code: CodeType, offset: int, error: BaseException) -> None:
        if stepper.begun:
            stepper.begun.pop(id(get_frame(1)), None)

    api.use_tool_id(tool, "truestub native")
    api.register_callback(tool, events.PY_START, started)
    api.register_callback(tool, events.INSTRUCTION, stepped)
    api.register_callback(tool, events.RAISE, raised)
    api.set_events(tool, events.PY_START | events.RAISE)
    atexit.register(api.set_events, tool, 0)
    atexit.register(api.register_callback, tool, events.INSTRUCTION, None)


def _trace(stepper: _Stepper) -> None:
    """Python 3.11 has one hook for this. A debugger or coverage.py takes it over, and may."""
    codes, begun = stepper.codes, stepper.begun

    def called(frame: FrameType, event: str, value: object) -> Any:
        if (code := stepper.code_of(frame)) is None:
            return None
        code.calls += 1
        is_tired = code.quiet > _QUIET_STEPS
        if is_tired and code.calls % _GAP:
            return None
        code.quiet = min(code.quiet, _QUIET_STEPS - 500)
        frame.f_trace_opcodes = True
        return inside

    def inside(frame: FrameType, event: str, value: object) -> Any:
        code = codes.get(id(frame.f_code))
        if code is None or sys.gettrace() is not called:
            frame.f_trace_opcodes = False
            return None
        if event == "opcode":
            code.quiet += 1
            if begun or frame.f_lasti in code.starts:
                stepper.step(code, frame, frame.f_lasti)
        elif event == "line":
            if frame.f_lineno not in code.lines:
                code.lines.add(frame.f_lineno)
                code.quiet = 0
            frame.f_trace_opcodes = code.quiet < _QUIET_STEPS or id(frame) in begun
        else:
            begun.pop(id(frame), None)
        return inside

    threading.settrace(called)
    atexit.register(sys.settrace, None)
    sys.settrace(called)
