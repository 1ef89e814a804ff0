"""Run `truestub check`: compare each package, apply the baseline, and correct the stubs."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truestub.check.baseline import Baseline, Entry
from truestub.check.findings import Finding
from truestub.check.package import Outcome, PackageCheck
from truestub.check.stubs.layout import StubLayout
from truestub.check.types.bridge import Bridge
from truestub.check.types.reading import Reader
from truestub.index.scopes import Module
from truestub.project.discovery import project_root
from truestub.project.environment import find_interpreter
from truestub.project.errors import Failure, FatalError, InputError
from truestub.project.output import shown, unified_diff
from truestub.project.progress import Progress
from truestub.project.settings import Settings
from truestub.project.writing import replace_file

# A round adds classes, then their bases, then members, and as much again for nested classes.
_MAX_ROUNDS = 12


@dataclass
class Results(Outcome):
    baselined: int = 0
    fixed: int = 0
    changed: list[Path] = field(default_factory=list)
    diffs: list[bytes] = field(default_factory=list)


class Check:
    def __init__(self, names: Sequence[str], settings: Settings, progress: Progress) -> None:
        _validate(names, settings)
        self._names = names
        self._settings = settings
        self._progress = progress
        self._python = find_interpreter(settings.python, Path.cwd(), project_root(Path.cwd()))
        path = settings.write_baseline or settings.baseline
        is_read = settings.write_baseline is None
        self._baseline = Baseline(Path(path).absolute(), must_exist=is_read) if path else None
        self._accepted = self._baseline.entries if self._baseline and is_read else set()
        self._originals: dict[Path, bytes] = {}
        self._drafts: dict[Path, bytes] = {}

    def run(self) -> Results:
        results = Results()
        packages = defaultdict(list)
        for name in dict.fromkeys(self._names):
            packages[name.partition(".")[0]].append(name)
        for names in packages.values():
            check = PackageCheck(names, self._python, self._settings, self._drafts, self._progress)
            with contextlib.closing(check):
                self._check(check, results)
        everything = {Entry.of(each) for each in results.findings}
        results.findings = sorted(filter(self._is_selected, results.findings), key=_order)
        results.failures = sorted(set(results.failures), key=lambda f: (f.path, f.line, f.message))
        if self._baseline:
            self._apply(self._baseline, results, everything)
        return results

    def _check(self, check: PackageCheck, results: Results) -> None:
        rounds: list[Outcome] = []
        refused: dict[Path, Failure] = {}

        def correct(outcome: Outcome, bridge: Bridge, reader: Reader) -> bool:
            rounds.append(outcome)
            is_wanted = (self._settings.fix or self._settings.diff) and len(rounds) < _MAX_ROUNDS
            return is_wanted and self._draft(outcome, bridge, reader, check.layout, refused)

        last = check.run(correct)
        written = {path for path in self._drafts if self._deliver(path, results)}
        # Each file's findings refer to the text that is on the disk now.
        results.findings += (each for each in last.findings if each.site.path in written)
        results.findings += (each for each in rounds[0].findings if each.site.path not in written)
        remaining = {Entry.of(each) for each in last.findings}
        results.fixed += sum(
            self._is_open(each) and Entry.of(each) not in remaining
            for each in rounds[0].findings
            if self._settings.diff or each.site.path in written
        )
        results.failures += (*last.failures, *refused.values())
        results.unchecked |= last.unchecked
        results.tally.add((last if written else rounds[0]).tally)
        self._drafts.clear()

    def _draft(
        self,
        outcome: Outcome,
        bridge: Bridge,
        reader: Reader,
        layout: StubLayout,
        refused: dict[Path, Failure],
    ) -> bool:
        """Correct the stubs in memory, and say whether any changed."""
        from truestub.check.fix.stub import corrected  # Most runs fix nothing.

        by_stub = defaultdict(list)
        for finding in filter(self._is_open, outcome.findings):
            if finding.correction and finding.site.path not in refused:
                by_stub[finding.correction.scope.module].append(finding.correction)
        for path in filter(layout.is_bundled, outcome.stubs | {each.path for each in by_stub}):
            message = "--fix does not change typeshed's bundled stubs; copy one and use --stubs"
            refused[path] = Failure(path, "bundled-stub", message)
        has_changed = False
        for stub, corrections in by_stub.items():
            try:
                if stub.path not in refused:
                    new = corrected(bridge, reader, stub, corrections, self._settings.line_length)
                    has_changed |= self._keep(stub, new)
            except InputError as error:
                refused[stub.path] = error.failure
        return has_changed

    def _keep(self, stub: Module, new: bytes) -> bool:
        if new != stub.source.raw:
            if stub.path not in self._drafts:
                self._originals[stub.path] = stub.source.raw
            self._drafts[stub.path] = new
        return new != stub.source.raw

    def _deliver(self, path: Path, results: Results) -> bool:
        """Write a draft, or show it. True if the file now holds it."""
        old, new = self._originals[path], self._drafts[path]
        try:
            if self._settings.diff:
                results.diffs.append(unified_diff(path, old, new))
            else:
                replace_file(path, old, new)
        except InputError as error:
            results.failures.append(error.failure)
            return False
        results.changed.append(path)
        return not self._settings.diff

    def _selects(self, code: str) -> bool:
        return code in (self._settings.select or (code,)) and code not in self._settings.ignore

    def _is_selected(self, finding: Finding) -> bool:
        return self._selects(finding.code)

    def _is_open(self, finding: Finding) -> bool:
        return self._is_selected(finding) and Entry.of(finding) not in self._accepted

    def _apply(self, baseline: Baseline, results: Results, everything: set[Entry]) -> None:
        found = {Entry.of(each) for each in results.findings}
        # An entry says nothing about this run unless its module and its code were checked.
        tested = {
            each
            for each in baseline.entries
            if (self._selects(each.code) or "stale-baseline" in self._settings.select)
            and _is_under(each.symbol, self._names)
            and not _is_under(each.symbol, tuple(results.unchecked))
        }
        if self._settings.write_baseline:
            baseline.write(found | (baseline.entries - (tested - everything)))
            self._accepted = found
        remaining = list(filter(self._is_open, results.findings))
        results.baselined = len(results.findings) - len(remaining)
        results.findings = remaining
        if not self._settings.write_baseline and "stale-baseline" not in self._settings.ignore:
            results.findings += map(baseline.stale, sorted(tested - everything))


def _order(finding: Finding) -> tuple[Path, int, str, str, str]:
    return (
        finding.site.path,
        finding.site.line,
        finding.site.symbol,
        finding.code,
        finding.subject,
    )


def _is_under(symbol: str, modules: Sequence[str]) -> bool:
    return any(f"{symbol}.".startswith(f"{module}.") for module in modules)


def _validate(names: Sequence[str], settings: Settings) -> None:
    for name in names:
        is_file = name.endswith((".py", ".pyi", ".so", ".pyd")) and os.path.exists(name)
        if is_file or not all(part.isidentifier() for part in name.split(".")):
            raise FatalError(
                f"`{name}` is not a module name; give the name that `import` takes, such as "
                "`pkg.mod`, and a folder of stubs with --stubs"
            )
    for folder in settings.stubs:
        if not os.path.isdir(folder):
            raise FatalError(f"no folder of stubs at {shown(Path(folder))}; correct --stubs")
    if settings.write_baseline and settings.diff:
        raise FatalError("--diff writes nothing, so it cannot go with --write-baseline")
