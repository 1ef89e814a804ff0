"""Turn the command line's paths into projects, each with its settings and its files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truestub.project.conventions import Conventions
from truestub.project.discovery import project_root, python_files
from truestub.project.errors import Failure, FatalError
from truestub.project.ignores import Patterns


@dataclass
class Project:
    root: Path
    start: Path  # The folder of the first path given, whose settings hold for the whole run.
    targets: list[Path] = field(default_factory=list)
    neighbours: list[Path] = field(default_factory=list)  # Read for context, and never changed.
    given: list[Path] = field(default_factory=list)


def find_projects(
    paths: Sequence[str], excludes: Sequence[str], conventions: Conventions, failures: list[Failure]
) -> list[Project]:
    if missing := [path for path in paths if _is_missing(path)]:
        raise FatalError(f"no such file or directory: {', '.join(missing)}")
    projects: dict[Path, Project] = {}
    for given in map(Path, paths):
        is_folder = os.path.isdir(given)
        path = given.resolve() if is_folder else given.parent.resolve() / given.name
        folder = path if is_folder else path.parent
        root = project_root(folder)
        project = projects.setdefault(root, Project(root, folder))
        if not is_folder and path.suffix not in ("", ".py", ".pyw"):
            failures.append(Failure(path, "not-python", "not a Python source file"))
            continue
        project.given.append(path)
        by_flag = [Patterns.from_paths(base, excludes, Path.cwd()) for base in (root, Path.cwd())]
        for file in python_files(path, failures) if is_folder else [path]:
            real = _real(file)
            rules = (
                *by_flag,
                *conventions.excludes(file.parent),
                *conventions.excludes(real.parent),
            )
            is_excluded = any(rule.covers(str(each)) for rule in rules for each in {file, real})
            if is_excluded or (is_folder and not real.is_relative_to(root)):
                project.neighbours.append(file)
            else:
                project.targets.append(file)
    _drop_repeats(list(projects.values()))
    return list(projects.values())


def _is_missing(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, PermissionError)
    return False


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path)) if os.path.islink(path) else path


def _drop_repeats(projects: list[Project]) -> None:
    """Keep each file once, under its own name if a link to it is listed too."""
    listed = {path for project in projects for path in project.targets}
    seen: set[Path] = set()
    for project in projects:
        unique = []
        for path in project.targets:
            real = _real(path)
            if real not in seen and (real == path or real not in listed):
                seen.add(real)
                unique.append(path)
        project.targets = unique
