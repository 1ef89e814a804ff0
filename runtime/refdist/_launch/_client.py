"""The caller's side: start the server, hand it a job, and follow the ranks to their end."""

from __future__ import annotations

import atexit
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path

from .._errors import DistError, SetupError
from . import _importing as importing
from ._job import Ending, Job, environ_for_imports
from ._mpiexec import MpiServers

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[3:]; from refdist._launch._server import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]))"
)
# As torchrun, one thread for each rank. Asking about CUDA must not start it before a fork.
_DEFAULTS = {"OMP_NUM_THREADS": "1", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
_DEFAULTS["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
_FIXED = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_FIXED["PYTHONIOENCODING"] = "utf-8:backslashreplace"
_GRACE = 0.3  # For a rank that failed earlier, or is about to, to say so.
_TIME_TO_LOAD = 300.0
STREAMS = ("stdout", "stderr")


@dataclass
class Run:
    size: int
    endings: dict[int, Ending] = field(default_factory=dict)  # Not of ranks that were stopped.
    stacks: dict[int, str] = field(default_factory=dict)  # Of those still running at the timeout.
    output: dict[tuple[int, str], str] = field(default_factory=dict)

    @property
    def failed(self) -> list[int]:
        """The cause first, and its consequences last."""
        bad = {rank: each for rank, each in self.endings.items() if each.result is None}
        return sorted(bad, key=lambda r: (bad[r].is_follow_on, bad[r].is_skip, bad[r].time))


def _environ_for_imports() -> dict[str, str]:
    return {**_DEFAULTS, **(environ_for_imports or os.environ), **_FIXED}


class _Server:
    def __init__(self) -> None:
        if not hasattr(os, "fork"):
            raise SetupError("starting ranks needs fork, which this platform lacks")
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        paths = map(os.path.abspath, sys.path)
        with theirs:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-u",
                    "-c",
                    _PROGRAM,
                    str(theirs.fileno()),
                    str(os.getpid()),
                    *paths,
                ],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=_environ_for_imports(),
                start_new_session=True,
            )
        self.connection = Connection(ours.detach())
        self.learned: list[str] = []  # The parts of torch that earlier ranks had to import.

    def stop(self) -> str:
        """Gives the end of what it printed."""
        self.connection.close()
        try:
            self.process.wait(0.5)
        except subprocess.TimeoutExpired:  # It is still importing. Ranks die with it.
            self.process.kill()
            self.process.wait()
        with self._log:
            self._log.seek(0)
            return self._log.read()[-2000:].decode(errors="replace")


_server: _Server | None = None
_lock = threading.Lock()


def warm_up() -> _Server:
    """Start the server, without waiting for it."""
    global _server
    if _server and _server.process.poll() is not None:
        stop()
    _server = _server or _Server()
    return _server


@atexit.register
def stop() -> str:
    global _server
    server, _server = _server, None
    return server.stop() if server else ""


def _disown() -> None:
    global _server, _lock
    _server, _lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown)


def launch(call: bytes, home: str, size: int, backend: str, timeout: float, echo: bool) -> Run:
    """`call` is the pickled function, arguments and `describe`. `home` is the function's module."""
    if importing.is_loading:
        raise DistError(
            "spawn was called while the ranks were importing the caller's module; "
            'call it from a function, or under `if __name__ == "__main__":`'
        )
    with _lock, tempfile.TemporaryDirectory(prefix="refdist-") as folder:
        server, sources = None if "mpi" in backend else warm_up(), importing.sources_of(home)
        learned = server.learned if server else []
        preload = [*importing.torch_modules(), *learned, *[home] * (home in sources)]
        environ = {**_DEFAULTS, **os.environ}
        job = Job(
            Path(folder),
            size,
            backend,
            environ,
            os.getcwd(),
            sys.path,
            sys.argv,
            sources,
            preload,
            _environ_for_imports(),
        )
        job.file("call").write_bytes(call)
        if server is None:
            return _launch_by_mpiexec(job, timeout, echo)
        try:
            run = _Follower(server.connection, job, echo).follow(timeout)
        except (EOFError, ConnectionError):
            raise SetupError(f"the process that starts ranks has ended:\n{stop()}") from None
        except BaseException:
            stop()
            raise
        server.learned = [name for each in run.endings.values() for name in each.imported]
        return run


def _launch_by_mpiexec(job: Job, timeout: float, echo: bool) -> Run:
    servers = MpiServers(job, job.environ | _FIXED, _TIME_TO_LOAD)
    try:
        return _Follower(servers, job, echo).follow(timeout)
    except (EOFError, ConnectionError):
        raise SetupError(f"mpiexec did not start the ranks:\n{servers.stop()}") from None
    finally:
        servers.stop()


class _Follower:
    def __init__(self, server: Connection | MpiServers, job: Job, echo: bool) -> None:
        self._server, self._job, self._echo = server, job, echo
        self._run = Run(job.size)
        self._running = set(range(job.size))
        self._read = {(rank, kind): 0 for rank in self._running for kind in STREAMS}

    def follow(self, timeout: float) -> Run:
        self._server.send(self._job)
        if not self._server.poll(_TIME_TO_LOAD):
            raise SetupError(f"importing the function's module took over {_TIME_TO_LOAD:g} s")
        self._server.recv()
        for _ in self._endings(timeout):
            bad = [self._run.endings[rank] for rank in self._run.failed]
            # After a skip, another rank may yet fail for a reason of its own.
            is_skipping = any(e.is_skip for e in bad) and all(
                e.is_skip or e.is_follow_on for e in bad
            )
            if bad and not is_skipping:
                list(self._endings(_GRACE))
                break
        else:
            self._ask_where()
        stopped = set(self._running)
        if stopped:
            self._server.send(signal.SIGKILL)
            list(self._endings(float("inf")))
        for rank in (each for each in stopped if not self._job.file("ending", each).exists()):
            del self._run.endings[rank]
        self._relay(is_last=True)
        return self._run

    def _endings(self, limit: float) -> Iterator[None]:
        deadline = time.monotonic() + limit
        while self._running and (left := deadline - time.monotonic()) > 0:
            if self._server.poll(min(left, 0.05)):
                rank, code = self._server.recv()
                self._running.remove(rank)
                self._run.endings[rank] = self._ending(rank, code)
                yield
            elif self._echo:
                self._relay(is_last=False)

    def _ending(self, rank: int, code: int) -> Ending:
        with contextlib.suppress(FileNotFoundError):
            ending: Ending = pickle.loads(self._job.file("ending", rank).read_bytes())
            return ending
        headline = f"exited with code {code} before its function returned"
        if code < 0:
            name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
            headline = f"was ended by {name} ({signal.strsignal(-code)})"
        return Ending(time.monotonic(), headline=headline, text=self._stack(rank))

    def _ask_where(self) -> None:
        # MPI keeps a rank whose function has returned until the others are done.
        if late := sorted(r for r in self._running if not self._job.file("ending", r).exists()):
            self._server.send(signal.SIGUSR1)
            deadline = time.monotonic() + 2
            while time.monotonic() < deadline and not all(map(self._stack, late)):
                time.sleep(0.02)
            time.sleep(0.05)
            self._run.stacks = {rank: self._stack(rank) for rank in late}

    def _stack(self, rank: int) -> str:
        try:
            return self._job.file("stack", rank).read_text(errors="replace").strip()
        except FileNotFoundError:
            return ""

    def _relay(self, is_last: bool) -> None:
        """Whole lines only, so that those of different ranks do not run into each other."""
        for (rank, kind), start in self._read.items():
            with (
                contextlib.suppress(FileNotFoundError),
                self._job.file(kind, rank).open("rb") as file,
            ):
                file.seek(start)
                data = file.read()
                data = data if is_last else data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
                self._read[rank, kind] += len(data)
                if data and self._echo:
                    print(
                        data.decode(errors="replace"), end="", file=getattr(sys, kind), flush=True
                    )
                elif data:
                    self._run.output[rank, kind] = data.decode(errors="replace")
