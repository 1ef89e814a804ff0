"""Where `split` keeps its layers."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Self

from torch import nn


class SplitScope(nn.Module):
    """Holds the layers of the `split` calls made inside `with scope:`, each under its `name`.

    Calls without a name are told apart by their order since the scope was entered.
    """

    def __enter__(self) -> Self:
        count = next((count for scope, count in _entered.get()[1:] if scope is self), [0])
        _entered.set((*_entered.get(), (self, count)))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


Entered = tuple[tuple[SplitScope, list[int]], ...]  # Each scope, with its count of unnamed calls.
_outermost = ((SplitScope(), [0]),)
_entered: ContextVar[Entered] = ContextVar("entered", default=_outermost)


def get_split_scope() -> SplitScope:
    """The scope that `split` now uses: the innermost one entered, or else the process's own."""
    return _entered.get()[-1][0]


def next_name() -> str:
    count = _entered.get()[-1][1]
    count[0] += 1
    return f"split_{count[0] - 1}"


def position(entered: Entered | None = None) -> Entered:
    """A copy that later calls do not advance."""
    return tuple((scope, [*count]) for scope, count in entered or _entered.get())


@contextlib.contextmanager
def back_at(earlier: Entered) -> Iterator[None]:
    token = _entered.set(position(earlier))
    try:
        yield
    finally:
        _entered.reset(token)
