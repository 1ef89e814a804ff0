"""Correct a package's stubs in memory, round by round, and leave no new error of a checker."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from truestub.check.findings import Finding
from truestub.check.fix.stub import corrected
from truestub.check.session import Session
from truestub.check.stubs.layout import StubLayout
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.checkers.stubs import Surroundings, installed_checkers, stub_checkers
from truestub.checkers.verifiers import NO_CODE, Complaint
from truestub.emit.ignores import line_ends, with_ignores
from truestub.index.scopes import Module
from truestub.project.errors import Failure, FatalError, InputError
from truestub.project.source import Source

# A round adds classes, then their bases, then members, and as much again for nested classes.
_MAX_ROUNDS = 20


class Drafts:
    """With `are_new`, nobody has written these stubs: gaps are marked, and no error may stay."""

    def __init__(self, session: Session, layout: StubLayout, are_new: bool = False) -> None:
        self._session, self._layout, self._are_new = session, layout, are_new
        self._rounds = 0
        self.texts: dict[Path, bytes] = {}
        self.originals: dict[Path, bytes] = {}
        self.refused: dict[Path, Failure] = {}
        self.warnings: list[Failure] = []
        self.checkers: Sequence[str] = ()  # Those that have judged the texts.

    def correct(self, findings: Iterable[Finding], bridge: Bridge, reader: Reader) -> bool:
        """Say whether any text has changed."""
        self._rounds += 1
        by_stub = defaultdict(list)
        for finding in findings if self._rounds < _MAX_ROUNDS else ():
            if finding.correction and finding.site.path not in self.refused:
                by_stub[finding.correction.scope.module].append(finding.correction)
        self.refuse_bundled(each.path for each in by_stub)
        has_changed, width = False, self._session.settings.line_length
        for stub, corrections in by_stub.items():
            try:
                if stub.path not in self.refused:
                    new = corrected(bridge, reader, stub, corrections, width, self._are_new)
                    has_changed |= self._keep(stub.source, new)
            except InputError as error:
                self.refused[stub.path] = error.failure
        return has_changed

    def refuse_bundled(self, paths: Iterable[Path]) -> None:
        message = "--fix does not change typeshed's bundled stubs; copy one and use --stubs"
        for path in filter(self._layout.is_bundled, paths):
            self.refused[path] = Failure(path, "bundled-stub", message)

    def _keep(self, old: Source, new: bytes) -> bool:
        if new != old.raw:
            self.originals.setdefault(old.path, old.raw)
            self.texts[old.path] = new
        return new != old.raw

    def silence(self, stubs: Iterable[Module], names: Sequence[str] | None) -> None:
        """Add an ignore comment for each new error. No line moves. None means any checker."""
        session, layout = self._session, self._layout
        files = {relative_path(each): each for each in stubs if each.path not in self.refused}
        names = installed_checkers(session.python) if names is None else names
        if not names or not files:
            return
        folders = layout.package_folders(session.package)
        surroundings = Surroundings(session.python, session.package, folders, layout.source_folders)
        try:
            with stub_checkers(names, surroundings, list(files)) as checkers:
                errors = checkers.errors({name: each.source.raw for name, each in files.items()})
                if errors and not self._are_new:
                    old = {name: self._original(each) for name, each in files.items()}
                    before = checkers.errors({name: each.source.raw for name, each in old.items()})
                    errors = _new(errors, files, before, old)
        except (FatalError, OSError) as error:
            cause = " ".join(str(error).removesuffix("No file was changed.").split())
            message = f"the stubs have no ignore comments for a checker's errors, since {cause}"
            self.warnings.append(Failure(Path(), "checker-failed", message, 0))
            return
        self.checkers = names
        for name, stub in files.items():
            self._ignore(stub.source, [each for each in errors if each.path == name])

    def _original(self, stub: Module) -> Module:
        source = Source(stub.path, self.originals.get(stub.path, stub.source.raw))
        return Module(stub.location, source, source.parse(), stub.target)

    def _ignore(self, source: Source, errors: Sequence[Complaint]) -> None:
        wanted: dict[int, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        lines = line_ends(source) if errors else {}
        for each in (each for each in errors if each.line in lines):
            wanted[each.line][each.checker].add("" if each.code == NO_CODE else each.code)
        if wanted:
            self._keep(source, with_ignores(source, wanted))


def relative_path(stub: Module) -> Path:
    return stub_path(stub.name, stub.is_package)


def stub_path(name: str, is_package: bool) -> Path:
    """From the folder that holds the top-level package."""
    *parents, last = [*name.split("."), *["__init__"] * is_package]
    return Path(*parents, f"{last}.pyi")


def _new(
    errors: Sequence[Complaint],
    stubs: Mapping[Path, Module],
    before: Sequence[Complaint],
    old: Mapping[Path, Module],
) -> list[Complaint]:
    """A declaration may keep as many errors of a kind as it had, though their words change."""

    def key(error: Complaint, modules: Mapping[Path, Module]) -> tuple[object, ...]:
        module = modules[error.path]
        line = module.source.line(error.line).strip()
        scope = module.scope_at(error.line)
        if line.startswith("@"):  # A decorator belongs to what follows it.
            later = (each for each in scope.children if each.node.lineno > error.line)
            scope = next(later, scope)
        return error.path, error.checker, error.code, scope.fullname

    allowed = Counter(key(each, old) for each in before)
    known = {(each.path, old[each.path].source.line(each.line)) for each in before}
    new = []
    for each in sorted(
        errors, key=lambda e: (e.path, stubs[e.path].source.line(e.line)) not in known
    ):
        allowed[key(each, stubs)] -= 1
        if allowed[key(each, stubs)] < 0:
            new.append(each)
    return new
