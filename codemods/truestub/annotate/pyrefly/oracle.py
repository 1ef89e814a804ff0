"""Collect the solver's questions, and have pyrefly answer them a batch at a time.

pyrefly is told to infer no return type, because it would ignore overrides and placeholders. It
sees only annotations: the authors', and those that earlier passes decided.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.oracle import PENDING
from truestub.annotate.pyrefly.display import parse_display
from truestub.annotate.pyrefly.doubts import doubtful_inputs
from truestub.annotate.pyrefly.process import find_executable, reveal
from truestub.annotate.pyrefly.scratch import Mirror, probed_text
from truestub.index.annotations import Annotations
from truestub.index.layout import Origin
from truestub.index.scopes import Function, Module, Scope, enclosing
from truestub.index.survey import words
from truestub.index.types import Type, Unknown, first_unknown
from truestub.source import Splice

_ASSIGNMENT = re.compile(r"([\w., ()]+)=(?!=)")


@dataclass(eq=False)
class _Probe:
    function: Function
    node: ast.expr
    answer: Type = PENDING
    doubts: set[ast.expr] = field(default_factory=set)
    is_stale: bool = True


class PyreflyOracle:
    def __init__(self, annotations: Annotations, folder: Path, jobs: int) -> None:
        self._annotations = annotations
        self._layout = layout = annotations.index.layout
        self._folder = folder
        self._jobs = jobs
        self._executable = find_executable()
        self._top = layout.base(layout.root)
        self._mirror = Mirror(self._top, folder / "no-module")
        self._probes: dict[ast.expr, _Probe] = {}
        self._asked: dict[_Probe, None] = {}
        self._outdated: set[Module] = set()

    def ask(self, scope: Scope, node: ast.expr) -> Type | None:
        # Outside a function, a probe would spoil special forms such as `T = TypeVar("T")`.
        if not isinstance(scope, Function) or scope.module.origin is not Origin.PROJECT:
            return None
        if not scope.module.path.is_relative_to(self._top):
            return None
        if node not in self._probes:
            self._probes[node] = _Probe(scope, node)
        self._asked[self._probes[node]] = None
        return self._probes[node].answer

    def annotated(self, functions: Collection[Function]) -> None:
        """Take note of new annotations, which may turn unknown answers into known ones."""
        self._outdated.update(function.module for function in functions)
        unknown = [p for p in self._probes.values() if not p.is_stale and first_unknown(p.answer)]
        if not unknown:
            return
        modules = {probe.function.module for probe in unknown}
        names = set[bytes]().union(*(_carriers(function, modules) for function in functions))
        special = (
            each for each in functions if each.name.startswith("__") and each.name != "__init__"
        )
        classes = {each.owner.name.encode() for each in special if each.owner}
        for probe in unknown:
            outermost = [each for each in enclosing(probe.function) if isinstance(each, Function)][
                -1
            ]
            probe.is_stale = not names.isdisjoint(words(outermost.text))
            # A special method is called without being named, wherever its class may turn up.
            probe.is_stale |= any(name in outermost.module.source.data for name in classes)

    def refresh(self, evaluator: Evaluator, edits: Callable[[Module], Sequence[Splice]]) -> bool:
        """Answer what the last pass asked. False if no answer has changed."""
        due = self._due(evaluator)
        if not due:
            return False
        for module in self._outdated - due.keys():
            self._mirror.write(module.path, probed_text(module, edits(module), (), ())[0])
        self._outdated.clear()
        places: dict[tuple[Path, int], _Probe] = {}
        for module, probes in due.items():
            sites = [(probe.function, probe.node) for probe in probes]
            doubts = {node for probe in probes for node in probe.doubts}
            content, lines = probed_text(module, edits(module), sites, doubts)
            path = self._mirror.write(module.path, content)
            places.update({(path, line): probes[number] for line, number in lines.items()})
            self._outdated.add(module)  # Its renamed inputs must not outlive this batch.
        files = list(dict.fromkeys(path for path, _ in places))
        shown: dict[_Probe, list[str]] = {probe: [] for probe in places.values()}
        for path, line, text in reveal(
            self._executable, self._folder, self._settings(), files, self._jobs
        ):
            if probe := places.get((path, line)):
                shown[probe].append(text)
        has_changed = False
        for probe, texts in shown.items():
            answer: Type = Unknown("pyrefly takes this code to be unreachable")
            if len(texts) == 1:
                answer = parse_display(texts[0], probe.function, self._annotations)
            has_changed |= probe.answer is PENDING or first_unknown(answer) is None
            probe.answer, probe.is_stale = answer, False
        return has_changed

    def _due(self, evaluator: Evaluator) -> dict[Module, list[_Probe]]:
        due: dict[Module, list[_Probe]] = {}
        done: set[_Probe] = set()
        while fresh := [probe for probe in self._asked if probe not in done]:
            done.update(fresh)
            for probe in fresh:  # Looking for doubts can ask further questions.
                if first_unknown(probe.answer):
                    if not probe.is_stale and not probe.doubts:
                        continue  # Doubts only ever dissolve.
                    doubts = doubtful_inputs(evaluator, probe.function, probe.node)
                    if probe.is_stale or doubts != probe.doubts:
                        probe.doubts = doubts
                        due.setdefault(probe.function.module, []).append(probe)
        self._asked.clear()
        return due

    def _settings(self) -> dict[str, object]:
        layout = self._layout
        major, minor = self._annotations.index.version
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


def _carriers(function: Function, modules: Collection[Module]) -> set[bytes]:
    """The function's name, and the attributes and globals that are set from its result."""
    names = {function.name.encode()}
    for module in {function.module, *modules}:
        source = module.source
        for end in source.occurrences(function.name):
            line = source.line(source.line_at(end - 1))
            found = _ASSIGNMENT.match(line)
            if found and ("." in found[1] or not line.startswith(" ")):
                names |= words(found[1].encode()) - {b"self", b"cls"}
    return names
