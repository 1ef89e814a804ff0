"""The handle of a call that runs in the background."""

from __future__ import annotations

import threading
import time
import warnings
from collections.abc import Callable
from datetime import timedelta
from typing import final

from torch import Tensor
from torch.futures import Future

from . import _stalls
from ._arguments import seconds
from ._calls import Request
from ._errors import DistTimeoutError, MismatchError
from ._health import Health
from ._lane import Lane

__all__ = ["Work"]

_OUTPUTS = ("output", "output_tensor", "output_tensor_list", "tensor_list", "gather_list", "tensor")


@final
class Work:
    """Leave the call's tensors alone until `wait` has returned."""

    _request: Request
    _health: Health
    _lock: threading.Lock
    _done: threading.Event
    _callbacks: list[Callable[[], object]]
    _error: BaseException | None = None
    _is_error_seen = False
    _source: int | None = None
    _awaited_since: float | None = None
    _lane: Lane | None = None  # On which it is queued.
    _on_end: Callable[[Work], None] | None = None

    def wait(self, timeout: timedelta | float | None = None) -> bool:
        """Block until the call has ended, and raise its error if it has one.

        When `timeout` passes first, this raises `DistTimeoutError` and the call goes on.
        """
        limit = seconds(timeout or None, float("inf"))  # As in torch, zero is no limit.
        if not self._block(limit):
            raise DistTimeoutError(f"{self._request.describe()} has not ended after {limit:g} s")
        if error := self.exception():
            raise error
        return True

    def is_completed(self) -> bool:
        """Whether the call has ended, well or not."""
        return self._done.is_set()

    def exception(self) -> BaseException | None:
        self._is_error_seen |= self._error is not None
        return self._error

    def result(self) -> list[Tensor]:
        """Wait, and give the call's output tensors."""
        self.wait()
        arguments = self._request.arguments
        found = next((arguments[name] for name in _OUTPUTS if name in arguments), None)
        return list(found) if isinstance(found, list | tuple) else [found] * (found is not None)  # type: ignore[list-item]

    def source_rank(self) -> int:
        """Wait, and give the rank in the group from which `irecv` received."""
        self.wait()
        if self._source is None:
            raise ValueError(f"only irecv has a source rank, and this is {self._request.name}")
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

    def _block(self, limit: float = float("inf")) -> bool:
        self._awaited_since = self._awaited_since or time.monotonic()
        if self._lane:
            self._lane.run_until(self._done.is_set)
        if self._done.is_set():
            return True
        deadline = time.monotonic() + limit
        try:
            while not self._done.wait(min(_stalls.TICK, deadline - time.monotonic())):
                if time.monotonic() >= deadline:
                    return False
                if limit == float("inf"):  # A wait that ends by itself is no part of a deadlock.
                    _stalls.look()
        except BaseException as error:
            self._is_error_seen = True
            self._health.fail(error)
            raise
        finally:
            _stalls.end()
        return True

    def _then(self, callback: Callable[[], object]) -> None:
        self._awaited_since = self._awaited_since or time.monotonic()
        with self._lock:
            if not self._done.is_set():
                self._callbacks.append(callback)
                return
        callback()

    def _finish(
        self, error: BaseException | None = None, source: int | None = None, detaches: bool = False
    ) -> None:
        """With `detaches`, callbacks get a thread of their own, because this one is needed."""
        failure = self._health.failure
        is_expected = failure and failure.is_departure and not isinstance(error, MismatchError)
        self._is_error_seen |= bool(is_expected)
        self._error, self._source = error, source
        if self._on_end:
            self._on_end(self)
        with self._lock:
            self._done.set()
        if detaches and self._callbacks:
            _stalls.Helper(self._call_back).start()
        else:
            self._call_back()

    def _call_back(self) -> None:
        while self._callbacks:
            self._callbacks.pop(0)()

    def __del__(self) -> None:
        if self._error and not self._is_error_seen:
            message = f"a call failed, and nothing waited for it: {self._error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)


def new_work(request: Request, health: Health) -> Work:
    request.pin()
    work = Work()
    work._request, work._health, work._callbacks = request, health, []
    work._lock, work._done = threading.Lock(), threading.Event()
    return work
