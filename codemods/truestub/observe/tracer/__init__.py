"""The tracer, which runs inside the user's program and records the types that pass through it.

That may be any Python from 3.8 up, with no truestub installed. So this package imports only itself
and the standard library. It calls none of the program's code, and keeps none of its objects.
"""

from __future__ import annotations

import importlib.util

from .log import Log
from .monitoring import monitor
from .profiling import profile
from .recorder import Recorder


def start(root: str, folder: str, modules: list[str]) -> None:
    """Record the functions below `root` and the calls into `modules`, in a new file in `folder`."""
    recorder = Recorder(root, Log(folder))
    if modules and importlib.util.find_spec("_ctypes"):
        from . import stacks

        if stacks.IS_READABLE:
            from .natives import Natives
            from .stepping import step_through

            step_through(Natives(recorder, modules))
    if not monitor(recorder):
        profile(recorder)
