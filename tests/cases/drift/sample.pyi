import enum  # only: python cython nanobind
from typing import ClassVar, overload

__all__ = ["Base", "Other", "Derived", "LIMIT", "add", "first"]

LIMIT: int

class Base:
    class Options: ...  # only: python c pybind11 nanobind
    def __init__(self) -> None: ...
    def name(self) -> str: ...

class Other:
    def __init__(self) -> None: ...

class Derived(Base):
    count: int
    def __init__(self, size: int) -> None: ...
    @property
    def size(self) -> int: ...
    def scale(self, factor: float, offset: int = 1) -> float: ...
    @staticmethod
    def make(size: int) -> Derived: ...
    @classmethod  # only: python c cython
    def parse(cls, text: str) -> int: ...  # only: python c cython

class Handle:  # only: c pybind11 nanobind
    def close(self) -> None: ...  # only: c pybind11 nanobind

class Color(enum.Enum):  # only: python nanobind
class Color(enum.IntEnum):  # only: cython
    RED = 1  # only: python cython nanobind
    GREEN = 2  # only: python cython nanobind
class Color:  # only: pybind11
    RED: ClassVar[Color]  # only: pybind11
    GREEN: ClassVar[Color]  # only: pybind11

def add(a: int, b: int = 2, *, clamp: bool = False) -> int: ...
def first(text: str, /) -> str: ...
@overload  # only: python pybind11 nanobind
def convert(number: int) -> str: ...  # only: python pybind11 nanobind
@overload  # only: python pybind11 nanobind
def convert(text: str, base: int) -> int: ...  # only: python pybind11 nanobind
async def fetch(url: str) -> bytes: ...  # only: python cython
