"""The settings in force in each folder, from flags, our table and what other tools are told."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from truestub.project import versions
from truestub.project.errors import FatalError
from truestub.project.ignores import Patterns
from truestub.project.other_tools import ini_value, ruff_settings
from truestub.project.settings import (
    Settings,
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
            own, flags = _with_implied(self._read(folder, outer)), _with_implied(self._flags)
            self._settings[folder] = replace(outer, **{**own, **flags})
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

    def _read(self, folder: Path, outer: Settings) -> dict[str, Any]:
        path = folder / "pyproject.toml"
        pyproject = read_toml(path)
        values = table_values(pyproject, path)
        Patterns.from_paths(folder, values.get("exclude", ()), folder)
        if "target_version" not in {**values, **self._flags}:
            oldest = versions.required(folder, pyproject)
            if not oldest and not outer.target_version:
                oldest = versions.hinted(folder, pyproject)
            if oldest:
                values["target_version"] = oldest
        if length := _line_length(folder, pyproject):
            values.setdefault("line_length", length)
        if lookup(pyproject, "tool", "black") is not None:
            values["uses_black"] = True
        return values


def _with_implied(values: Mapping[str, Any]) -> Mapping[str, Any]:
    values = {**values, "all": True, "params": True} if values.get("complete") else values
    return {"params": True, **values} if values.get("all") or values.get("traces") else values


def _is_top(folder: Path) -> bool:
    return folder.parent == folder or os.path.exists(folder / ".git")


def _line_length(folder: Path, pyproject: object) -> int | None:
    ruff = ruff_settings(folder, pyproject)
    candidates = (
        ruff.get("line-length"),
        lookup(pyproject, "tool", "black", "line-length"),
        lookup(pyproject, "tool", "black", "line_length"),
        # A formatter's default outranks a linter's limit, which is often set looser.
        88 if lookup(pyproject, "tool", "black") is not None else None,
        88 if "format" in ruff else None,
        *(
            ini_value(folder / name, "flake8", "max-line-length")
            for name in (".flake8", "setup.cfg", "tox.ini")
        ),
    )
    return next((int(str(value)) for value in candidates if str(value).isdecimal()), None)
