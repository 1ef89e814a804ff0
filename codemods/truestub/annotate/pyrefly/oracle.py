"""Collect the solver's questions, and have pyrefly answer them a batch at a time.

pyrefly is told to infer no return type, because it would ignore overrides and placeholders. It
sees only annotations: the authors', and those that earlier passes decided.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.oracle import PENDING
from truestub.annotate.pyrefly.doubts import doubtful_inputs, platform_tests
from truestub.annotate.pyrefly.probes import Mirror, probed_text
from truestub.annotate.pyrefly.staleness import Staleness
from truestub.checkers.pyrefly import find_executable, reveal
from truestub.checkers.pyrefly_types import parse_display
from truestub.index.annotations import Annotations
from truestub.index.layout import Origin
from truestub.index.scopes import Function, Module, Scope
from truestub.model.types import NEVER, Type, Unknown, first_unknown, union
from truestub.project.source import Splice


@dataclass(eq=False)
class _Probe:
    """One question. Most have no answer, so doubts are looked for only once there is one."""

    function: Function
    node: ast.expr
    answer: Type = PENDING
    unchecked: Type | None = None  # What pyrefly said with no input put in doubt.
    doubts: set[ast.expr] = field(default_factory=set)
    is_stale: bool = True


class PyreflyOracle:
    def __init__(
        self, annotations: Annotations, folder: Path, jobs: int, unsaved: Iterable[Module] = ()
    ) -> None:
        """`unsaved` are the modules whose text is not that of their files."""
        self._annotations = annotations
        self._layout = layout = annotations.index.layout
        self._folder = folder
        self._jobs = jobs
        self._executable = find_executable()
        self._top = layout.base(layout.root)
        self._mirror = Mirror(self._top, folder / "no-module")
        self._probes: dict[ast.expr, _Probe] = {}
        self._unknown: list[_Probe] = []
        self._staleness = Staleness()
        self._outdated = {each for each in unsaved if each.path.is_relative_to(self._top)}

    def ask(self, scope: Scope, node: ast.expr) -> Type | None:
        # Outside a function, a probe would spoil special forms such as `T = TypeVar("T")`.
        if not isinstance(scope, Function) or scope.module.origin is not Origin.PROJECT:
            return None
        if not scope.module.path.is_relative_to(self._top):
            return None
        if node not in self._probes:
            self._probes[node] = _Probe(scope, node)
            self._unknown.append(self._probes[node])
        return self._probes[node].answer

    def annotated(self, written: Mapping[Function, Type]) -> None:
        """Take note of new annotations, which may turn unknown answers into known ones."""
        self._outdated.update(function.module for function in written)
        answered = [probe for probe in self._unknown if not probe.is_stale]
        affected = self._staleness.affected(
            [(each.function, each.node) for each in answered], written
        )
        for probe in answered:
            probe.is_stale = (probe.function, probe.node) in affected

    def refresh(
        self, evaluator: Evaluator, edits: Callable[[Module], Sequence[Splice]]
    ) -> set[Function]:
        """Answer the open questions, and give the functions in which an answer has changed."""
        changed = self._vet(evaluator)
        if not changed and (due := [probe for probe in self._unknown if probe.is_stale]):
            for probe, answer in self._reveal(due, edits).items():
                probe.is_stale = False
                if not first_unknown(answer) and not probe.doubts:
                    probe.unchecked = answer
                elif not first_unknown(answer) or probe.answer is PENDING:
                    probe.answer = answer
                    changed.add(probe.function)
            changed |= self._vet(evaluator)
            # A probe that is to be asked again with its doubts must keep the passes going.
            changed.update(probe.function for probe in due if probe.is_stale)
        return changed

    def _vet(self, evaluator: Evaluator) -> set[Function]:
        """Accept the answers that rest on nothing doubtful, and mark the others for a new try."""
        changed = set()
        for probe in self._unknown:  # Looking for doubts can ask more, which lengthens the list.
            if probe.unchecked is None or not first_unknown(probe.answer):
                continue
            try:
                doubts = doubtful_inputs(evaluator, probe.function, probe.node)
            except RecursionError:
                probe.unchecked, doubts = Unknown("its expressions nest too deeply"), set()
            if not doubts:
                probe.answer, probe.unchecked = probe.unchecked, None
                changed.add(probe.function)
            elif doubts != probe.doubts:
                probe.doubts, probe.is_stale = doubts, True
        self._unknown = [probe for probe in self._unknown if first_unknown(probe.answer)]
        return changed

    def _reveal(
        self, due: list[_Probe], edits: Callable[[Module], Sequence[Splice]]
    ) -> dict[_Probe, Type]:
        by_module: dict[Module, list[_Probe]] = {}
        for probe in due:
            by_module.setdefault(probe.function.module, []).append(probe)
        for module in self._outdated - by_module.keys():
            self._mirror.write(module.path, probed_text(module, edits(module), (), ())[0])
        self._outdated = set(by_module)  # Their hidden inputs must not outlive this batch.
        places: dict[tuple[Path, int], _Probe] = {}
        for module, probes in by_module.items():
            doubts = {node for probe in probes for node in probe.doubts}
            for function in {probe.function for probe in probes}:
                doubts.update(platform_tests(function))
            sites = [(probe.function, probe.node) for probe in probes]
            content, lines = probed_text(module, edits(module), sites, doubts)
            path = self._mirror.write(module.path, content)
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

    def _settings(self) -> dict[str, object]:
        layout = self._layout
        major, minor = self._annotations.index.target.version
        return {
            "search-path": [str(self._mirror.place(base)) for base in layout.search_path],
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
