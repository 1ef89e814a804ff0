"""A background thread that runs jobs in order. It exists only while it is in use."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable

from .._diagnosis._stalls import Helper

_LINGER = 2.0


class Worker:
    def __init__(self) -> None:
        self._jobs: deque[Callable[[], None]] = deque()
        self._changed = threading.Condition()
        self._thread: Helper | None = None
        self._linger = _LINGER

    def submit(self, job: Callable[[], None]) -> None:
        with self._changed:
            self._jobs.append(job)
            if self._thread is None:
                (thread := Helper(self._serve)).start()
                self._thread = thread
            self._thread.is_busy = True
            self._changed.notify()

    @property
    def is_current(self) -> bool:
        """As in a future's callback, which runs on the thread that has finished its call."""
        return self._thread is threading.current_thread()

    def run_until(self, is_done: Callable[[], bool]) -> None:
        """On the worker's own thread, waiting for a later job means running it."""
        while self.is_current and self._jobs and not is_done():
            self._jobs.popleft()()

    def close(self) -> None:
        """Let the thread end as soon as it has nothing to do."""
        with self._changed:
            self._linger, thread = 0, self._thread
            self._changed.notify()
        if thread and thread is not threading.current_thread():
            thread.join(0.2)

    def _serve(self) -> None:
        while True:
            with self._changed:
                if self._thread and not self._jobs:
                    self._thread.is_busy = False
                    self._changed.wait(self._linger)
                if not self._jobs:
                    self._thread = None
                    return
            self.run_until(lambda: False)
