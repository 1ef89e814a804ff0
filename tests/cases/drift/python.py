import enum
import functools
from typing import overload

__all__ = ["Base", "Other", "Derived", "LIMIT", "add", "first"]

LIMIT = 10


def _logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


class Base:
    class Options:
        pass

    def __init__(self) -> None:
        pass

    def name(self) -> str:
        return "base"


class Other:
    def __init__(self) -> None:
        pass


class Derived(Base):
    count: int

    def __init__(self, size: int) -> None:
        self._size = self.count = size

    @property
    def size(self) -> int:
        return self._size

    def scale(self, factor: float, offset: int = 1) -> float:
        return self._size * factor + offset

    @staticmethod
    def make(size: int) -> "Derived":
        return Derived(size)

    @classmethod
    def parse(cls, text: str) -> int:
        return int(text)


class Color(enum.Enum):
    RED = 1
    GREEN = 2


@_logged
def add(a: int, b: int = 2, *, clamp: bool = False) -> int:
    return min(a + b, LIMIT) if clamp else a + b


def first(text: str, /) -> str:
    return text[:1]


@overload
def convert(number: int) -> str: ...
@overload
def convert(text: str, base: int) -> int: ...
def convert(*args, **kwargs):
    values = [*args, *kwargs.values()]
    return int(*values) if values[1:] else str(*values)


async def fetch(url: str) -> bytes:
    return url.encode()
