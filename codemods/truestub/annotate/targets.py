"""Turn the command line's paths into projects, each with its settings and its files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from truestub.config import Settings, load_settings
from truestub.discovery import Patterns, project_root, python_files
from truestub.errors import Failure, FatalError


@dataclass
class Project:
    root: Path
    settings: Settings
    excludes: list[Patterns]
    targets: list[Path] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)  # Read for context, and never changed.

    def take(self, path: Path) -> None:
        is_excluded = any(patterns.verdict(str(path), False) for patterns in self.excludes)
        (self.neighbours if is_excluded else self.targets).append(path)


def find_projects(
    paths: Sequence[str],
    overrides: Mapping[str, Any],
    excludes: Sequence[str],
    failures: list[Failure],
) -> list[Project]:
    if missing := [path for path in paths if not os.path.lexists(path)]:
        raise FatalError(f"no such file or directory: {', '.join(missing)}")
    projects: dict[Path, Project] = {}
    for given in map(Path, paths):
        path = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
        root = project_root(path)
        if root not in projects:
            settings, folder = load_settings(root, overrides)
            patterns = [Patterns.from_lines(folder, settings.exclude)]
            patterns += (Patterns.from_lines(base, excludes) for base in (root, Path.cwd()))
            projects[root] = Project(root, settings, patterns)
        if not path.is_dir() and path.suffix not in ("", ".py", ".pyw"):
            failures.append(Failure(path, "not-python", "not a Python source file"))
            continue
        for file in python_files(path, failures) if path.is_dir() else [path]:
            projects[root].take(file)
    _drop_repeats(list(projects.values()))
    return list(projects.values())


def _drop_repeats(projects: list[Project]) -> None:
    """Keep each file once, under its own name if a link to it is listed too."""
    listed = {path for project in projects for path in project.targets}
    seen: set[Path] = set()
    for project in projects:
        unique = []
        for path in project.targets:
            real = Path(os.path.realpath(path)) if path.is_symlink() else path
            if real not in seen and (real == path or real not in listed):
                seen.add(real)
                unique.append(path)
        project.targets = unique
