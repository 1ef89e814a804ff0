"""The settings, and their checked reading from `[tool.truestub]`."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from truestub.errors import FatalError

Version = tuple[int, int]

OLDEST_TARGET: Version = (3, 8)
ENGINES = ("pyrefly", "syntax")
FORMATS = ("text", "json", "github")


@dataclass(frozen=True)
class Settings:
    check: bool = False  # This and the next are flags only.
    diff: bool = False
    engine: str = "pyrefly"
    exclude: tuple[str, ...] = ()
    explain: bool = False
    format: str = "text"
    future_annotations: bool = False
    jobs: int | None = None
    line_length: int = 88
    python: str | None = None
    runtime_decorators: tuple[str, ...] = ()
    safe_decorators: tuple[str, ...] = ()
    target_version: Version | None = None
    uses_black: bool = False  # Not a setting: Black and ruff wrap one case differently.


def parse_version(value: object) -> Version:
    found = re.fullmatch(r"(?:3\.|py3)(\d+)(?:\.\d+)?", value) if isinstance(value, str) else None
    if not found or (3, int(found[1])) < OLDEST_TARGET:
        raise ValueError('expected a Python version from "3.8" up, as a string such as "3.10"')
    return (3, int(found[1]))


def parse_count(value: object) -> int:
    if type(value) is not int or value < 1:
        raise ValueError("expected a whole number from 1 up")
    return value


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError("expected true or false")
    return value


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("expected a string")
    return value


def _texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise ValueError("expected a list of strings")
    return tuple(value)


def _one_of(choices: tuple[str, ...]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return str(value)

    return parse


KEYS: Mapping[str, Callable[[object], object]] = {
    "engine": _one_of(ENGINES),
    "exclude": _texts,
    "explain": _flag,
    "format": _one_of(FORMATS),
    "future-annotations": _flag,
    "jobs": parse_count,
    "line-length": parse_count,
    "python": _text,
    "runtime-decorators": _texts,
    "safe-decorators": _texts,
    "target-version": parse_version,
}


def read_toml(path: Path) -> dict[str, Any]:
    """The file's tables, or none if there is no such file."""
    if not os.path.isfile(path):
        return {}
    try:
        return tomllib.loads(path.read_bytes().decode("utf-8-sig"))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise FatalError(f"cannot read {path}: {error}") from None


def lookup(table: object, *keys: str) -> object:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def table_values(pyproject: object, path: Path) -> dict[str, Any]:
    """The checked values under `[tool.truestub]`, by the names of the fields of `Settings`."""
    table = lookup(pyproject, "tool", "truestub")
    if table is None:
        return {}
    if not isinstance(table, dict):
        raise FatalError(f"{path}: tool.truestub must be a table")
    values: dict[str, Any] = {}
    for key, value in table.items():
        if key not in KEYS:
            close = difflib.get_close_matches(key, list(KEYS), n=1)
            hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(KEYS)}"
            raise FatalError(f"{path}: unknown key `{key}` in [tool.truestub]; {hint}")
        try:
            values[key.replace("-", "_")] = KEYS[key](value)
        except ValueError as error:
            raise FatalError(f"{path}: `{key} = {value!r}` in [tool.truestub]: {error}") from None
    if "python" in values:
        named = path.parent / os.path.expanduser(values["python"])
        values["python"] = str(named) if os.path.exists(named) else values["python"]
    return values
