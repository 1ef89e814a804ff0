"""Run a command so that each Python that it starts loads the tracer."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.observe.tracer import startup
from truestub.observe.tracer.log import SUFFIX, Log
from truestub.project.errors import FatalError
from truestub.traces.reading import current_outline, records

_BY_SIGNAL = 128  # A shell adds the signal's number to this.


class Run(NamedTuple):
    exit_code: int
    functions: int


def trace(command: Sequence[str], root: Path, output: Path) -> Run:
    try:
        output.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="run-", dir=output.resolve()))
        folder.chmod(output.stat().st_mode)
    except OSError as error:
        raise FatalError(f"cannot write traces to {output}: {error.strerror}") from None
    try:
        with tempfile.TemporaryDirectory(prefix="truestub-") as scratch:
            code = _run(command, _environment(Path(scratch), root, folder))
        return Run(code, _add_outlines(root, folder))
    finally:
        with contextlib.suppress(OSError):
            folder.rmdir()  # If it is empty.


def _environment(scratch: Path, root: Path, folder: Path) -> dict[str, str]:
    shutil.copytree(Path(startup.__file__).parent, scratch / startup.PACKAGE)
    shutil.copy(startup.__file__, scratch / "sitecustomize.py")
    search = os.pathsep.join(filter(None, (str(scratch), os.environ.get("PYTHONPATH"))))
    return os.environ | {"PYTHONPATH": search, startup.ROOT: str(root), startup.FOLDER: str(folder)}


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise FatalError(f"cannot run {command[0]}: {error.strerror}") from None
    with _signals_left_to(child):
        code = child.wait()
    return code if code >= 0 else _BY_SIGNAL - code


@contextlib.contextmanager
def _signals_left_to(child: subprocess.Popen[bytes]) -> Iterator[None]:
    """A terminal sends Ctrl-C to the command as well, which decides what comes of it."""
    interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN)
    terminate = signal.signal(signal.SIGTERM, lambda *_: child.terminate())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, terminate)


def _add_outlines(root: Path, folder: Path) -> int:
    """Note what the files hold now, so that the traces outlive edits. Counts the functions."""
    versions: set[tuple[str, str]] = set()
    functions: set[str] = set()
    for each in folder.glob(f"*{SUFFIX}"):
        for record in records(each):
            match record:
                case {"source": str(path), "digest": str(version)}:
                    versions.add((path, version))
                case {"function": [_, _, str(name)] as place} if name.isidentifier():
                    functions.add(str(place))
    log = Log(str(folder))
    try:
        for path, version in sorted(versions):
            if entries := current_outline(root, path, version):
                log.add({"outline": version, "functions": entries})
    except OSError as error:
        raise FatalError(f"the traces in {folder} are incomplete: {error.strerror}") from None
    return len(functions)
