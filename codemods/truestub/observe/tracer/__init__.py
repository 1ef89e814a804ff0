"""The tracer, which runs inside the user's program and records the types that pass through it.

That may be any Python from 3.8 up, with no truestub installed. So this package imports only itself
and the standard library. It calls none of the program's code, and keeps none of its objects.
"""

from __future__ import annotations

from .log import Log
from .monitoring import monitor
from .profiling import profile
from .recorder import Recorder


def start(root: str, folder: str) -> None:
    """Record the functions in the files below `root`, into a new file in `folder`."""
    recorder = Recorder(root, Log(folder))
    if not monitor(recorder):
        profile(recorder)
