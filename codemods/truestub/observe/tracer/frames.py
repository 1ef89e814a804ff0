"""Read a running frame's variables, and leave no trace of that in it."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any, Callable

_VERSION = sys.version_info[:2]
_mark_as_copied: Callable[[FrameType, int], None] | None = None

if _VERSION == (3, 11):
    import ctypes

    _prototype = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)
    _mark_as_copied = _prototype(("PyFrame_LocalsToFast", ctypes.pythonapi))


def variables(frame: FrameType, shares_locals: bool) -> dict[str, Any]:
    """`shares_locals` says that the function calls `locals()`, and may still hold that dict.

    Up to 3.12, `f_locals` is a copy that stays with the frame, and would keep alive what the
    function lets go of. Up to 3.10 Python renews it at each event. Later it has to be emptied, and
    3.11 has to be stopped from copying it back.
    """
    snapshot = frame.f_locals
    found = dict(snapshot)
    if (3, 11) <= _VERSION < (3, 13) and not shares_locals:
        snapshot.clear()
        if _mark_as_copied:
            _mark_as_copied(frame, 0)
    return found
