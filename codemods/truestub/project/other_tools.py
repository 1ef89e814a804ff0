"""Read what other tools are told, in their own files."""

from __future__ import annotations

import configparser
import os
from pathlib import Path
from typing import Any

from truestub.project.settings import lookup, read_toml


def ini_value(path: Path, section: str, key: str) -> str | None:
    """A dash in the key matches an underscore too."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text_of(path))
    except configparser.Error:
        return None  # Another tool's file, and that tool will report it.
    spellings = (key, key.replace("-", "_"))
    return next(filter(None, (parser.get(section, k, fallback=None) for k in spellings)), None)


def text_of(path: Path) -> str:
    """Empty if there is no such file to read."""
    is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
    return path.read_text(encoding="utf-8-sig", errors="replace") if is_readable else ""


def ruff_settings(folder: Path, pyproject: object) -> dict[str, Any]:
    """The top-level keys of a folder's settings, with those of the files that they `extend`."""
    tables = (
        *(read_toml(folder / name) for name in (".ruff.toml", "ruff.toml")),
        lookup(pyproject, "tool", "ruff"),
    )
    table, found, seen = next(filter(None, tables), None), dict[str, Any](), set[str]()
    while isinstance(table, dict):
        found = table | found
        named = table.get("extend")
        if not isinstance(named, str):
            break
        path = folder / os.path.expandvars(os.path.expanduser(named))
        if (real := os.path.realpath(path)) in seen:
            break
        seen.add(real)
        folder, table = path.parent, read_toml(path)
        table = lookup(table, "tool", "ruff") if path.name == "pyproject.toml" else table
    return found
