"""Have mypy and pyright judge stubs that are not on the disk, in their place in the package."""

from __future__ import annotations

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.checkers.scratch import Scratch
from truestub.checkers.verifiers import NOTE, Checker, Complaint, Mypy, Pyright

_MYPY_SETTINGS = b"[mypy]\nstrict = True\nfollow_imports = silent\nexplicit_package_bases = True\n"


class Surroundings(NamedTuple):
    python: str
    package: str
    package_folders: Sequence[Path]  # The first hides the others.
    source_folders: Sequence[Path]


def installed_checkers(python: str) -> tuple[str, ...]:
    return tuple(each.name for each in (Mypy, Pyright) if each.find(python))


class StubCheckers:
    """mypy is strict, and pyright has its defaults. Files are named from above the package."""

    def __init__(self, checkers: Sequence[Checker], scratch: Scratch) -> None:
        self._checkers, self._scratch = checkers, scratch

    def errors(self, texts: Mapping[Path, bytes]) -> list[Complaint]:
        """Raises `FatalError` if a checker fails."""
        top = self._scratch.top
        for path, text in texts.items():
            self._scratch.put(top / path, text)
        for each in self._checkers:
            each.start()
        found = [complaint for each in self._checkers for complaint in each.finish()]
        inside = (each for each in found if each.code != NOTE and each.path.is_relative_to(top))
        named = (each._replace(path=each.path.relative_to(top)) for each in inside)
        return [each for each in named if each.path in texts]


@contextlib.contextmanager
def stub_checkers(
    names: Sequence[str], surroundings: Surroundings, files: Sequence[Path]
) -> Iterator[StubCheckers]:
    with tempfile.TemporaryDirectory(prefix="truestub-") as temporary:
        folder = Path(temporary).resolve()
        top = folder / "settings"
        top.mkdir()
        scratch, others = Scratch(top, folder, top), [*map(str, surroundings.source_folders)]
        for each in reversed(surroundings.package_folders):
            scratch.overlay(each, top / surroundings.package)
        for_pyright = json.dumps({"extraPaths": others, "reportMissingModuleSource": False})
        for name, text in (
            ("mypy.ini", _MYPY_SETTINGS),
            ("pyrightconfig.json", for_pyright.encode()),
        ):
            (top / name).write_bytes(text)
            scratch.put(top / name, text)
        # mypy refuses an installed folder here, and finds it anyway.
        local = (each for each in others if not each.endswith("-packages"))
        variables = {"MYPYPATH": os.pathsep.join((str(scratch.place(top)), *local))}
        given = [top / each for each in files]
        checkers = [
            kind(surroundings.python, variables, top, given, scratch, True)
            for kind in (Mypy, Pyright)
            if kind.name in names
        ]
        try:
            yield StubCheckers(checkers, scratch)
        finally:
            for checker in checkers:
                checker.stop()
