"""Remember what inference found, and forget only what a new fact can change."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


class Memo:
    """Results filed by owner, which is a scope or a variable, with who has relied on whom."""

    def __init__(self) -> None:
        self._tables: dict[Hashable, dict[Hashable, Any]] = defaultdict(dict)
        self._dependents: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._current: Hashable = None

    def table(self, owner: Hashable) -> dict[Hashable, Any]:
        """The owner's results. Whatever is being worked out now relies on that owner."""
        if owner is not self._current:
            self._dependents[owner].add(self._current)
        return self._tables[owner]

    def run(self, owner: Hashable, compute: Callable[[], T]) -> T:
        outer, self._current = self._current, owner
        try:
            return compute()
        finally:
            self._current = outer

    def get(self, owner: Hashable, key: Hashable, compute: Callable[[], T], meanwhile: T) -> T:
        """The remembered result. `meanwhile` is what a computation that needs itself receives."""
        table = self.table(owner)
        if key not in table:
            table[key] = meanwhile
            table[key] = self.run(owner, compute)
        result: T = table[key]
        return result

    def forget(self, owners: Iterable[Hashable]) -> None:
        pending = list(owners)
        for owner in pending:
            self._tables.pop(owner, None)
            pending += self._dependents.pop(owner, ())
