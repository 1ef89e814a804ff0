"""A copy of the project in which files can be changed."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

_COPIED = (".py", ".pyi", ".pyw", ".toml", ".ini", ".cfg", ".json")
_LEFT_OUT = ("__pycache__", ".mypy_cache")


class Scratch:
    """Source and settings are copied, because pyright follows a link back to the original.

    Other files, and folders with none of the project's source, are only linked.
    """

    def __init__(self, top: Path, folder: Path, sources: Iterable[Path]) -> None:
        self.top, self.folder = top, folder
        self._clock = int(time.time())
        self._contents: dict[Path, bytes] = {}
        parents = {parent for path in sources for parent in path.parents}
        self._copy(top, {each for each in parents if each.is_relative_to(top)})

    def place(self, path: Path) -> Path:
        return self.folder / path.relative_to(self.top)

    def origin(self, path: Path) -> Path:
        return (
            self.top / path.relative_to(self.folder) if path.is_relative_to(self.folder) else path
        )

    def write(self, path: Path, content: bytes) -> None:
        if self._contents.get(path) != content:
            self._contents[path], place = content, self.place(path)
            place.unlink(missing_ok=True)
            place.write_bytes(content)
            self._clock += 1  # mypy compares the times of files in whole seconds.
            os.utime(place, (self._clock, self._clock))

    def _copy(self, folder: Path, real: set[Path]) -> None:
        self.place(folder).mkdir(parents=True, exist_ok=True)
        for path in (each for each in folder.iterdir() if each.name not in _LEFT_OUT):
            if path in real:
                self._copy(path, real)
            elif path.suffix in _COPIED and path.is_file() and os.access(path, os.R_OK):
                shutil.copyfile(path, self.place(path))
            else:
                self.place(path).symlink_to(path, target_is_directory=path.is_dir())
