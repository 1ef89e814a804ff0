from collections.abc import Callable
from typing import Final, Self, TypeAlias, TypeVar, final

from typing_extensions import Buffer

_Subject = TypeVar("_Subject")
_Span: TypeAlias = tuple[int, int]  # An address and a number of bytes.

MAX_RANKS: Final = 256
MAX_LABEL: Final = 1016

def kernels() -> list[str]: ...
def rotate(
    kernels: str,
    dtype: int,
    neighbours: bool,
    addresses: tuple[int, int, int, int, int],
    shape: tuple[int, int, int],
    strides: tuple[int, int, int],
    start: int,
    stop: int,
    /,
) -> None: ...
def channel_bytes(size: int, slot_bytes: int, /) -> int: ...
def mailbox_bytes(size: int, capacity: int, /) -> int: ...

@final
class Channel:
    def __new__(
        cls, memory: Buffer, rank: int, size: int, slot_bytes: int, kernels: str, may_spin: bool
    ) -> Self: ...
    def all_reduce(
        self,
        signature: int,
        address: int,
        nbytes: int,
        dtype: int,
        op: int,
        watch: Callable[[_Subject, bool], object],
        subject: _Subject,
        /,
    ) -> bool: ...
    def exchange(
        self,
        signature: int,
        balance: int,
        is_shared: bool,
        sends: list[_Span],
        receives: list[_Span],
        reduction: tuple[int, int] | None,
        watch: Callable[[_Subject, bool], object],
        subject: _Subject,
        /,
    ) -> bool: ...
    def has_arrived(self, rank: int, /) -> bool: ...

@final
class Mailbox:
    def __new__(
        cls, memory: Buffer, rank: int, size: int, capacity: int, may_spin: bool
    ) -> Self: ...
    def put(self, receiver: int, label: bytes, address: int, nbytes: int, /) -> bool: ...
    def peek(self) -> tuple[int, bytes] | None: ...
    def take(self, sender: int, address: int, nbytes: int, /) -> int: ...
    def bell(self) -> int: ...
    def ring(self) -> None: ...
    def wait(
        self, seen: int, watch: Callable[[_Subject, bool], object], subject: _Subject, /
    ) -> None: ...
