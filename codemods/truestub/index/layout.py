"""Map between files and module names: flat and src layouts, namespace packages, stubs."""

from __future__ import annotations

import enum
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from truestub.index.survey import Survey
from truestub.project.discovery import is_project
from truestub.project.environment import Environment
from truestub.project.settings import Version


class Origin(enum.Enum):
    PROJECT = enum.auto()
    STDLIB = enum.auto()
    THIRD_PARTY = enum.auto()


class Location(NamedTuple):
    """Where a module is: its file, or the folder of a namespace package."""

    path: Path
    name: str
    origin: Origin


class Layout:
    def __init__(self, root: Path, survey: Survey, environment: Environment) -> None:
        self.root = root
        self.environment = environment
        self._survey = survey
        self._typeshed = _typeshed_folder()
        self._imports_package = cache(survey.imports_package)
        self._listing = cache(_listing)
        self._bases: dict[Path, Path] = {}

    def locate(self, path: Path) -> Location:
        """The module that a file of the project is."""
        parts = path.with_suffix("").relative_to(self.base(path.parent)).parts
        name = ".".join(parts[:-1] if parts[-1] == "__init__" else parts)
        return Location(path, name, Origin.PROJECT)

    def base(self, folder: Path) -> Path:
        """The folder that must be on `sys.path` for the modules in `folder` to be imported."""
        if folder not in self._bases:
            self._bases[folder] = self._find_base(folder)
        return self._bases[folder]

    def _find_base(self, folder: Path) -> Path:
        chain = [each for each in (folder, *folder.parents) if each.is_relative_to(self.root)]
        for each in reversed(chain):
            if self._is_package(each):
                while self._is_package(each.parent) and each.parent != each:
                    each = each.parent
                return each.parent
            if each != self.root and self._is_namespace_package(each):
                return each.parent
        return folder

    def _is_package(self, folder: Path) -> bool:
        return "__init__.py" in self._listing(folder) and folder.name.isidentifier()

    def _is_namespace_package(self, folder: Path) -> bool:
        # Nothing on disk tells `acme/billing` from `python/billing`. The project's imports do.
        name = folder.name
        if not name.isidentifier() or self._is_package(folder / name) or is_project(folder):
            return False
        if {f"{name}.py", "src"} & self._listing(folder) or self._find_in(self._typeshed, [name]):
            return False
        return folder.parent.name == "src" or self._imports_package(name)

    @cached_property
    def search_path(self) -> list[Path]:
        """The bases from which any file of the project may import, deepest first."""
        folders = {path.parent for path in self._survey.texts}
        tops = {
            (self.base(folder), folder.relative_to(self.base(folder)).parts[0])
            for folder in folders
            if self.base(folder) != folder
        }
        # A name that two bases offer, such as `tests`, means the importer's own.
        offers = Counter(name for _, name in tops)
        bases = {base for base, name in tops if offers[name] == 1} | {self.base(self.root)}
        if "src" in self._listing(self.root) and not self._is_package(self.root / "src"):
            bases.add(self.root / "src")
        return sorted(bases, key=lambda base: (-len(base.parts), base))

    @cached_property
    def first_party(self) -> frozenset[str]:
        """The top-level names that the project's own code provides."""
        names = (name for base in self.search_path for name in self._listing(base))
        if not self.base(self.root).is_relative_to(self.root):
            return frozenset({self.root.relative_to(self.base(self.root)).parts[0]})
        return frozenset(name.removesuffix(".py") for name in names)

    def find(self, name: str, near: Path | None) -> Location | None:
        """Resolve an absolute import. `near` is the importer's base if it is in the project."""
        parts = name.split(".")
        namespace = None
        for folder, origin, found in self._candidates(parts, near):
            if found.suffix:
                return self._classify(found, name, origin, folder)
            namespace = namespace or Location(found, name, origin)
        return namespace

    def _candidates(
        self, parts: list[str], near: Path | None
    ) -> Iterator[tuple[Path, Origin, Path]]:
        places: list[tuple[Path, Origin]] = [(self._typeshed, Origin.STDLIB)]
        places += ((base, Origin.PROJECT) for base in (near, *self.search_path) if base)
        places += ((site, Origin.THIRD_PARTY) for site in self.environment.site_packages)
        for folder, origin in places:
            for top in (f"{parts[0]}-stubs", parts[0]):
                if found := self._find_in(folder, [top, *parts[1:]]):
                    yield folder, origin, found

    def _classify(self, path: Path, name: str, origin: Origin, folder: Path) -> Location:
        # The root may be one package inside site-packages, with other packages beside it.
        if origin is Origin.PROJECT and not path.is_relative_to(self.root):
            installed = folder in self.environment.site_packages
            origin = Origin.THIRD_PARTY if installed else origin
        return Location(path, name, origin)

    def origin(self, path: Path) -> Origin:
        if path.is_relative_to(self._typeshed):
            return Origin.STDLIB
        sites = (each for each in self.environment.site_packages if path.is_relative_to(each))
        is_installed = any(not self.root.is_relative_to(each) for each in sites)
        is_own = path.is_relative_to(self.root) and (path in self._survey.texts or not is_installed)
        return Origin.PROJECT if is_own else Origin.THIRD_PARTY

    def find_below(self, folder: Path, parts: list[str]) -> Path | None:
        """Resolve a relative import, which needs no module name."""
        return self._find_in(folder, parts) if parts else self._entry_file(folder)

    def shadows_stdlib(self, name: str, importer: Path) -> bool:
        """Whether `import name` in that file would find a module of the project first."""
        bases = (self.base(importer.parent), *self.search_path)
        found = (self._find_in(base, [name]) for base in bases)
        return any(path is not None and path.suffix for path in found)

    def stdlib_lifetime(self, name: str) -> tuple[Version, Version | None]:
        """The first version that has a standard module, and the last if a later one removes it."""
        while name not in self._lifetimes and "." in name:
            name = name.rpartition(".")[0]
        return self._lifetimes.get(name, ((3, 0), None))

    @cached_property
    def _lifetimes(self) -> dict[str, tuple[Version, Version | None]]:
        text = (self._typeshed / "VERSIONS").read_text(encoding="utf-8")
        rows = re.findall(r"(?m)^([\w.]+): 3\.(\d+)-(?:3\.(\d+))?", text)
        return {name: ((3, int(a)), (3, int(z)) if z else None) for name, a, z in rows}

    def runtime_file(self, location: Location) -> Path | None:
        """The Python source behind a stub, if there is any."""
        if location.origin is Origin.STDLIB:
            path = self.environment.stdlib / location.path.relative_to(self._typeshed)
        else:
            path = Path(str(location.path).replace(f"-stubs{os.sep}", os.sep))
        options = [path, path.parent] if path.stem == "__init__" else [path]
        files = (each.with_suffix(".py") for each in options)
        return next((file for file in files if file.name in self._listing(file.parent)), None)

    def _find_in(self, folder: Path, parts: list[str]) -> Path | None:
        for part in parts[:-1]:
            if part not in self._listing(folder):
                return None
            folder /= part
        names = self._listing(folder)
        is_folder = parts[-1] in names and bool(self._listing(folder / parts[-1]))
        package = self._entry_file(folder / parts[-1]) if is_folder else None
        if package and package.suffix:
            return package
        files = (f"{parts[-1]}.pyi", f"{parts[-1]}.py")
        return next((folder / file for file in files if file in names), package)

    def _entry_file(self, folder: Path) -> Path:
        names = self._listing(folder)
        return next((folder / name for name in _ENTRY_FILES if name in names), folder)


_ENTRY_FILES: Iterable[str] = ("__init__.pyi", "__init__.py")


def _listing(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def _typeshed_folder() -> Path:
    # Only the package's copy of typeshed is needed, and importing it would cost 50 ms.
    spec = find_spec("typeshed_client")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("typeshed_client")
    return Path(spec.origin).parent / "typeshed"
