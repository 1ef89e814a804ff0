"""The oldest Python that a folder's files say they run on."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from truestub.project.errors import FatalError
from truestub.project.other_tools import ini_value, ruff_settings, text_of
from truestub.project.settings import OLDEST_TARGET, Version, lookup, read_toml

_CLASSIFIER = re.compile(r"Programming Language :: Python :: ([23]\.\d+)")
_VERSION = re.compile(r"(?<![\d.])([23])\.?(\d+)")
_POETRY_CLAUSE = re.compile(r"([<>=!~^]*)\s*(\d[\w.*]*)")
_SCRIPT = re.compile(rb"""(?m)^# /// script\s*\n(?:#.*\n)*?# *requires-python *= *["'](.*?)["']""")


def required(folder: Path, pyproject: object) -> Version | None:
    """From the package's own metadata."""
    stated = lookup(pyproject, "project", "requires-python") or ini_value(
        folder / "setup.cfg", "options", "python-requires"
    )
    if stated:
        if oldest := _oldest(str(stated)):
            return oldest
        raise FatalError(
            f"{folder}: the required Python, {stated!r}, names no version from 3.8 up; "
            "correct it or pass --target-version"
        )
    others = [*_poetry(pyproject), *_setup_py(folder / "setup.py"), *_built(folder)]
    return min((_oldest(each) or OLDEST_TARGET for each in others), default=None)


def required_by_script(text: bytes) -> Version | None:
    """From a script's inline metadata."""
    found = _SCRIPT.search(text) if b"# /// script" in text else None
    return _oldest(found[1].decode(errors="replace")) if found else None


def hinted(folder: Path, pyproject: object) -> Version | None:
    """The oldest that a classifier or another tool's setting names."""
    tool = lookup(pyproject, "tool")
    hints = [
        *(_CLASSIFIER.findall(text_of(folder / name)) for name in ("setup.py", "setup.cfg")),
        _CLASSIFIER.findall(str(lookup(pyproject, "project", "classifiers"))),
        ruff_settings(folder, pyproject).get("target-version"),
        *(lookup(tool, "black", key) for key in ("target-version", "target_version")),
        lookup(tool, "mypy", "python_version"),
        lookup(tool, "pyright", "pythonVersion"),
        lookup(tool, "pyrefly", "python-version"),
        lookup(tool, "ty", "environment", "python-version"),
        re.findall(r'"pythonVersion"\s*:(.*)', text_of(folder / "pyrightconfig.json")),
        *(ini_value(folder / n, "mypy", "python-version") for n in ("mypy.ini", "setup.cfg")),
        *_tox(ini_value(folder / "tox.ini", "tox", key) for key in ("envlist", "env-list")),
        lookup(read_toml(folder / "Pipfile"), "requires"),
        *(text_of(folder / name) for name in (".python-version", "runtime.txt")),
    ]
    named = (found for each in filter(None, hints) for found in _VERSION.findall(str(each)))
    oldest = min(((int(major), int(minor)) for major, minor in named), default=None)
    return oldest and max(oldest, OLDEST_TARGET)


def _oldest(specifiers: str) -> Version | None:
    try:
        allowed = SpecifierSet(specifiers)
    except InvalidSpecifier:
        return None
    minors = range(OLDEST_TARGET[1], 40)
    found = (m for m in minors if any(f"3.{m}.{micro}" in allowed for micro in range(30)))
    return next(((3, minor) for minor in found), None)


def _poetry(pyproject: object) -> Iterator[str]:
    """Each alternative as standard specifiers, without the upper limits of `^` and `~`."""
    stated = lookup(pyproject, "tool", "poetry", "dependencies", "python")
    for entry in stated if isinstance(stated, list) else [stated]:
        text = lookup(entry, "version") or entry
        for option in re.split(r"\|\|?", text) if isinstance(text, str) else ():
            yield ",".join(
                f"{sign}{version}" if sign[:1] in ("<", ">", "!") else f">={version.rstrip('.*')}"
                for sign, version in _POETRY_CLAUSE.findall(option)
            )


def _setup_py(path: Path) -> Iterator[str]:
    """As a keyword, an entry of a dict or a variable, directly or through another variable."""
    text = text_of(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text if "python_requires" in text else "")
    except (SyntaxError, ValueError, RecursionError):
        return
    values: dict[object, ast.expr] = {}
    for node in ast.walk(tree):
        match node:
            case ast.keyword("python_requires" as name, value) | ast.Assign(
                [ast.Name(name) | ast.Subscript(_, ast.Constant(name))], value
            ) if getattr(value, "id", None) != name:
                values[name] = value
            case ast.Dict(keys, items):
                values.update(zip((getattr(k, "value", None) for k in keys), items, strict=True))
    stated = values.get("python_requires")
    match values.get(stated.id) if isinstance(stated, ast.Name) else stated:
        case ast.Constant(str(specifiers)):
            yield specifiers


def _built(folder: Path) -> Iterator[str]:
    """Of an unpacked source distribution, or of an installed package."""
    installed = folder.parent.glob(f"{folder.name}-*-info/METADATA")
    for path in (folder / "PKG-INFO", *(installed if folder.name.isidentifier() else ())):
        yield from re.findall(r"(?m)^Requires-Python:(.*)", text_of(path))[:1]


def _tox(lists: Iterator[str | None]) -> Iterator[list[str]]:
    """The Python part of names such as `py38-django42` and `py{39,310}`."""
    for text in filter(None, lists):
        for major, braced in re.findall(r"\bpy(?:py)?(3?)\.?\{([^}]*)\}", text):
            yield [major + each.strip() for each in braced.split(",")]
        yield re.findall(r"\bpy(?:py)?([23]\.?\d+)", text)
