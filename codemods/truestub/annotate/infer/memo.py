"""Remember what inference found and what that was found from, to forget only what goes stale."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Generic, TypeVar, TypeVarTuple

from truestub.model.sites import Site

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Arguments = TypeVarTuple("Arguments")

_MAX_DEPTH = 100  # Of the entries under way on Python's own stack.
_NO_SITES = frozenset[Site]()


class _Entry:
    __slots__ = ("key", "owner", "readers", "sites", "table", "value", "work")

    def __init__(self, table: Table[Any, Any] | None, key: Hashable, owner: Hashable) -> None:
        self.table, self.key, self.owner = table, key, owner
        self.readers: list[_Entry] = []
        self.sites = _NO_SITES
        self.value: Any = None
        self.work: tuple[Callable[..., Any], tuple[Any, ...]] | None = None  # While under way.

    def drop(self) -> bool:
        """Take it out of its table, unless a newer entry has its place."""
        if self.table is None or self.table.entries.get(self.key) is not self:
            return False
        del self.table.entries[self.key]
        return True


class _TooDeep(BaseException):
    """Unwinds Python's stack, so that work can go on from further down."""


class Table(Generic[K, V]):
    """The remembered values of one function."""

    def __init__(
        self, memo: Memo, keeps: Callable[[V], bool] | None = None, decides_sites: bool = False
    ) -> None:
        """With `decides_sites`, each value is the answer for a site, and stale keys are listed."""
        self._memo = memo
        self.keeps, self.decides_sites = keeps, decides_sites
        self.entries: dict[K, _Entry] = {}
        self.stale: list[K] = []

    def get(
        self,
        key: K,
        owner: Hashable,
        meanwhile: V | None,
        compute: Callable[[*Arguments], V],
        *arguments: *Arguments,
    ) -> V:
        """A computation that needs its own value gets `meanwhile`, or with None starts again.

        `owner` is the function or variable that the value tells of, if there is one.
        """
        memo, entry = self._memo, self.entries.get(key)
        if entry is None:
            owner = owner or (memo.stack[-1].owner if memo.stack else None)
            entry = self.entries[key] = _Entry(self, key, owner)
            entry.work = compute, arguments
            memo.compute(entry)
        elif entry.work:
            memo.note_cycle(entry)
            return compute(*arguments) if meanwhile is None else meanwhile
        memo.note_read(entry, _NO_SITES if self.decides_sites else entry.sites)
        value: V = entry.value
        return value

    def is_under_way(self, key: K) -> bool:
        return key in self.entries and self.entries[key].work is not None

    def sites(self, key: K) -> frozenset[Site]:
        """Those whose types went into a value."""
        return self.entries[key].sites if key in self.entries else _NO_SITES


class Memo:
    """The dependencies between the entries of all tables, and on inputs that can change."""

    def __init__(self) -> None:
        self.stack: list[_Entry] = []
        # For the cache: who has read whom, and whose values depend on the order of the work.
        self.readers: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        self.order_dependent: set[Hashable] = set()
        self._bottom = 0  # The entries below this one are suspended.
        self._inputs: dict[Hashable, _Entry] = {}
        self._cyclic: list[_Entry] = []

    def watch(self, key: Hashable, owner: Hashable = None) -> None:
        """What is being worked out is stale once `changed` is told of this input."""
        if key not in self._inputs:
            self._inputs[key] = _Entry(None, key, owner)
        self.note_read(self._inputs[key], _NO_SITES)

    def depend_on(self, sites: frozenset[Site]) -> None:
        if self.stack and not sites <= self.stack[-1].sites:
            self.stack[-1].sites |= sites

    def changed(self, keys: Iterable[Hashable]) -> None:
        self._forget([self._inputs.pop(key) for key in keys if key in self._inputs])

    def forget_cycles(self) -> None:
        """What was found inside a cycle depends on where the cycle was entered."""
        cyclic, self._cyclic = self._cyclic, []
        self._forget(cyclic)

    def _forget(self, entries: list[_Entry]) -> None:
        for entry in entries:
            if entry.drop() and entry.table and entry.table.decides_sites:
                entry.table.stale.append(entry.key)
            entries += entry.readers
            entry.readers = []

    def note_read(self, entry: _Entry, sites: frozenset[Site]) -> None:
        if not self.stack:
            return
        reader = self.stack[-1]
        if not entry.readers or entry.readers[-1] is not reader:
            entry.readers.append(reader)
            if entry.owner is not reader.owner:
                self.readers[entry.owner].add(reader.owner)
            if sites and sites is not reader.sites:
                reader.sites = reader.sites | sites if reader.sites else sites

    def note_cycle(self, entry: _Entry) -> None:
        self.note_read(entry, _NO_SITES)
        self._cyclic.append(self.stack[-1])
        self.order_dependent.add(entry.owner)

    def compute(self, entry: _Entry) -> None:
        self.stack.append(entry)
        if len(self.stack) == 1:
            self._drive()
        elif len(self.stack) - self._bottom > _MAX_DEPTH:
            raise _TooDeep
        else:
            self._finish(entry)

    def _finish(self, entry: _Entry) -> None:
        assert entry.work and entry.table
        compute, arguments = entry.work
        entry.value, entry.work = compute(*arguments), None
        self.stack.pop()
        if entry.table.keeps and not entry.table.keeps(entry.value):
            entry.drop()

    def _drive(self) -> None:
        """Follow a chain of any length, a stretch at a time, as unlimited recursion would."""
        bottoms = [0]
        try:
            while bottoms:
                self._bottom = bottoms[-1]
                self._abandon(self._bottom + 1)
                try:
                    self._finish(self.stack[self._bottom])
                    bottoms.pop()
                except _TooDeep:
                    # Not from the top: its many siblings would each cost another attempt.
                    upper = range(self._bottom + _MAX_DEPTH // 2, len(self.stack))
                    bottoms.append(next((i for i in upper if self._is_kept(i)), upper[0]))
        finally:
            self._abandon(0)

    def _is_kept(self, position: int) -> bool:
        table = self.stack[position].table
        return table is not None and table.keeps is None

    def _abandon(self, height: int) -> None:
        while len(self.stack) > height:
            self.stack.pop().drop()
