"""The baseline file: findings that a project has accepted for now."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from truestub.check.findings import Finding, Site
from truestub.project.errors import FatalError, InputError
from truestub.project.output import shown
from truestub.project.source import read_bytes
from truestub.project.writing import create_file, replace_file

VERSION = 1


class Entry(NamedTuple):
    symbol: str
    code: str
    subject: str = ""

    @classmethod
    def of(cls, finding: Finding) -> Entry:
        return cls(finding.site.symbol, finding.code, finding.subject)


class Baseline:
    def __init__(self, path: Path, must_exist: bool) -> None:
        self.path = path
        self._raw: bytes | None = None
        self.entries: set[Entry] = set()
        if must_exist or os.path.exists(path):
            try:
                self._raw = read_bytes(path)
                if must_exist or self._raw.strip():
                    self.entries = _parse(self._raw)
            except InputError as error:
                advice = "" if os.path.exists(path) else "; create it with --write-baseline"
                raise FatalError(f"{shown(path)}: {error.failure.message}{advice}") from None
            except ValueError as error:
                raise FatalError(f"{shown(path)} is not a usable baseline: {error}") from None

    def stale(self, entry: Entry) -> Finding:
        text = (self._raw or b"").decode(json.detect_encoding(self._raw or b""), errors="replace")
        lines = re.split(r"\r\n|\r|\n", text)
        named = [i for i, line in enumerate(lines) if json.dumps(entry.symbol) in line]
        exact = (i for i in named if all(part in lines[i] for part in entry))
        site = Site(entry.symbol, self.path, next(exact, named[0] if named else 0) + 1)
        about = f" about `{entry.subject}`" if entry.subject else ""
        message = f"`{entry.code}`{about} is no longer found; remove it, or use --write-baseline"
        return Finding(site, "stale-baseline", message, f"{entry.code} {entry.subject}")

    def write(self, entries: Iterable[Entry]) -> None:
        """One entry a line, so that changes merge and review well."""
        rows = (
            json.dumps({key: value for key, value in each._asdict().items() if value})
            for each in sorted(entries)
        )
        listed = ",".join(f"\n    {row}" for row in rows)
        text = f'{{\n  "version": {VERSION},\n  "findings": [{listed}\n  ]\n}}\n'
        if self._raw and b"\r\n" in self._raw:
            text = text.replace("\n", "\r\n")
        try:
            if self._raw is None:
                create_file(self.path, text.encode())
            else:
                replace_file(self.path, self._raw, text.encode())
        except InputError as error:
            raise FatalError(f"{shown(self.path)}: {error.failure.message}") from None


def _parse(raw: bytes) -> set[Entry]:
    if re.search(rb"(?m)^<<<<<<< ", raw):
        raise ValueError("it has merge conflict markers; resolve them")
    try:
        document = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON ({error})") from None
    match document:
        case {"version": int(version)} if version > VERSION:
            raise ValueError(f"its format, version {version}, is newer than this truestub; upgrade")
        case {"version": 1, "findings": list(rows)}:
            return {_entry(row) for row in rows}
    raise ValueError('it needs `"version": 1` and a list of "findings"')


def _entry(row: object) -> Entry:
    match row:
        case {"symbol": str(symbol), "code": str(code), **rest}:
            if isinstance(subject := rest.get("subject", ""), str):
                return Entry(symbol, code, subject)
    raise ValueError(f'each finding needs a "symbol" and a "code" as strings, unlike {row!r}')
