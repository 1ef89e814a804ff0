"""Render and prove many files at once, in forked processes that inherit the parsed trees."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Generator, Sequence

from truestub.annotate.rewrite.files import FileEdits
from truestub.errors import Failure, FatalError, InputError, too_deep

# Below this, starting processes costs more than it saves.
_MIN_BYTES_TO_FORK = 500_000

_inherited: Sequence[FileEdits] = ()


def default_jobs() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def render_all(files: Sequence[FileEdits], jobs: int) -> Generator[bytes | Failure, None, None]:
    """Each file's new bytes, in order. The workers write nothing."""
    size = sum(len(each.module.source.raw) for each in files)
    if jobs == 1 or size < _MIN_BYTES_TO_FORK or sys.platform != "linux":
        yield from map(_render, files)
        return
    import multiprocessing
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(min(jobs, len(files)), context, _start_worker, (files,))
    try:
        yield from pool.map(_render_inherited, range(len(files)), chunksize=8)
    except BrokenProcessPool:
        raise FatalError("a worker process died; every file is whole; try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(files: Sequence[FileEdits]) -> None:
    global _inherited
    _inherited = files
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and winds up.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _render_inherited(position: int) -> bytes | Failure:
    return _render(_inherited[position])


def _render(file: FileEdits) -> bytes | Failure:
    try:
        return file.render()
    except InputError as error:
        return error.failure
    except RecursionError:
        return too_deep(file.module.path).failure
