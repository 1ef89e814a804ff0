"""What a project already says elsewhere: its oldest Python, line length and formatter."""

from __future__ import annotations

import configparser
import re
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from truestub.config import OLDEST_TARGET, Settings, Version, lookup, read_toml
from truestub.errors import FatalError


@dataclass(frozen=True)
class Style:
    target: Version
    line_length: int = 88
    uses_black: bool = False


class Conventions:
    """Finds each folder's style. A nested project overrides the one around it."""

    def __init__(self, settings: Settings, interpreter: Version) -> None:
        self._settings = settings
        self._default = Style(max(interpreter, OLDEST_TARGET))
        self._styles: dict[Path, Style] = {}

    def style(self, folder: Path) -> Style:
        if folder not in self._styles:
            is_top = folder.parent == folder or (folder / ".git").exists()
            outer = self._default if is_top else self.style(folder.parent)
            self._styles[folder] = self._read(folder, outer)
        return self._styles[folder]

    def _read(self, folder: Path, outer: Style) -> Style:
        pyproject = read_toml(folder / "pyproject.toml")
        settings = self._settings
        return replace(
            outer,
            target=settings.target_version or _oldest_python(folder, pyproject) or outer.target,
            line_length=settings.line_length
            or _line_length(folder, pyproject)
            or outer.line_length,
            uses_black=outer.uses_black or lookup(pyproject, "tool", "black") is not None,
        )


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
    if not path.is_file():
        return None
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read(path, encoding="utf-8-sig")
    except (configparser.Error, UnicodeError):
        return None  # Another tool's file, and that tool will report it.
    return parser.get(section, key, fallback=None)


def _setup_py_requirement(path: Path) -> str | None:
    if not path.is_file():
        return None
    pattern = r"""python_requires\s*=\s*["']([<>=!~][\d\s.,*<>=!~]+\d\*?)["']"""
    found = re.search(pattern, path.read_text(encoding="latin-1"))
    return found[1] if found else None
