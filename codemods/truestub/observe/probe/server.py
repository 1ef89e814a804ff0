"""Answer one JSON request a line, out of reach of whatever the imported code prints or reads."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import os
import signal
import sys
import traceback
import warnings

from .requests import Requests

GREETING = "truestub probe ready"
_SET_PARENT_DEATH_SIGNAL = 1


def serve() -> None:
    requests = open(os.dup(0), encoding="ascii")  # noqa: SIM115
    replies = open(os.dup(1), "w", encoding="ascii")  # noqa: SIM115
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    _end_with_parent()
    faulthandler.enable(all_threads=False)
    warnings.simplefilter("ignore")
    del sys.argv[1:]
    handler, process = Requests(), os.getpid()
    replies.write(f"\n{GREETING}\n")
    replies.flush()
    for line in requests:
        name, *arguments = json.loads(line)
        try:
            reply = json.dumps({"result": getattr(handler, name)(*arguments)})
        except BaseException:
            reply = json.dumps({"error": traceback.format_exc(limit=-3)})
        if os.getpid() != process:  # An import forked, and this is the copy.
            break
        replies.write(reply + "\n")
        replies.flush()
    os._exit(0)  # Threads and exit handlers of the imported code get no say.


def _end_with_parent() -> None:
    """An import that hangs would otherwise outlive a truestub that was killed."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError, AttributeError):
            import ctypes

            ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))
