"""Run work in forked processes, which inherit the parsed trees and send back plain values."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

from truestub.project.errors import FatalError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

# Below this much source, starting processes costs more than it saves.
_MIN_BYTES_TO_FORK = 500_000


def default_jobs() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def worthwhile_jobs(jobs: int, source_bytes: int) -> int:
    """How many processes to use. Forking is safe only on Linux."""
    return jobs if sys.platform == "linux" and source_bytes >= _MIN_BYTES_TO_FORK else 1


@contextlib.contextmanager
def mapped(work: Callable[[T], R], items: Sequence[T], workers: int) -> Generator[Iterator[R]]:
    """`map(work, items)`, started at once in that many processes. With none it runs when read."""
    workers = min(workers, len(items))
    if not workers:
        yield map(work, items)
        return
    import multiprocessing  # Small runs never need it.

    context = multiprocessing.get_context("fork")
    with contextlib.ExitStack() as stack:
        pipes: list[Connection] = []
        for number in range(workers):
            receiver, sender = context.Pipe(duplex=False)
            pipes.append(stack.enter_context(receiver))
            share = partial(_serve, work, items[number::workers], sender, pipes)
            process = context.Process(target=share, daemon=True)
            process.start()
            sender.close()
            stack.callback(process.join)
            stack.callback(process.kill)
        yield (cast("R", _receive(pipes[number % workers])) for number in range(len(items)))


def _serve(
    work: Callable[[T], object], items: Sequence[T], sender: Connection, inherited: list[Connection]
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and winds up.
    # With the reading ends closed here, a worker ends as soon as its parent is gone.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    for pipe in inherited:
        pipe.close()
    for item in items:
        sender.send(work(item))


def _receive(pipe: Connection) -> object:
    try:
        return pipe.recv()
    except (EOFError, OSError):
        raise FatalError("a worker process died; every file is whole; try --jobs 1") from None
