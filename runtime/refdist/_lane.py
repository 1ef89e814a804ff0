"""A background thread that runs jobs in order. It exists only while it is in use."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

from ._stalls import Helper

_LINGER = 2.0


class Lane:
    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._thread: Helper | None = None
        self._linger = _LINGER

    def submit(self, job: Callable[[], None]) -> None:
        with self._changed:
            self._jobs.append(job)
            thread = self._thread
            if thread is None:
                thread = self._thread = Helper(self._serve)
                thread.start()
            thread.is_busy = True
            self._changed.notify()
        if thread is threading.current_thread():  # A future's callback, which may wait for it.
            self._drain()

    def close(self) -> None:
        """Let the thread end as soon as it has nothing to do."""
        with self._changed:
            self._linger, thread = 0, self._thread
            self._changed.notify()
        if thread and thread is not threading.current_thread():
            thread.join(0.2)

    def _drain(self) -> None:
        while self._jobs:
            self._jobs.popleft()()

    def _serve(self) -> None:
        while True:
            self._drain()
            with self._changed:
                if self._thread and not self._jobs:
                    self._thread.is_busy = False
                    self._changed.wait(self._linger)
                if not self._jobs:
                    self._thread = None
                    return
