"""Check the modules of one top-level package."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truestub.check.compare.context import Context
from truestub.check.compare.members import compare_module
from truestub.check.findings import Finding, Site, Tally
from truestub.check.observed.contradictions import Contradictions
from truestub.check.observed.functions import FunctionTraces, traced_modules
from truestub.check.observed.native_stubs import compare_call
from truestub.check.observed.natives import NativeCalls
from truestub.check.observed.values import Values
from truestub.check.runtime.child import ProbeError
from truestub.check.runtime.objects import NotImported, Object
from truestub.check.session import NOT_API, ModuleCrash, Session
from truestub.check.stubs.comments import Directives
from truestub.check.stubs.declarations import exported, site_of
from truestub.check.stubs.layout import StubLayout
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.index.layout import Location, Origin
from truestub.index.resolve import Index
from truestub.index.scopes import Module
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress
from truestub.traces.reading import Traces


@dataclass
class Outcome:
    findings: list[Finding] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    tally: Tally = field(default_factory=Tally)
    warnings: list[Failure] = field(default_factory=list)
    stubs: dict[Path, Module] = field(default_factory=dict)
    unchecked: set[str] = field(default_factory=set)  # Modules that failed or were left out.


class PackageCheck:
    def __init__(
        self,
        names: Sequence[str],
        session: Session,
        layout: StubLayout,
        progress: Progress,
        traces: Traces | None = None,
        may_fail: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """`may_fail` tells the modules whose import is allowed to fail."""
        self._names, self._session, self._layout = names, session, layout
        self._package = session.package
        self._progress, self._traces, self._may_fail = progress, traces, may_fail

    def run(
        self, drafts: Mapping[Path, bytes], then: Callable[[Outcome, Bridge, Reader], bool]
    ) -> Outcome:
        """Compare, and again for as long as `then` says that it has changed a draft."""

        def one_round() -> Outcome | None:
            bridge = self._session.bridge(self._layout, drafts)
            reader = Reader(bridge)
            outcome = self._compare(bridge, reader)
            return None if then(outcome, bridge, reader) else outcome

        while (outcome := self._session.attempt(one_round)) is None:
            pass
        return outcome

    def _compare(self, bridge: Bridge, reader: Reader) -> Outcome:
        outcome, index = Outcome(), bridge.index
        stubs = self._stubs(index, outcome)
        pairs = [
            (stub, module)
            for stub in self._progress.over(f"Importing {self._package}", stubs)
            if (module := self._imported(index, stub, outcome))
        ]
        checked = outcome.stubs = {stub.path: stub for stub, _ in pairs}
        for stub, module in self._progress.over(f"Checking {self._package}", pairs):
            context = Context(bridge, reader, checked)
            try:
                compare_module(context, stub, module)
                self._find_unstubbed(context, stub, module)
            except ProbeError as error:
                raise ModuleCrash(stub.name, str(error)) from None
            except RecursionError:
                outcome.failures.append(too_deep(stub.path).failure)
                outcome.unchecked.add(stub.name)
                continue
            outcome.findings += context.findings
            outcome.tally.add(context.tally)
        if self._traces:
            self._compare_traces(Context(bridge, reader, checked), self._traces, outcome)
        self._silence(index, outcome)
        return outcome

    def _compare_traces(self, context: Context, traces: Traces, outcome: Outcome) -> None:
        stubs = {each.name: each for each in outcome.stubs.values()}
        found = Contradictions(context, Values(traces, context.runtime))
        natives = NativeCalls(found.values, context.runtime, self._package)
        for calls in natives.by_member.values():
            for call in calls:
                compare_call(context, found, list(stubs.values()), call)
        outcome.warnings += natives.warnings
        for name, versions in traced_modules(traces, self._package).items():
            source = self._source(context.index, name, outcome)
            if isinstance(source, InputError):
                outcome.failures.append(source.failure)
            elif source:
                outcome.tally.modules += name not in stubs
                functions = FunctionTraces(context, found, source)
                outcome.warnings += functions.compare(versions, stubs.get(name))
        found.report()
        outcome.findings += context.findings
        outcome.tally.observed += len(found.compared)

    def _source(self, index: Index, name: str, outcome: Outcome) -> Module | InputError | None:
        parts = name.split(".")
        lineage = [".".join(parts[: count + 1]) for count in range(len(parts))]
        is_left_out = any(self._session.is_excluded(e) or e in outcome.unchecked for e in lineage)
        if is_left_out or set(lineage).isdisjoint(self._names) or NOT_API.intersection(parts):
            return None
        at_fault, module = self._session.load(name)
        if isinstance(module, Object):
            path = module.source
            return index.load(Location(path, name, Origin.THIRD_PARTY)) if path else None
        if not module.is_absent and not self._may_fail(at_fault):
            outcome.failures.append(self._session.import_failure(Path(), at_fault, module))
            outcome.unchecked.add(at_fault)
        return None

    def _is_traced(self, name: str) -> bool:
        modules = traced_modules(self._traces, self._package) if self._traces else ()
        return any(f"{each}.".startswith(f"{name}.") for each in modules)

    def _stubs(self, index: Index, outcome: Outcome) -> list[Module]:
        found: dict[Path, Module] = {}
        for name in self._names:
            locations = list(self._locations(name, outcome))
            if not locations and name not in outcome.unchecked and not self._is_traced(name):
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
        if self._session.is_excluded(name):
            outcome.unchecked.add(name)
            return
        location = self._layout.stub(name)
        if location:
            yield location
        for part in sorted(self._layout.submodules(name) - NOT_API):
            yield from self._locations(f"{name}.{part}", outcome)

    def _no_stub(self, name: str) -> str:
        return (
            f"no stub for `{name}`: none under --stubs, beside the module, in a "
            f"`{self._package}-stubs` package or in typeshed, as {self._session.python} sees them; "
            "check the name, --stubs and --python"
        )

    def _imported(self, index: Index, stub: Module, outcome: Outcome) -> Object | None:
        is_conditional = any(isinstance(each, ast.If | ast.Assert) for each in stub.node.body)
        if stub.name not in self._names and is_conditional and not exported(index, stub):
            return None  # It is for another platform or version.
        name, found = self._session.load(stub.name)
        if isinstance(found, NotImported):
            self._record(stub, name, found, outcome)
            return None
        if failure := self._session.inspection_failure(stub.path, stub.name):
            outcome.failures.append(failure)
            outcome.unchecked.add(stub.name)
            return None
        return found

    def _record(self, stub: Module, name: str, why: NotImported, outcome: Outcome) -> None:
        if name in outcome.unchecked:
            return
        site = site_of(name, stub)
        is_named = any(f"{each}.".startswith(f"{name}.") for each in self._names)
        is_optional = name == stub.name and Directives(stub.source).optional_lines & set(site.lines)
        if is_optional or self._may_fail(name):
            outcome.unchecked.add(name)
        elif not why.is_absent or is_named:
            outcome.failures.append(self._session.import_failure(stub.path, name, why))
            outcome.unchecked.add(name)
        elif name == stub.name and "._" not in name:  # A private one may be for checkers alone.
            message = "stub: has this module; runtime: has no such module"
            outcome.findings.append(Finding(site, "not-at-runtime", message))

    def _find_unstubbed(self, context: Context, stub: Module, module: Object) -> None:
        # Checkers read the source of a module with no stub, unless the stubs claim to be whole.
        top = stub.path.parents[stub.name.count(".")] if stub.is_package else stub.path
        # A namespace package has the marker in each of its subpackages.
        markers = (each / "py.typed" for each in stub.path.parents if each.is_relative_to(top))
        is_partial = any(each.is_file() and b"partial" in each.read_bytes() for each in markers)
        is_whole = stub.origin is Origin.STDLIB or (top.name.endswith("-stubs") and not is_partial)
        for part, is_extension in module.ask("module")["submodules"].items():
            name = f"{stub.name}.{part}"
            is_api = part.isidentifier() and part[0] != "_" and part != "test"
            has_stubs = self._layout.stub(name) or self._layout.submodules(name)
            if has_stubs or self._session.is_excluded(name) or part in NOT_API:
                continue
            if is_extension and _is_detail(stub, module, part):
                continue
            if is_api and (is_extension or is_whole):
                context.report(site_of(name, stub), "no-stub", "there is none", "a module")
            else:
                context.tally.unstubbed.append(name)

    def _silence(self, index: Index, outcome: Outcome) -> None:
        directives = {}
        for path in sorted(
            outcome.stubs.keys() | {finding.site.path for finding in outcome.findings}
        ):
            stub = index.load_file(path)
            assert isinstance(stub, Module)
            directives[path] = Directives(stub.source)
            outcome.failures += directives[path].failures if stub.is_stub else ()
        unique = {_identity(each): each for each in reversed(outcome.findings)}.values()
        outcome.findings = [
            each for each in reversed(unique) if not directives[each.site.path].silences(each)
        ]


def _is_detail(stub: Module, package: Object, part: str) -> bool:
    """Whether the package offers all that an extension has, and its stub declares that itself."""
    extension = package.runtime.object(package.runtime.ask("loaded", f"{stub.name}.{part}"))
    imports = (each for each in ast.walk(stub.node) if isinstance(each, ast.ImportFrom))
    if extension is None or any((e.module or "").rpartition(".")[2] == part for e in imports):
        return False
    public = {name: each for name, each in extension.members.items() if name[0] != "_"}
    return public.items() <= package.members.items()


def _identity(finding: Finding) -> tuple[object, ...]:
    """A declaration that several modules re-export has one finding."""
    site: Site = finding.site
    return (site.path, site.line, site.symbol.rpartition(".")[2], finding.code, finding.message)
