"""The settings, and their checked reading from `[tool.truestub]`."""

from __future__ import annotations

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from truestub.model.codes import FINDING_CODES
from truestub.project.errors import FatalError

Version = tuple[int, int]

OLDEST_TARGET: Version = (3, 8)
ENGINES = ("pyrefly", "syntax")
CHECKERS = ("mypy", "pyright")
FORMATS = ("text", "json", "github")


@dataclass(frozen=True)
class Settings:
    check: bool = False  # This and the next four are flags only.
    no_cache: bool = False
    diff: bool = False
    fix: bool = False
    write_baseline: str | None = None
    all: bool = False
    allowlist: tuple[str, ...] = ()
    baseline: str | None = None
    complete: bool = False
    engine: str = "pyrefly"
    exclude: tuple[str, ...] = ()
    exclude_modules: tuple[str, ...] = ()
    explain: bool = False
    format: str = "text"
    from_stubs: str | None = None
    future_annotations: bool = False
    ignore: tuple[str, ...] = ()
    jobs: int | None = None
    line_length: int = 88
    params: bool = False
    python: str | None = None
    runtime_decorators: tuple[str, ...] = ()
    safe_decorators: tuple[str, ...] = ()
    select: tuple[str, ...] = ()
    strict: bool = False
    stubs: tuple[str, ...] = ()
    target_version: Version | None = None
    timeout: float = 60.0
    traces: tuple[str, ...] = ()
    verify: tuple[str, ...] = ()
    is_target_assumed: bool = False  # Not a setting: no file names the oldest Python.
    uses_black: bool = False  # Not a setting: Black and ruff wrap one case differently.


def unknown_choice(noun: str, word: str, choices: Collection[str]) -> str:
    close = difflib.get_close_matches(word, list(choices), n=1)
    hint = f"did you mean `{close[0]}`?" if close else f"the {noun}s are {', '.join(choices)}"
    return f"unknown {noun} `{word}`; {hint}"


def parse_codes(value: object) -> tuple[str, ...]:
    codes = _texts(value)
    if wrong := [code for code in codes if code not in FINDING_CODES]:
        raise ValueError(unknown_choice("code", wrong[0], FINDING_CODES))
    return codes


def parse_checkers(value: object) -> tuple[str, ...]:
    names = _texts([value] if isinstance(value, str) else value)
    if wrong := [name for name in names if name not in CHECKERS]:
        raise ValueError(unknown_choice("checker", wrong[0], CHECKERS))
    return names


def parse_seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value > 0:
        raise ValueError("expected a number of seconds above 0")
    return value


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


def _paths(value: object) -> tuple[str, ...]:
    return _texts([value] if isinstance(value, str) else value)


def _one_of(choices: tuple[str, ...]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if value not in choices:
            raise ValueError(f"expected one of {', '.join(choices)}")
        return str(value)

    return parse


KEYS: Mapping[str, Callable[[object], object]] = {
    "all": _flag,
    "allowlist": _paths,
    "baseline": _text,
    "complete": _flag,
    "engine": _one_of(ENGINES),
    "exclude": _texts,
    "exclude-modules": _texts,
    "explain": _flag,
    "format": _one_of(FORMATS),
    "from-stubs": _text,
    "future-annotations": _flag,
    "ignore": parse_codes,
    "jobs": parse_count,
    "line-length": parse_count,
    "params": _flag,
    "python": _text,
    "runtime-decorators": _texts,
    "safe-decorators": _texts,
    "select": parse_codes,
    "strict": _flag,
    "stubs": _paths,
    "target-version": parse_version,
    "timeout": parse_seconds,
    "traces": _paths,
    "verify": parse_checkers,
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
            raise FatalError(f"{path}: in [tool.truestub], {unknown_choice('key', key, KEYS)}")
        try:
            values[key.replace("-", "_")] = KEYS[key](value)
        except ValueError as error:
            raise FatalError(f"{path}: `{key} = {value!r}` in [tool.truestub]: {error}") from None
    if "python" in values:
        named = path.parent / os.path.expanduser(values["python"])
        values["python"] = str(named) if os.path.exists(named) else values["python"]
    for key in (each for each in ("baseline", "from_stubs") if values.get(each)):
        values[key] = str(path.parent / os.path.expanduser(values[key]))
    for key in values.keys() & {"allowlist", "stubs", "traces"}:
        values[key] = tuple(str(path.parent / os.path.expanduser(each)) for each in values[key])
    return values
