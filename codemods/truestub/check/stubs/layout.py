"""Find a module's stub in the order that type checkers use."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from truestub.index.layout import Layout, Location, Origin
from truestub.index.survey import Survey
from truestub.project.environment import Environment


class StubLayout(Layout):
    """The given folders, then typeshed, then `-stubs` packages, then what lies beside the code."""

    def __init__(self, folders: Sequence[Path], environment: Environment) -> None:
        super().__init__(Path.cwd(), Survey(()), environment)
        self._folders = folders

    def _candidates(
        self, parts: list[str], near: Path | None
    ) -> Iterator[tuple[Path, Origin, Path]]:
        plain, apart, sites = parts[0], f"{parts[0]}-stubs", self.environment.site_packages
        places = [(folder, top) for folder in self._folders for top in (apart, plain)]
        # The working folder comes first on the import path, so it hides the standard library.
        places += [(self.root, plain)] * self._hides_stdlib(plain)
        first, last = self.stdlib_lifetime(".".join(parts))
        if first <= self.environment.version <= (last or self.environment.version):
            places.append((self._typeshed, plain))
        places += ((site, top) for top in (apart, plain) for site in sites)
        for folder, top in places:
            if found := self._find_in(folder, [top, *parts[1:]]):
                origin = Origin.STDLIB if folder == self._typeshed else Origin.THIRD_PARTY
                yield folder, origin, found

    def _hides_stdlib(self, top: str) -> bool:
        stub = self._find_in(self.root, [top]) if self._find_in(self._typeshed, [top]) else None
        return stub is not None and stub.suffix == ".pyi" and self.root != self.environment.stdlib

    def stub(self, name: str) -> Location | None:
        found = self._candidates(name.split("."), None)
        stubs = ((path, origin) for _, origin, path in found if path.suffix == ".pyi")
        return next((Location(path, name, origin) for path, origin in stubs), None)

    def submodules(self, name: str) -> set[str]:
        """The names directly below a package for which any searched folder has code or a stub."""
        found = set()
        for _, _, path in self._candidates(name.split("."), None):
            folder = path.parent if path.stem == "__init__" else path  # A file lists nothing.
            for entry in self._listing(folder):
                stem, suffix = os.path.splitext(entry)
                if suffix == ".pyi" or (not suffix and self._holds_stubs(folder / entry)):
                    found.add(stem)
        return {each for each in found if each.isidentifier()} - {"__init__"}

    def package_folders(self, package: str) -> list[Path]:
        """Each folder with code or stubs of a top-level package. The first hides the others."""
        found = (
            path
            for _, origin, path in self._candidates([package], None)
            if origin is not Origin.STDLIB
        )
        folders = (path.parent if path.stem == "__init__" else path for path in found)
        return list(dict.fromkeys(each for each in folders if each.is_dir()))

    @property
    def source_folders(self) -> list[Path]:
        """Those that the checked interpreter does not know of."""
        return [*self._folders, self.root, self.root / "src"]

    def _holds_stubs(self, folder: Path) -> bool:
        files = (name for _, _, names in os.walk(folder) for name in names)
        return any(name.endswith(".pyi") for name in files)

    def is_bundled(self, path: Path) -> bool:
        """Whether a stub belongs to our copy of typeshed, or to an installed checker's."""
        parts = path.resolve().parts
        is_installed = "site-packages" in parts or "dist-packages" in parts
        is_copy = is_installed and any(part.startswith("typeshed") for part in parts)
        return is_copy or path.resolve().is_relative_to(self._typeshed.resolve())
