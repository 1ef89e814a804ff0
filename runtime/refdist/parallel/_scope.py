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
        _entered.set((*_entered.get(), (self, 0)))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])


Entered = tuple[tuple[SplitScope, int], ...]  # Each scope, and how many unnamed calls it has had.
_outermost = ((SplitScope(), 0),)
_entered: ContextVar[Entered] = ContextVar("entered", default=_outermost)


def get_split_scope() -> SplitScope:
    """The scope that `split` now uses: the innermost one entered, or else the process's own."""
    return _entered.get()[-1][0]


def next_name() -> str:
    *outer, (scope, count) = _entered.get()
    _entered.set((*outer, (scope, count + 1)))
    return f"split_{count}"


def position() -> Entered:
    return _entered.get()


@contextlib.contextmanager
def back_at(earlier: Entered) -> Iterator[None]:
    token = _entered.set(earlier)
    try:
        yield
    finally:
        _entered.reset(token)
