"""Look at the variables of the program that has made a call."""

from __future__ import annotations

import inspect
import sys
from types import FrameType
from typing import Any

NEAR_FRAMES = 3  # A call's tensor is looked for in this many.
MAX_FRAMES = 6
MAX_ITEMS = 256  # A larger dict is not looked into.


def variables(frame: FrameType) -> dict[str, Any]:
    held = frame.f_locals
    names = dict(held)
    # Before Python 3.13 a function keeps that snapshot, and so tensors that it has since let go.
    is_snapshot = type(held) is dict and frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if is_snapshot and sys.getrefcount(held) <= 3 and frame.f_trace is None:
        held.clear()
    return names
