"""A copy of the project in which files can be changed."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

_COPIED = (".py", ".pyi", ".pyw", ".toml", ".ini", ".cfg", ".json")
_LEFT_OUT = ("__pycache__", ".mypy_cache")
_NAMING_PATHS = ("mypy.ini", ".mypy.ini", "pyproject.toml", "setup.cfg", "pyrightconfig.json")


class Scratch:
    """Source and settings are copied, because pyright follows a link back to the original.

    Other files, and folders with no source, are only linked. So is what lies
    beside and above the project, since its settings may name folders there.
    """

    def __init__(self, top: Path, folder: Path, sources: Iterable[Path]) -> None:
        self.top, self.folder = top, folder
        self._mirror = folder / "tree"
        self._clock = int(time.time())
        self._contents: dict[Path, bytes] = {}
        parents = {parent for path in sources for parent in path.parents}
        self._copy(top, {each for each in parents if each.is_relative_to(top)})
        for above in top.parents:
            with contextlib.suppress(PermissionError):
                for path in above.iterdir():
                    if not top.is_relative_to(path) and path != folder:
                        self._add(path, is_copied=path.name in _NAMING_PATHS)

    def place(self, path: Path) -> Path:
        return self._mirror / path.relative_to(path.anchor)

    def origin(self, path: Path) -> Path:
        is_inside = path.is_relative_to(self._mirror)
        return self.top.anchor / path.relative_to(self._mirror) if is_inside else path

    def redirected(self, text: str) -> str:
        """With the absolute paths into the project leading into the copy."""
        inside = rf"(?<![\w/.-]){re.escape(self.top.as_posix())}(?![\w.-])"
        return re.sub(inside, lambda _: self.place(self.top).as_posix(), text)

    def restored(self, text: str) -> str:
        return text.replace(str(self._mirror), self.top.drive)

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
            if path.is_symlink() and (end := Path(os.path.realpath(path))).is_relative_to(self.top):
                self.place(path).symlink_to(self.place(end), os.path.isdir(end))
            elif path in real or _holds_source(path):
                self._copy(path, real)
            else:
                self._add(path, is_copied=path.suffix in _COPIED)

    def _add(self, path: Path, is_copied: bool) -> None:
        if not (is_copied and os.path.isfile(path) and os.access(path, os.R_OK)):
            self.place(path).symlink_to(path, target_is_directory=os.path.isdir(path))
        elif path.name in _NAMING_PATHS:
            text = self.redirected(path.read_bytes().decode(errors="surrogateescape"))
            self.place(path).write_bytes(text.encode(errors="surrogateescape"))
        else:
            shutil.copyfile(path, self.place(path))


def _holds_source(path: Path) -> bool:
    """Such as generated code that git ignores, which still imports the project's."""
    is_readable = not path.is_symlink() and os.path.isdir(path) and os.access(path, os.R_OK)
    return is_readable and any(each.suffix in (".py", ".pyi") for each in path.iterdir())
