"""Run the command line in this process or in a child. Both give a `CompletedProcess`."""

import contextlib
import functools
import gc
import io
import os
import signal
import subprocess
import sys
import warnings
from unittest import mock

from truestub import cli

CACHE_VARIABLE = "TRUESTUB_CACHE_DIR"
_HIDDEN_WARNINGS = (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning)


def command(arguments):
    return [sys.executable, "-P", "-m", "truestub", *arguments]


def run_in_child(arguments, *, env=None, text=True, **options):
    return subprocess.run(
        command(arguments), env=_environment(env), text=text, capture_output=True, **options
    )


def run_in_process(arguments, *, cwd, env=None, text=True):
    """What a child of the command writes straight to a file descriptor is not captured."""
    arguments = [os.fspath(each) for each in arguments]
    streams = [
        io.TextIOWrapper(io.BytesIO(), "utf-8", errors) for errors in ("strict", "backslashreplace")
    ]
    with (
        contextlib.chdir(cwd),
        mock.patch.dict(os.environ, _environment(env), clear=True),
        mock.patch("tempfile.tempdir", None),  # So that TMPDIR is read again.
        contextlib.redirect_stdout(streams[0]),
        contextlib.redirect_stderr(streams[1]),
        _default_warnings(),
        _interpreter_restored(),
    ):
        try:
            code = cli.main(arguments)
        except SystemExit as ending:  # From argparse.
            code = ending.code
    if code == 130:
        raise KeyboardInterrupt  # It was meant for pytest.
    for stream in streams:
        stream.seek(0)
    stdout, stderr = (each.read() if text else each.buffer.read() for each in streams)
    return subprocess.CompletedProcess(arguments, code, stdout, stderr)


def _environment(given):
    """An active virtual environment would win over the project's. The test's cache always stays."""
    if given is None:
        return {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX")}
    return {CACHE_VARIABLE: os.environ[CACHE_VARIABLE], **given}


@contextlib.contextmanager
def _default_warnings():
    """Warnings go to stderr, where a user would see them, and not to pytest's summary."""

    def show(message, category, filename, lineno, file=None, line=None):
        sys.stderr.write(warnings.formatwarning(message, category, filename, lineno, line))

    with warnings.catch_warnings():
        warnings.resetwarnings()
        for category in _HIDDEN_WARNINGS:
            warnings.simplefilter("ignore", category)
        warnings.showwarning = show
        yield


@contextlib.contextmanager
def _interpreter_restored():
    """Undo what the command does because it expects to have a process to itself."""
    with contextlib.ExitStack() as stack:
        stack.callback(gc.enable if gc.isenabled() else gc.disable)
        stack.callback(sys.setrecursionlimit, sys.getrecursionlimit())
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        stack.callback(_clear_memos)
        # Once frozen, a run's trees could be freed only by a slow sweep of the whole heap.
        stack.enter_context(mock.patch("gc.freeze", lambda: None))
        yield


def _clear_memos():
    """Empty every module's `functools.cache`, so that no run remembers the files of the last."""
    memo = type(functools.cache(print))
    for name, module in list(sys.modules.items()):
        if name.startswith("truestub."):
            for value in vars(module).values():
                if type(value) is memo:
                    value.cache_clear()
