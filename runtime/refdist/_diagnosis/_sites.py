"""The line of the user's program from which a call came."""

from __future__ import annotations

import contextlib
import os
import sys
from types import FrameType

import torch

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_LIBRARIES = (PACKAGE, os.path.dirname(torch.__file__) + os.sep, contextlib.__file__)


def calling_line() -> str:
    """The innermost line that is the user's, or failing that, torch's."""
    frame: FrameType | None = sys._getframe(1)
    fallback = None
    while frame is not None:
        file = frame.f_code.co_filename
        if not file.startswith(_LIBRARIES):
            return f"{file}:{frame.f_lineno}"
        if fallback is None and not file.startswith(PACKAGE):
            fallback = frame
        frame = frame.f_back
    return f"{fallback.f_code.co_filename}:{fallback.f_lineno}" if fallback else "an unknown line"
