"""A module that has moved on since its stub was written."""

from datetime import timedelta


class Backend:
    def rank(self) -> int:
        return 0


class ProcessGroup:
    def size(self) -> int:
        return 1


class Gloo(Backend):
    def __init__(self, world_size: int, retries: int = 3) -> None:
        self._messages: dict[str, bytes] = {}

    def receive(self, key: str, /) -> bytes:
        return self._messages[key]

    def timeout(self) -> timedelta:
        return timedelta(minutes=30)
