# cython: language_level=3, embedsignature=True

__all__ = ["Base", "Other", "Derived", "LIMIT", "add", "first"]

LIMIT = 10


cdef class Base:
    def __init__(self):
        pass

    def name(self) -> str:
        return "base"


cdef class Other:
    def __init__(self):
        pass


cdef class Derived(Base):
    cdef public int count
    cdef readonly int size

    def __init__(self, int size):
        self.size = self.count = size

    cpdef double scale(self, double factor, int offset=1):
        return self.size * factor + offset

    @staticmethod
    def make(int size) -> Derived:
        return Derived(size)

    @classmethod
    def parse(cls, str text) -> int:
        return int(text)


cpdef enum Color:
    RED = 1
    GREEN = 2


def add(int a, int b=2, *, bint clamp=False) -> int:
    return min(a + b, LIMIT) if clamp else a + b


def first(text: str, /) -> str:
    return text[:1]


async def fetch(url: str) -> bytes:
    return url.encode()
