"""The handle of a call that runs in the background."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import Any, final

from torch import Tensor
from torch.futures import Future

from .._arguments import seconds
from .._diagnosis import _stalls
from .._diagnosis._health import Health
from .._errors import DistTimeoutError, MismatchError
from .._plans._calls import Call
from ._worker import Worker

__all__ = ["Work"]

_NEVER = float("inf")


@final
class Work:
    """Leave the call's tensors alone until `wait` has returned."""

    _call: Call[Any]
    _health: Health
    _lock: threading.Lock
    _latch: threading.Lock  # Held until the call has ended.
    _callbacks: list[Callable[[], object]]
    _error: BaseException | None = None
    _has_ended = _is_error_seen = False
    _source: int | None = None
    _awaited_since: float | None = None
    _worker: Worker | None = None  # On which it is queued.
    _hasten: Callable[[], None] | None = None  # With it, a waiting thread does the work itself.
    _on_end: Callable[[Work], None] | None = None

    def wait(self, timeout: timedelta | float | None = None) -> bool:
        """Block until the call has ended, and raise its error if it has one.

        When `timeout` passes first, this raises `DistTimeoutError` and the call goes on.
        """
        limit = seconds(timeout) if timeout else _NEVER  # As in torch, zero is no limit.
        if not self._block(limit):
            raise DistTimeoutError(f"{self._call.describe()} has not ended after {limit:g} s")
        if self._error and (error := self.exception()):
            raise error
        return True

    def is_completed(self) -> bool:
        """Whether the call has ended, well or not."""
        return self._has_ended

    def exception(self) -> BaseException | None:
        self._is_error_seen |= self._error is not None
        return self._error

    def result(self) -> list[Tensor]:
        """Wait, and give the call's output tensors."""
        self.wait()
        return [self._call.tensors[each] for each in self._call.plan.outputs]

    def source_rank(self) -> int:
        """Wait, and give the rank in the group from which `irecv` received."""
        self.wait()
        if self._source is None:
            raise ValueError(f"only irecv has a source rank, and this is {self._call.describe()}")
        return self._source

    def get_future(self) -> Future[list[Tensor]]:
        """A future of `result()`. Its callbacks may run on a background thread."""
        future: Future[list[Tensor]] = Future()

        def settle() -> None:
            try:
                tensors = self.result()
            except Exception as error:
                future.set_exception(error)  # type: ignore[arg-type]
            else:
                future.set_result(tensors)

        self._then(settle)
        return future

    def _block(self, limit: float = _NEVER) -> bool:
        self._awaited_since = self._awaited_since or time.monotonic()
        try:
            if self._worker:
                self._worker.run_until(self.is_completed)
            if self._hasten and limit == _NEVER:
                self._hasten()
            return self._has_ended or self._sleep(limit)
        except BaseException as error:
            self._is_error_seen = True
            self._health.fail(error)
            raise

    def _sleep(self, limit: float) -> bool:
        deadline = time.monotonic() + limit
        try:
            while not self._has_ended:
                if (left := deadline - time.monotonic()) <= 0:
                    return False
                if self._latch.acquire(timeout=min(_stalls.TICK, left)):
                    self._latch.release()
                elif limit == _NEVER:  # A wait that ends by itself is no part of a deadlock.
                    _stalls.look()
        finally:
            _stalls.end()
        return True

    def _then(self, callback: Callable[[], object]) -> None:
        self._awaited_since = self._awaited_since or time.monotonic()
        with self._lock:
            if not self._has_ended:
                self._callbacks.append(callback)
                return
        callback()

    def _finish(
        self, error: BaseException | None = None, source: int | None = None, detaches: bool = False
    ) -> None:
        """With `detaches`, callbacks get a thread of their own, because this one is needed."""
        if (failure := self._health.failure) and failure.is_departure:
            self._is_error_seen |= not isinstance(error, MismatchError)
        self._error, self._source = error, source
        if self._on_end:
            self._on_end(self)
        with self._lock:
            was_open, self._has_ended = not self._has_ended, True
        if was_open:
            self._latch.release()
        if self._callbacks:
            _stalls.Helper(self._call_back).start() if detaches else self._call_back()

    def _call_back(self) -> None:
        while self._callbacks:
            self._callbacks.pop(0)()

    def __del__(self) -> None:
        if self._error and not self._is_error_seen:
            message = f"a call failed, and nothing waited for it: {self._error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


def new_work(call: Call[Any], health: Health) -> Work:
    call.pin()
    work = Work()
    work._call, work._health, work._callbacks = call, health, []
    work._lock, work._latch = threading.Lock(), threading.Lock()
    work._latch.acquire()
    return work
