"""Check the modules of one top-level package, in a child process that is replaced if it dies."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from truestub.check.compare.context import Context
from truestub.check.compare.members import compare_module
from truestub.check.findings import Finding, Site, Tally
from truestub.check.runtime.child import Child, ProbeError
from truestub.check.runtime.objects import ImportCrash, NotImported, Object, Runtime
from truestub.check.stubs.comments import Directives
from truestub.check.stubs.declarations import exported, site_of
from truestub.check.stubs.layout import StubLayout
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Location, Origin
from truestub.index.resolve import Index
from truestub.index.scopes import Module
from truestub.index.survey import Survey
from truestub.index.syntax import Target
from truestub.project.environment import Environment
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress
from truestub.project.settings import Settings

_NOT_API = {"tests", "conftest", "__main__"}


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    stubs: set[Path] = field(default_factory=set)
    unchecked: set[str] = field(default_factory=set)  # Modules that failed or were left out.


class PackageCheck:
    """`drafts` holds corrected stubs, which are read in place of their files."""

    def __init__(
        self,
        names: Sequence[str],
        python: str,
        settings: Settings,
        drafts: dict[Path, bytes],
        progress: Progress,
    ) -> None:
        self._names = names
        self._package = names[0].partition(".")[0]
        self._python = python
        self._settings = settings
        self._drafts = drafts
        self._progress = progress
        self._not_imported: dict[str, NotImported] = {}
        self._not_probed: dict[str, str] = {}
        self._start()

    def _start(self) -> None:
        self._child = Child(self._python, self._settings.timeout)
        self._runtime = Runtime(self._child, self._package, self._not_imported)
        here = Path.cwd()
        last = [str(here / "src")] * (here / "src").is_dir()
        facts = self._child.ask("start", [str(here)], last, self._package)
        sites = tuple(map(Path, dict.fromkeys(facts["path"])))
        environment = Environment(tuple(facts["version"][:2]), Path(facts["stdlib"]), sites)
        self.layout = StubLayout([Path(each) for each in self._settings.stubs], environment)
        self._target = Target(tuple(facts["version"]), facts["platform"])

    def close(self) -> None:
        self._child.close()

    def run(self, then: Callable[[Outcome, Bridge, Reader], bool]) -> Outcome:
        """Compare, and again for as long as `then` says that it has changed a draft."""
        while True:
            survey = Survey(())
            survey.texts.update(self._drafts)
            index = Index(self.layout, survey, self._target, ())
            bridge = Bridge(Hierarchy(Annotations(index)), self._runtime)
            reader = Reader(bridge)
            try:
                outcome = self._compare(bridge, reader)
                if not then(outcome, bridge, reader):
                    return outcome
            except (ImportCrash, _ModuleCrash):
                self._start()

    def _compare(self, bridge: Bridge, reader: Reader) -> Outcome:
        outcome, index = Outcome(), bridge.index
        stubs = self._stubs(index, outcome)
        pairs = [
            (stub, module)
            for stub in self._progress.over(f"Importing {self._package}", stubs)
            if (module := self._imported(index, stub, outcome))
        ]
        checked = outcome.stubs = {stub.path for stub, _ in pairs}
        for stub, module in self._progress.over(f"Checking {self._package}", pairs):
            context = Context(bridge, reader, checked)
            try:
                compare_module(context, stub, module)
                self._find_unstubbed(context, stub, module)
            except ProbeError as error:
                self._not_probed[stub.name] = str(error)
                raise _ModuleCrash from None
            except RecursionError:
                outcome.failures.append(too_deep(stub.path).failure)
                outcome.unchecked.add(stub.name)
                continue
            outcome.findings += context.findings
            outcome.tally.add(context.tally)
        self._silence(index, outcome, checked)
        return outcome

    def _stubs(self, index: Index, outcome: Outcome) -> list[Module]:
        found: dict[Path, Module] = {}
        for name in self._names:
            locations = list(self._locations(name, outcome))
            if not locations and name not in outcome.unchecked:
                outcome.failures.append(Failure(Path(), "stub-not-found", self._no_stub(name), 0))
                outcome.unchecked.add(name)
            for location in locations:
                stub = index.load(location)
                if isinstance(stub, InputError):
                    outcome.failures.append(stub.failure)
                    outcome.unchecked.add(location.name)
                else:
                    found[stub.path] = stub
        return list(found.values())

    def _locations(self, name: str, outcome: Outcome) -> Iterator[Location]:
        if self._is_excluded(name):
            outcome.unchecked.add(name)
            return
        location = self.layout.stub(name)
        if location:
            yield location
        for part in sorted(self.layout.submodules(name) - _NOT_API):
            yield from self._locations(f"{name}.{part}", outcome)

    def _is_excluded(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self._settings.exclude_modules)

    def _no_stub(self, name: str) -> str:
        return (
            f"no stub for `{name}`: none under --stubs, beside the module, in a "
            f"`{self._package}-stubs` package or in typeshed, as {self._python} sees them; "
            "check the name, --stubs and --python"
        )

    def _imported(self, index: Index, stub: Module, outcome: Outcome) -> Object | None:
        """Its parents are imported first, so that a failure is laid at the right door."""
        is_conditional = any(isinstance(each, ast.If | ast.Assert) for each in stub.node.body)
        if stub.name not in self._names and is_conditional and not exported(index, stub):
            return None  # It is for another platform or version.
        parts = stub.name.split(".")
        for name in (".".join(parts[: count + 1]) for count in range(len(parts))):
            found = self._runtime.load(name)
            if isinstance(found, NotImported):
                self._record(stub, name, found, outcome)
                return None
        if stub.name in self._not_probed:
            message = f"cannot inspect `{stub.name}`: {self._not_probed[stub.name]}"
            outcome.failures.append(Failure(stub.path, "inspection-failed", message))
            outcome.unchecked.add(stub.name)
            return None
        found = self._runtime.load(stub.name)
        return found if isinstance(found, Object) else None

    def _record(self, stub: Module, name: str, why: NotImported, outcome: Outcome) -> None:
        if name in outcome.unchecked:
            return
        site = site_of(name, stub)
        is_named = any(f"{each}.".startswith(f"{name}.") for each in self._names)
        if name == stub.name and Directives(stub.source).optional_lines & set(site.lines):
            outcome.unchecked.add(name)
        elif not why.is_absent or is_named:
            message = f"cannot import `{name}`: {why.cause}"
            if why.is_absent:
                message += f"; install it for {self._python}, or use --python"
            outcome.failures.append(Failure(stub.path, "import-failed", message))
            outcome.unchecked.add(name)
        elif name == stub.name and "._" not in name:  # A private one may be for checkers alone.
            message = "stub: has this module; runtime: has no such module"
            outcome.findings.append(Finding(site, "not-at-runtime", message))

    def _find_unstubbed(self, context: Context, stub: Module, module: Object) -> None:
        # Checkers read the source of a module with no stub, unless the stubs claim to be whole.
        top = stub.path.parents[stub.name.count(".")] if stub.is_package else stub.path
        marker = top / "py.typed"
        is_partial = marker.is_file() and b"partial" in marker.read_bytes()
        is_whole = stub.origin is Origin.STDLIB or (top.name.endswith("-stubs") and not is_partial)
        for part, is_extension in module.ask("module")["submodules"].items():
            name = f"{stub.name}.{part}"
            is_api = part.isidentifier() and part[0] != "_" and part != "test"
            has_stubs = self.layout.stub(name) or self.layout.submodules(name)
            if has_stubs or self._is_excluded(name) or part in _NOT_API:
                continue
            if is_api and (is_extension or is_whole):
                context.report(site_of(name, stub), "no-stub", "there is none", "a module")
            else:
                context.tally.unstubbed.append(name)

    def _silence(self, index: Index, outcome: Outcome, checked: set[Path]) -> None:
        directives = {}
        for path in sorted(checked | {finding.site.path for finding in outcome.findings}):
            stub = index.load_file(path)
            assert isinstance(stub, Module)
            directives[path] = Directives(stub.source)
            outcome.failures += directives[path].failures
        unique = {_identity(each): each for each in reversed(outcome.findings)}.values()
        outcome.findings = [
            each for each in reversed(unique) if not directives[each.site.path].silences(each)
        ]


class _ModuleCrash(Exception):
    """Inspecting a module ended the child."""


def _identity(finding: Finding) -> tuple[object, ...]:
    """A declaration that several modules re-export has one finding."""
    site: Site = finding.site
    return (site.path, site.line, site.symbol.rpartition(".")[2], finding.code, finding.message)
