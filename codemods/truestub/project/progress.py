"""A one-line progress display that appears only on a terminal."""

from __future__ import annotations

import sys
import time
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Progress:
    def __init__(self) -> None:
        self._visible = sys.stderr.isatty()
        self._width = 0

    def show(self, text: str) -> None:
        if self._visible:
            sys.stderr.write(f"\r{text:<{self._width}}\r")
            sys.stderr.flush()
            self._width = len(text)

    def clear(self) -> None:
        self.show("")

    def over(self, label: str, items: Collection[T]) -> Iterator[T]:
        return self.count(label, items, len(items))

    def count(self, label: str, items: Iterable[T], total: int) -> Iterator[T]:
        shown = 0.0
        for done, item in enumerate(items):
            if self._visible and time.monotonic() - shown > 0.1:
                shown = time.monotonic()
                self.show(f"{label} {done:,}/{total:,}")
            yield item
