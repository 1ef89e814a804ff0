"""Ranks for MPI, which only mpiexec can start.

It starts one server for each rank, which forks the rank as the usual server forks them all. So the
ranks' output, endings and stacks come back in the usual way.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from signal import SIGKILL
from typing import Any

from .._errors import SetupError
from ._job import Job

_PROGRAM = (
    "import sys; sys.path[:] = sys.argv[2:]; from refdist._launch._server import serve_for_mpi; "
    "serve_for_mpi(sys.argv[1])"
)
# Open MPI would refuse to start more ranks than there are cores.
_DEFAULTS = {
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}


def find_mpiexec() -> str:
    """That of the library which mpi4py will load, in the order in which it looks for one."""
    library = os.environ.get("MPI4PY_LIBMPI")
    chosen = [os.path.join(os.path.dirname(library), os.pardir, "bin")] if library else []
    folders = [*chosen, os.path.dirname(sys.executable), os.environ.get("PATH", "")]
    if found := shutil.which("mpiexec", path=os.pathsep.join(folders)):
        return found
    raise SetupError(
        "starting MPI ranks needs mpiexec, as from `pip install 'truestub[mpi]' mpich`"
    )


class MpiServers:
    """They answer together as the connection to one server would."""

    def __init__(self, job: Job, environ: Mapping[str, str], time_to_load: float) -> None:
        self._log = job.file("mpiexec")
        self._ranks: dict[Connection, int] = {}
        self._running: set[int] = set()
        self._replies: list[Any] = []
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(address := str(job.file("socket")))
        self._listener.listen(job.size)
        self._listener.settimeout(0.1)
        self._deadline = time.monotonic() + time_to_load
        program = [sys.executable, "-u", "-c", _PROGRAM, address, *map(os.path.abspath, sys.path)]
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [find_mpiexec(), "-n", str(job.size), *program],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**_DEFAULTS, **environ},
                start_new_session=True,
            )

    def _start(self, job: Job) -> None:
        while len(self._ranks) < job.size:
            if self._process.poll() is not None or time.monotonic() > self._deadline:
                raise EOFError
            with contextlib.suppress(TimeoutError):
                server = Connection(self._listener.accept()[0].detach())
                self._ranks[server] = server.recv()
        if sorted(self._ranks.values()) != list(range(job.size)):
            raise SetupError(f"{find_mpiexec()} did not tell its processes their ranks")
        for server, rank in self._ranks.items():
            server.send(replace(job, only_rank=rank))
        for server in self._ranks:
            server.recv()
        self._running = set(self._ranks.values())
        self._replies.append(None)

    def send(self, order: object) -> None:
        if isinstance(order, Job):
            self._start(order)
            return
        for server in self._ranks:
            with contextlib.suppress(OSError):
                server.send(order)

    def poll(self, timeout: float) -> bool:
        servers = [each for each, rank in self._ranks.items() if rank in self._running]
        for server in [] if self._replies else wait(servers, timeout):
            assert isinstance(server, Connection)
            self._running.remove(rank := self._ranks[server])
            try:
                self._replies.append(server.recv())
            except (EOFError, ConnectionError):  # mpiexec ends a job one of whose ranks has died.
                self._replies.append((rank, -SIGKILL))
        return bool(self._replies)

    def recv(self) -> Any:
        return self._replies.pop(0)

    def stop(self) -> str:
        """Gives the end of what mpiexec printed."""
        self._listener.close()
        for each in self._ranks:
            each.close()
        try:
            self._process.wait(2)
        except subprocess.TimeoutExpired:  # The servers are still importing. It passes this on.
            self._process.terminate()
            self._process.wait()
        return self._log.read_bytes()[-2000:].decode(errors="replace")
