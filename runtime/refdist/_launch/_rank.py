"""The life of one rank, from the fork to its exit."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import os
import pickle
import re
import signal
import sys
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

import torch
import torch.distributed as c10d
from torch._C._distributed_c10d import FileStore

from .._api import _world
from .._errors import RankLostError
from .._torch._register import NAME, register
from . import _importing as importing
from ._job import Ending, Job
from ._pickling import Parcel

_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)
_FOLLOW_ON = ("RankLostError: ", "Connection closed by peer", "Connection reset by peer")


def seeds() -> tuple[int, bytes]:
    numpy_random = sys.modules.get("numpy.random")
    return torch.initial_seed(), pickle.dumps(numpy_random.get_state()) if numpy_random else b""


def live(job: Job, rank: int, server: int, first_seeds: tuple[int, bytes]) -> NoReturn:
    code = 1
    try:
        _detach(job, rank, server)
        _reseed(first_seeds)
        torch.set_num_threads(1)  # An import may have asked for threads that the fork has lost.
        known = set(sys.modules)
        ending = _run(job, rank)
        ending.imported = [name for name in importing.torch_modules() if name not in known]
        _flush()
        job.file("draft", rank).write_bytes(pickle.dumps(ending))
        job.file("draft", rank).rename(job.file("ending", rank))
        if ending.result is not None and "mpi" in job.backend:
            sys.modules["mpi4py.MPI"].Finalize()  # Or mpiexec would end the ranks that still run.
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(code)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    _LIBC.fflush(None)


def _detach(job: Job, rank: int, server: int) -> None:
    os.setpgid(0, 0)
    if sys.platform == "linux":
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != server:
        os._exit(1)
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    for descriptor, kind in ((1, "stdout"), (2, "stderr")):
        os.dup2(file := os.open(job.file(kind, rank), flags), descriptor)
        os.close(file)
    stack = os.open(job.file("stack", rank), flags)
    faulthandler.enable(stack, all_threads=False)
    faulthandler.register(signal.SIGUSR1, stack, all_threads=True)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    os.environ.update(WORLD_SIZE=str(job.size), LOCAL_WORLD_SIZE=str(job.size))


def _reseed(first: tuple[int, bytes]) -> None:
    """Ranks that start apart differ in their random numbers, unless an import has set a seed."""
    now = seeds()
    if now[0] == first[0]:
        torch.default_generator.seed()
    if now[1] and first[1] in (now[1], b""):
        sys.modules["numpy.random"].seed()


def _run(job: Job, rank: int) -> Ending:
    describe, parcel = None, Parcel()
    try:
        with importing.loading():
            function, args, describe = parcel.unpack(job.file("call").read_bytes())
        _join(job, rank)
        value = function(*args)
        if c10d.is_initialized():
            c10d.destroy_process_group()
        if _world.is_initialized():
            _world.destroy_process_group()
        return Ending(time.monotonic(), _pickled_result(parcel, value))
    except BaseException as error:
        return _failure(parcel, error, describe)


def _join(job: Job, rank: int) -> None:
    if "nccl" in job.backend:
        torch.cuda.set_device(rank)
    store = FileStore(str(job.file("store")), -1)
    _world.init_process_group(job.backend, store=store, rank=rank, world_size=job.size)
    register()
    is_own = job.backend.removeprefix("cpu:") in ("shm", "mpi", "ucc")  # torch has none of these.
    name = NAME if is_own else re.sub("shm|mpi|ucc", "gloo", job.backend)
    c10d.init_process_group(name, store=store, rank=rank, world_size=job.size)


def _pickled_result(parcel: Parcel, value: object) -> bytes:
    try:
        return parcel.dumps(value)
    except Exception as error:
        raise TypeError(f"the function's result cannot be sent back: {error}") from None


def _failure(
    parcel: Parcel, error: BaseException, describe: Callable[[BaseException], Any] | None
) -> Ending:
    ending = Ending(time.monotonic(), headline=f"raised {type(error).__name__}")
    frames = error.__traceback__ and (error.__traceback__.tb_next or error.__traceback__)
    ending.text = "".join(traceback.format_exception(error.with_traceback(frames))).rstrip()
    said = "".join(traceback.format_exception_only(error))
    # torch passes some errors on as text.
    ending.is_follow_on = isinstance(error, RankLostError) or any(e in said for e in _FOLLOW_ON)
    ending.is_skip = type(error).__name__ in ("Skipped", "XFailed", "SkipTest")
    with contextlib.suppress(Exception):
        ending.error = parcel.dumps(error)
    if describe:
        ending.details = pickle.dumps(describe(error))
    return ending
