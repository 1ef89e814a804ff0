"""One package's child process, which is replaced if it dies, and the stubs that it would see."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from truestub.check.runtime.child import Child
from truestub.check.runtime.objects import ImportCrash, NotImported, Object, Runtime
from truestub.check.stubs.layout import StubLayout
from truestub.check.types.bridge import Bridge
from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Index
from truestub.index.survey import Survey
from truestub.index.syntax import Target
from truestub.project.environment import Environment
from truestub.project.errors import Failure
from truestub.project.settings import Settings

T = TypeVar("T")

NOT_API = {"tests", "conftest", "__main__"}


class ModuleCrash(Exception):
    """Inspecting a module ended the child. The arguments are its name and the cause."""


class Session:
    def __init__(self, package: str, python: str, settings: Settings) -> None:
        self.package, self.python, self.settings = package, python, settings
        self._not_imported: dict[str, NotImported] = {}
        self._not_probed: dict[str, str] = {}
        self._start()

    def _start(self) -> None:
        self._child = Child(self.python, self.settings.timeout)
        self.runtime = Runtime(self._child, self.package, self._not_imported)
        here = Path.cwd()
        last = [str(here / "src")] * (here / "src").is_dir()
        facts = self._child.ask("start", [str(here)], last, self.package)
        sites = tuple(map(Path, dict.fromkeys(facts["path"])))
        self._environment = Environment(tuple(facts["version"][:2]), Path(facts["stdlib"]), sites)
        self._target = Target(tuple(facts["version"]), facts["platform"])

    def close(self) -> None:
        self._child.close()

    def attempt(self, work: Callable[[], T]) -> T:
        """Again in a new child after each crash. That child leaves out the module at fault."""
        while True:
            try:
                return work()
            except ImportCrash:
                pass
            except ModuleCrash as crash:
                self._not_probed[crash.args[0]] = crash.args[1]
            self._start()

    def layout(self, folders: Sequence[str | Path]) -> StubLayout:
        return StubLayout([Path(each) for each in folders], self._environment)

    def bridge(self, layout: StubLayout, drafts: Mapping[Path, bytes]) -> Bridge:
        """The drafts are read in place of their files."""
        survey = Survey(())
        survey.texts.update(drafts)
        index = Index(layout, survey, self._target, ())
        return Bridge(Hierarchy(Annotations(index)), self.runtime)

    def is_excluded(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.settings.exclude_modules)

    def load(self, name: str) -> tuple[str, Object | NotImported]:
        """The module, or the first of its parents that fails, so that the right one is blamed."""
        parts = name.split(".")
        for each in (".".join(parts[: count + 1]) for count in range(len(parts))):
            if isinstance(found := self.runtime.load(each), NotImported):
                return each, found
        return name, self.runtime.load(name)

    def import_failure(self, path: Path, name: str, why: NotImported) -> Failure:
        message = f"cannot import `{name}`: {why.cause}"
        if why.is_absent:
            message += f"; install it for {self.python}, or use --python"
        return Failure(path, "import-failed", message, int(path != Path()))

    def inspection_failure(self, path: Path, name: str) -> Failure | None:
        if name not in self._not_probed:
            return None
        message = f"cannot inspect `{name}`: {self._not_probed[name]}"
        return Failure(path, "inspection-failed", message, int(path != Path()))
