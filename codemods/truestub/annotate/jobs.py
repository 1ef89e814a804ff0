"""All that one project's annotations follow from, other than the contents of files."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from truestub.project.conventions import Conventions
from truestub.project.environment import Environment, find_environment
from truestub.project.errors import Failure, FatalError
from truestub.project.settings import OLDEST_TARGET, Settings
from truestub.project.targets import Project

if TYPE_CHECKING:  # A run that finds all in the cache has no time to import the index.
    from truestub.emit.placeholders import Key


class Job(NamedTuple):
    project: Project
    settings: Settings
    environment: Environment
    styles: Mapping[Path, Settings]  # The files to annotate, each with the settings of its folder.
    unsaved: Mapping[Path, bytes] = {}  # Contents that stand in for those on disk.
    placeholders: Mapping[Path, Mapping[Key, str]] = {}  # Those that were taken out of `unsaved`.
    is_for_stubs: bool = False  # The new text will never run.


def job_for(project: Project, conventions: Conventions, failures: list[Failure]) -> Job:
    settings = conventions.settings(project.start)
    if settings.complete and not settings.verify:
        raise FatalError("--complete needs a checker; add `--verify mypy` or `--verify pyright`")
    environment = find_environment(settings.python, project.start, project.root)

    @cache
    def style(folder: Path) -> Settings:
        own = conventions.settings(folder)
        if own.target_version:
            return own
        assumed = max(environment.version, OLDEST_TARGET)
        return replace(own, target_version=assumed, is_target_assumed=True)

    styles = {}
    for path in project.targets:
        try:
            styles[path] = style(path.parent)
        except FatalError as error:
            failures.append(Failure(path, "bad-settings", f"{error}; or exclude that folder"))
    return Job(project, settings, environment, styles)
