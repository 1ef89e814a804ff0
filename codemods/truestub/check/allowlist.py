"""Read stubtest's allowlists: a name or a regular expression on each line, and `#` comments."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from truestub.project.errors import FatalError, InputError
from truestub.project.output import shown
from truestub.project.source import read_bytes

_CONSTRUCTOR = re.compile(r"\.__(?:init|new)__$")


class Allowlist:
    def __init__(self, paths: Iterable[str]) -> None:
        self._names: set[str] = set()
        self._patterns: list[re.Pattern[str]] = []
        for path in map(Path, paths):
            for number, line in enumerate(_text(path).splitlines(), 1):
                if entry := line.partition("#")[0].strip():
                    self._add(entry, f"{shown(path)}:{number}")

    def _add(self, entry: str, place: str) -> None:
        if re.fullmatch(r"\w+(\.\w+)*", entry):
            self._names.add(entry)
            return
        try:
            self._patterns.append(re.compile(entry))
        except (re.error, OverflowError, RecursionError) as error:
            raise FatalError(f"{place}: not a name or a regular expression: {error}") from None

    def allows(self, symbol: str) -> bool:
        """The two tools may lay one fault at different constructors."""
        names = {symbol, *(_CONSTRUCTOR.sub(each, symbol) for each in (".__init__", ".__new__"))}
        is_matched = (each.fullmatch(name) for each in self._patterns for name in names)
        return not names.isdisjoint(self._names) or any(is_matched)


def _text(path: Path) -> str:
    try:
        return read_bytes(path).decode("utf-8-sig")
    except InputError as error:
        raise FatalError(f"{shown(path)}: {error.failure.message}") from None
    except UnicodeError:
        raise FatalError(f"{shown(path)} is not UTF-8 text; save the allowlist so") from None
