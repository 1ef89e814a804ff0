"""Collect the solver's questions, and have pyrefly answer them a batch at a time.

pyrefly is told to infer no return type, because it would ignore overrides and placeholders. It
sees only annotations: the authors', and those that have been decided since.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.infer.memo import Table
from truestub.annotate.infer.oracle import PENDING
from truestub.annotate.pyrefly.doubts import doubtful_inputs, platform_tests
from truestub.annotate.pyrefly.probes import needless_bodies, probed_text
from truestub.annotate.pyrefly.staleness import Staleness
from truestub.checkers.pyrefly import find_executable, reveal
from truestub.checkers.pyrefly_types import parse_display
from truestub.checkers.scratch import Scratch
from truestub.index.layout import Origin
from truestub.index.scopes import Function, Module, Scope, enclosing
from truestub.index.syntax import parameters
from truestub.model.sites import Site
from truestub.model.types import NEVER, Type, Unknown, first_unknown, union
from truestub.project.source import Source, Splice


@dataclass(eq=False)
class _Probe:
    """One question. Most have no answer, so doubts are looked for only once there is one."""

    function: Function
    node: ast.expr
    answer: Type = PENDING
    unchecked: Type | None = None  # What pyrefly said with no input put in doubt.
    doubts: set[ast.expr] = field(default_factory=set)
    is_stale: bool = True
    depends_on: frozenset[Site] = frozenset()


class PyreflyOracle:
    """`edits` gives the splices for all that has been decided in a file.

    The `changed` files differ from those on disk from the start.
    """

    def __init__(
        self,
        facts: Facts,
        folder: Path,
        jobs: int,
        edits: Callable[[Path], Sequence[Splice]],
        changed: Iterable[Path],
    ) -> None:
        self._annotations, self._memo = facts.hierarchy.annotations, facts.memo
        self._signatures, self._index = facts.signatures, facts.hierarchy.index
        self._layout = layout = self._index.layout
        self._folder, self._jobs, self._edits = folder, jobs, edits
        self._executable = find_executable()
        top = layout.base(layout.root)
        self._scratch = Scratch(top, folder, base=top)
        self._is_inside = cache(lambda module: module.path.is_relative_to(top))
        self._bodies = cache(needless_bodies)
        self._probes: dict[ast.expr, _Probe] = {}
        self._unknown: list[_Probe] = []
        self._unchecked: list[_Probe] = []
        self._doubts = Table[_Probe, set[ast.expr]](facts.memo)
        self._staleness = Staleness(self._index)
        self._news: dict[Site, Type] = {}
        self._outdated = set(map(str, changed))  # The files whose scratch copies lack something.

    def ask(self, scope: Scope, node: ast.expr) -> Type | None:
        # Outside a function, a probe would spoil special forms such as `T = TypeVar("T")`.
        if not isinstance(scope, Function) or scope.module.origin is not Origin.PROJECT:
            return None
        if not self._is_inside(scope.module):
            return None
        if node not in self._probes:
            self._probes[node] = _Probe(scope, node)
            self._unknown.append(self._probes[node])
            self._memo.order_dependent.add(scope.outermost)
        probe = self._probes[node]
        self._memo.watch(probe, scope.outermost)
        self._memo.depend_on(probe.depends_on)
        return probe.answer

    def note(self, site: Site, type_: Type) -> None:
        """Take note of a new annotation, which may turn unknown answers into known ones."""
        self._news[site] = type_
        self._outdated.add(site.owner.file)

    def has_questions(self) -> bool:
        self._unknown = [probe for probe in self._unknown if first_unknown(probe.answer)]
        answered = {(each.function, each.node): each for each in self._unknown if not each.is_stale}
        for question in self._staleness.affected(answered, self._news):
            answered[question].is_stale = True
        self._news = {}
        return any(probe.is_stale for probe in self._unknown)

    def reveal(self) -> None:
        """Put the open questions to pyrefly."""
        for probe, answer in self._run([each for each in self._unknown if each.is_stale]).items():
            probe.is_stale = False
            if not first_unknown(answer) and not probe.doubts:
                probe.unchecked = answer
                self._unchecked.append(probe)
            elif not first_unknown(answer) or probe.answer is PENDING:
                self._answer(probe, answer)

    def vet(self, evaluator: Evaluator) -> bool:
        """Accept the answers that rest on nothing doubtful, and mark the others for a new try."""
        self._unchecked = [p for p in self._unchecked if p.unchecked and first_unknown(p.answer)]
        accepted = {}
        for probe in self._unchecked:
            question = (evaluator, probe.function, probe.node)
            try:
                doubts = self._doubts.get(
                    probe, probe.function.outermost, set(), doubtful_inputs, *question
                )
            except RecursionError:
                probe.unchecked, doubts = Unknown("its expressions nest too deeply"), set()
            if probe.unchecked and not doubts:
                accepted[probe], probe.unchecked = probe.unchecked, None
            elif doubts != probe.doubts:
                probe.doubts, probe.is_stale = doubts, True
        for probe, answer in accepted.items():
            self._answer(probe, answer)
        return bool(accepted)

    def _answer(self, probe: _Probe, answer: Type) -> None:
        probe.answer = answer
        if not first_unknown(answer):
            scopes = (each for each in enclosing(probe.function) if isinstance(each, Function))
            sites = (
                Site.in_signature(f.ref, arg.arg) for f in scopes for arg in parameters(f.node)
            )
            probe.depends_on = frozenset(
                site
                for site in sites
                if site in self._signatures.decided
                and site.name.encode() in self._staleness.inputs(probe.function, probe.node)
            )
        self._memo.changed([probe])

    def _run(self, due: list[_Probe]) -> dict[_Probe, Type]:
        by_module: dict[Module, list[_Probe]] = {}
        for probe in due:
            by_module.setdefault(probe.function.module, []).append(probe)
        probed = {module.ref.file for module in by_module}
        for path in map(Path, self._outdated - probed):
            if path.is_relative_to(self._scratch.top):
                texts = self._index.survey.texts
                source = Source(path, texts[path]) if path in texts else Source.read(path)
                self._write(path, source.spliced(self._edits(path)))
        self._outdated = probed  # Their hidden inputs must not outlive this batch.
        places: dict[tuple[Path, int], _Probe] = {}
        for module, probes in by_module.items():
            doubts = {node for probe in probes for node in probe.doubts}
            for function in {probe.function for probe in probes}:
                doubts.update(platform_tests(function))
            sites = [(probe.function, probe.node) for probe in probes]
            content, lines = probed_text(
                module, self._edits(module.path), sites, doubts, self._bodies(module)
            )
            path = self._write(module.path, content)
            places.update({(path, line): probes[number] for line, number in lines.items()})
        files = list(dict.fromkeys(path for path, _ in places))
        answers: dict[_Probe, Type] = dict.fromkeys(due, Unknown("pyrefly finds it unreachable"))
        seen: dict[_Probe, Type] = {}
        for path, line, text in reveal(
            self._executable, self._folder, self._settings(), files, self._jobs
        ):
            if text is None:  # The expression stands on the line after its `reveal_type`.
                if (asked := places.get((path, line - 1))) and isinstance(asked.node, ast.Compare):
                    seen[asked] = Unknown("pyrefly only guesses `bool` for this comparison")
            elif asked := places.get((path, line)):
                shown = parse_display(text, asked.function, self._annotations)
                seen[asked] = union((seen.get(asked, NEVER), shown))
        return answers | seen

    def _write(self, path: Path, content: bytes) -> Path:
        """pyrefly reads only files that end in `.py`, and lines that end in a line feed."""
        path = path if path.suffix == ".py" else path.with_name(f"{path.name}_script.py")
        self._scratch.write(path, content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
        return self._scratch.place(path)

    def _settings(self) -> dict[str, object]:
        layout = self._layout
        major, minor = self._annotations.index.target.version
        return {
            "search-path": [str(self._scratch.place(base)) for base in layout.search_path],
            "site-package-path": [str(path) for path in layout.environment.site_packages],
            "python-version": f"{major}.{minor}",
            "skip-interpreter-query": True,
            "enable-fallback-search-path": True,
            "disable-project-excludes-heuristics": True,
            "project-excludes": [],
            "use-ignore-files": False,
            "enabled-ignores": [],
            "check-unannotated-defs": True,
            "infer-return-types": "never",
        }
