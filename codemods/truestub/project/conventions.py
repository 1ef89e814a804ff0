"""The settings in force in each folder, from flags, our table and what other tools are told."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from truestub.project.discovery import Patterns
from truestub.project.errors import FatalError
from truestub.project.settings import (
    OLDEST_TARGET,
    Settings,
    Version,
    lookup,
    read_toml,
    table_values,
)


class Conventions:
    """A folder's own files overrule those of the folders around it, and a flag overrules both."""

    def __init__(self, flags: Mapping[str, Any]) -> None:
        self._flags = flags
        self._settings: dict[Path, Settings] = {}
        self._excludes: dict[Path, list[Patterns]] = {}

    def settings(self, folder: Path) -> Settings:
        if folder not in self._settings:
            outer = Settings() if _is_top(folder) else self.settings(folder.parent)
            self._settings[folder] = replace(outer, **{**self._read(folder), **self._flags})
        return self._settings[folder]

    def excludes(self, folder: Path) -> list[Patterns]:
        """The patterns of every table from the folder up. Those of a bad table are left out."""
        if folder not in self._excludes:
            found = self._excludes[folder] = (
                [] if _is_top(folder) else [*self.excludes(folder.parent)]
            )
            path = folder / "pyproject.toml"
            with contextlib.suppress(FatalError):  # `settings` reports it, if it matters.
                if lines := table_values(read_toml(path), path).get("exclude"):
                    found.append(Patterns.from_paths(folder, lines, folder))
        return self._excludes[folder]

    def _read(self, folder: Path) -> dict[str, Any]:
        path = folder / "pyproject.toml"
        pyproject = read_toml(path)
        values = table_values(pyproject, path)
        Patterns.from_paths(folder, values.get("exclude", ()), folder)
        if "target_version" not in {**values, **self._flags}:
            if oldest := _oldest_python(folder, pyproject):
                values["target_version"] = oldest
        if length := _line_length(folder, pyproject):
            values.setdefault("line_length", length)
        if lookup(pyproject, "tool", "black") is not None:
            values["uses_black"] = True
        return values


def _is_top(folder: Path) -> bool:
    return folder.parent == folder or os.path.exists(folder / ".git")


def _oldest_python(folder: Path, pyproject: object) -> Version | None:
    required = (
        lookup(pyproject, "project", "requires-python")
        or _ini_value(folder / "setup.cfg", "options", "python_requires")
        or _setup_py_requirement(folder / "setup.py")
    )
    if required is None:
        poetry = lookup(pyproject, "tool", "poetry", "dependencies", "python")
        found = re.search(r"3\.(\d+)", poetry) if isinstance(poetry, str) else None
        return max((3, int(found[1])), OLDEST_TARGET) if found else None
    try:
        allowed = SpecifierSet(str(required))
    except InvalidSpecifier:
        allowed = None
    for minor in range(OLDEST_TARGET[1], 40):
        if allowed is not None and any(f"3.{minor}.{micro}" in allowed for micro in range(30)):
            return (3, minor)
    raise FatalError(
        f"{folder}: the required Python, {required!r}, names no version from 3.8 up; "
        "correct it or pass --target-version"
    )


def _line_length(folder: Path, pyproject: object) -> int | None:
    candidates = (
        lookup(read_toml(folder / ".ruff.toml"), "line-length"),
        lookup(read_toml(folder / "ruff.toml"), "line-length"),
        lookup(pyproject, "tool", "ruff", "line-length"),
        lookup(pyproject, "tool", "black", "line-length"),
        lookup(pyproject, "tool", "black", "line_length"),
        # A formatter's default outranks a linter's limit, which is often set looser.
        88 if lookup(pyproject, "tool", "black") is not None else None,
        88 if lookup(pyproject, "tool", "ruff", "format") is not None else None,
        *(
            _ini_value(folder / name, "flake8", key)
            for name in (".flake8", "setup.cfg", "tox.ini")
            for key in ("max-line-length", "max_line_length")
        ),
    )
    return next((int(str(value)) for value in candidates if str(value).isdecimal()), None)


def _ini_value(path: Path, section: str, key: str) -> str | None:
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        return None  # Another tool's file, and that tool will report it.
    return parser.get(section, key, fallback=None)


def _setup_py_requirement(path: Path) -> str | None:
    if not os.access(path, os.R_OK) or not path.is_file():
        return None
    pattern = r"""python_requires\s*=\s*["']([<>=!~][\d\s.,*<>=!~]+\d\*?)["']"""
    found = re.search(pattern, path.read_text(encoding="latin-1"))
    return found[1] if found else None
