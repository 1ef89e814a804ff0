"""Which files git ignores."""

from __future__ import annotations

import contextlib
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pathspec import GitIgnoreSpec

from truestub.project.errors import FatalError
from truestub.project.other_tools import text_of

_OF_ANOTHER_REPOSITORY = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # As set for a hook.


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

    def covers(self, path: str) -> bool:
        """A file, by its own name or by that of a folder above it."""
        return path.startswith(self.prefix) and self.spec.match_file(path[len(self.prefix) :])

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """True if ignored, False if included again, None if no pattern names this very entry."""
        name = path[len(self.prefix) :].replace(os.sep, "/")
        for pattern in reversed(self.spec.patterns) if path.startswith(self.prefix) else ():
            text = str(pattern.pattern).rstrip()
            end = "/" * text.endswith("/")
            if pattern.include is not None and is_folder >= bool(end):
                # pathspec also matches all that is below a match.
                last = _last_part(text.removeprefix("!"))
                if pattern.match_file(name + end) and last.match_file(os.path.basename(path)):
                    return pattern.include
        return None


class Ignores(NamedTuple):
    """Git's own answer, or where git has none, the rules of the ignore files."""

    listed: frozenset[str] | None = None
    rules: tuple[Patterns, ...] = ()

    def entering(self, folder: Path, is_repository: bool, has_rules: bool) -> Ignores:
        if is_repository and (listed := listed_by_git(folder)) is not None:
            return Ignores(listed)
        if self.listed is not None and not is_repository:
            return self
        names = [".git/info/exclude"] * is_repository + [".gitignore"] * has_rules
        return Ignores(None, (*self.rules, *(_read_rules(folder, name) for name in names)))

    def without(self, folder: Path) -> Ignores:
        """For a folder that the user has named."""
        kept = (each for each in self.rules if not each.verdict(str(folder), True))
        return self._replace(rules=tuple(kept))

    def has(self, path: str, is_folder: bool) -> bool:
        if self.listed is not None:
            return path in self.listed
        verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(self.rules))
        return next((verdict for verdict in verdicts if verdict is not None), False)


@cache
def listed_by_git(repository: Path) -> frozenset[str] | None:
    """The ignored files and folders. None if git is not installed, or refuses the repository."""
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--ignored"]
    variables = {k: v for k, v in os.environ.items() if k not in _OF_ANOTHER_REPOSITORY}
    try:
        found = subprocess.run(
            [*command, "--exclude-standard", "--directory"],
            cwd=repository,
            env={**variables, "GIT_CEILING_DIRECTORIES": str(repository.parent)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError):
        return None
    names = filter(None, os.fsdecode(found.stdout).split("\0"))
    return frozenset(os.path.normpath(os.path.join(repository, name)) for name in names)


@cache
def _last_part(pattern: str) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(["/" + (pattern.rstrip("/").rpartition("/")[2] or "*")])


def _read_rules(folder: Path, name: str) -> Patterns:
    valid = []
    for line in text_of(folder / name).splitlines():
        with contextlib.suppress(ValueError):  # git passes over a malformed pattern too.
            GitIgnoreSpec.from_lines([line])
            valid.append(line)
    return Patterns.from_lines(folder, valid)
