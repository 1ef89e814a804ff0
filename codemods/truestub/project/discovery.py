"""Find a project's root and its Python files, as git and the exclude patterns see them."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from truestub.project.errors import Failure, FatalError

ENVIRONMENT_MARKERS = frozenset({"pyvenv.cfg", "conda-meta"})
_INSTALL_FOLDERS = frozenset({"site-packages", "dist-packages"})
NEVER_SOURCE = _INSTALL_FOLDERS | {
    *(".git", ".hg", ".svn", ".tox", ".nox", ".eggs", ".venv", ".ipynb_checkpoints"),
    *("__pycache__", "__pypackages__", "node_modules"),
}


def project_root(start: Path) -> Path:
    """The folder that holds all that may override or import what is in `start`."""
    folders = []
    for folder in (start, *start.parents):
        if folder.name in _INSTALL_FOLDERS or (folder != start and folder in _too_wide()):
            break
        folders.append(folder)
    package = start
    for folder in folders:
        if _has(folder, "__init__.py") and (package == start or folder == package.parent):
            package = folder
    candidates = (
        *(folder for folder in folders if _has(folder, ".git", ".hg")),
        *(folder for folder in folders if is_project(folder)),
        *(folder for folder in folders if folder == Path.cwd() and package.is_relative_to(folder)),
    )
    return candidates[0] if candidates else package


def is_project(folder: Path) -> bool:
    has_setup = _has(folder, "setup.py") and not _has(folder, "__init__.py")
    return has_setup or _has(folder, "pyproject.toml", "setup.cfg")


def _has(folder: Path, *names: str) -> bool:
    return any(os.path.exists(folder / name) for name in names)


@cache
def _too_wide() -> set[Path]:
    """Folders that hold many unrelated things, even if one of them is under version control."""
    return {
        Path(os.path.expanduser("~")),
        Path(os.path.abspath(os.sep)),
        Path(tempfile.gettempdir()),
    }


@dataclass(frozen=True)
class Patterns:
    """Gitignore-style patterns, relative to the folder that `prefix` names."""

    prefix: str
    spec: GitIgnoreSpec

    @classmethod
    def from_lines(cls, folder: Path, lines: Sequence[str]) -> Patterns:
        try:
            return cls(os.path.join(folder, ""), GitIgnoreSpec.from_lines(lines))
        except ValueError as error:
            raise FatalError(f"bad exclude pattern: {error}") from None

    @classmethod
    def from_paths(cls, folder: Path, lines: Sequence[str], origin: Path) -> Patterns:
        """Patterns, among which may be paths as a shell completes them, starting from `origin`."""
        patterns = []
        for line in lines:
            if line.startswith(("./", "../")) or (
                os.path.isabs(line) and line.startswith(str(folder))
            ):
                path = Path(os.path.normpath(origin / line))
                if not path.is_relative_to(folder):
                    continue
                line = "*" if path == folder else f"/{path.relative_to(folder).as_posix()}"
            patterns.append(line)
        return cls.from_lines(folder, patterns)

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if ignored, False if included again, None if no pattern speaks."""
        if not path.startswith(self.prefix):
            return None
        name = path[len(self.prefix) :].replace(os.sep, "/")
        if not is_folder:
            return self.spec.check_file(name).include
        # pathspec judges files. For a folder the last match decides, as in `*` and then `!*/`.
        for pattern in reversed(self.spec.patterns):
            is_for_folders = str(pattern.pattern).rstrip().endswith("/")
            if pattern.include is not None and pattern.match_file(name + "/" * is_for_folders):
                return pattern.include
        return None


def python_files(top: Path, failures: list[Failure]) -> Iterator[Path]:
    """The `.py` files under `top`, but for those in environments and those that git ignores."""
    above = [rules for rules in _rules_above(top) if not rules.verdict(str(top), True)]
    yield from _walk(str(top), above, failures, is_top=True)


def _walk(
    folder: str, rules: list[Patterns], failures: list[Failure], is_top: bool = False
) -> Iterator[Path]:
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        failures.append(Failure(Path(folder), "unreadable", f"cannot list: {error.strerror}"))
        return
    names = {entry.name for entry in entries}
    if names & ENVIRONMENT_MARKERS and not is_top:
        return
    if ".gitignore" in names:
        rules = [*rules, *_read_rules(Path(folder), ".gitignore")]
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            if entry.name not in NEVER_SOURCE and not _ignored(rules, entry.path, True):
                yield from _walk(entry.path, rules, failures)
        elif _is_python(entry.name) and not _ignored(rules, entry.path, False):
            yield Path(entry.path)


def _is_python(name: str) -> bool:
    # Editors and macOS leave `.#name.py` and `._name.py` beside the real file.
    return name.endswith(".py") and not name.startswith((".#", "._"))


def _ignored(rules: list[Patterns], path: str, is_folder: bool) -> bool:
    verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _rules_above(top: Path) -> list[Patterns]:
    """The ignore files from the project's root down to `top`."""
    root = project_root(top)
    rules = _read_rules(root, ".git/info/exclude")
    for folder in reversed(top.parents):
        if folder.is_relative_to(root):
            rules += _read_rules(folder, ".gitignore")
    return rules


def _read_rules(folder: Path, name: str) -> list[Patterns]:
    try:
        lines = (folder / name).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return []
    valid = []
    for line in lines:
        with contextlib.suppress(ValueError):  # git passes over a malformed pattern too.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return [Patterns.from_lines(folder, valid)]
