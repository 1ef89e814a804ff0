"""Installed as `sitecustomize`, so that each interpreter of a traced command starts the tracer."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_truestub_tracer"
ROOT, FOLDER, NATIVE = "TRUESTUB_TRACE_ROOT", "TRUESTUB_TRACE_FOLDER", "TRUESTUB_TRACE_NATIVE"


def _start() -> None:
    tracer = importlib.import_module(PACKAGE)
    here = os.path.dirname(__file__)
    sys.path[:] = [each for each in sys.path if each != here]
    itself = sys.modules.pop(__name__)
    try:
        if importlib.util.find_spec(__name__):  # The one that this module hides.
            importlib.import_module(__name__)
    finally:
        sys.modules.setdefault(__name__, itself)
        if ROOT in os.environ and FOLDER in os.environ:
            tracer.start(os.environ[ROOT], os.environ[FOLDER], os.environ.get(NATIVE, "").split())


if __name__ == "sitecustomize":
    _start()
