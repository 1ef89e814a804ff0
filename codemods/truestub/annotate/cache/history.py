"""What a run did on its way, which lets the next one redo only a part."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from truestub.annotate.analysis import Analysis, Drafts
from truestub.annotate.cache.graph import Graph
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.guards.torchscript import Reached
from truestub.annotate.solver.worklist import Decision
from truestub.index.scopes import Function, Module
from truestub.index.survey import Inheritance, Subclass
from truestub.model.codes import Reason
from truestub.model.names import Name
from truestub.model.serial import from_data, to_data
from truestub.project.source import Splice

Reasons = dict[str, dict[str, Reason]]  # By file, and then by `key_of` a function.


def key_of(function: Function) -> str:
    return f"{function.qualname}{function.ref.variant or ''}"


@dataclass
class History:
    inheritance: Inheritance
    reached: Reached
    graph: Graph = field(default_factory=Graph)
    decisions: list[Decision] = field(default_factory=list)
    drafts: Drafts = field(default_factory=dict)
    barred: Reasons = field(default_factory=dict)  # By a guard, before any evidence was weighed.
    skipped: Reasons = field(default_factory=dict)
    reads: dict[str, dict[str, str]] = field(default_factory=dict)  # Keyed as the reasons are.
    footprints: dict[str, set[str]] = field(default_factory=dict)  # Of each file's reads.
    # The top-level definitions, each with its file, that TorchScript was found to reach.
    guarding: set[tuple[str, str]] = field(default_factory=set)

    def add(self, analysis: Analysis) -> None:
        """Take over all that is known of the files that have been planned anew."""
        files = {module.ref.file for module in analysis.plans}
        self.decisions = [
            each for each in self.decisions if each.evidence.site.owner.file not in files
        ]
        self.decisions += analysis.decisions
        self.drafts = analysis.drafts
        self.graph.add(analysis.facts.memo)
        for module, plan in analysis.plans.items():
            skipped = {function: reason for (function, _), reason in plan.skips().items()}
            self.skipped[module.ref.file] = {key_of(f): reason for f, reason in skipped.items()}
            barred = (each for each in skipped if each in analysis.barred)
            self.barred[module.ref.file] = {key_of(each): skipped[each] for each in barred}
            self.note_reads(module, analysis.guards)
        names = (*self.reached.compilable, *self.reached.others)
        self.guarding.update((each.file, each.qualname.partition(".")[0]) for each in names)

    def note_reads(self, module: Module, guards: Guards) -> list[Function]:
        """Gives the functions whose annotations have other readers than before."""
        bare, file = [each for each in module.functions if not each.node.returns], module.ref.file
        before = self.reads.get(file, {})
        now = self.reads[file] = {key_of(f): str(r) for f in bare if (r := guards.reads(f))}
        self.footprints[file] = guards.readers.footprint(module)
        return [each for each in bare if before.get(key_of(each)) != now.get(key_of(each))]

    def to_data(self) -> Any:
        subclasses, aliases = self.inheritance
        return [
            {_text(k): [(str(p), _text(n), s) for p, n, s in v] for k, v in subclasses.items()},
            {_text(name): [*map(_text, others)] for name, others in aliases.items()},
            [sorted(each) for each in self.reached],
            self.graph.to_data(),
            [
                (step, to_data(evidence), is_written)
                for step, evidence, is_written in self.decisions
            ],
            self.drafts,
            self.barred,
            self.skipped,
            self.reads,
            {file: " ".join(marks) for file, marks in self.footprints.items()},
            sorted(self.guarding),
        ]

    @classmethod
    def from_data(cls, data: Any) -> History:
        subclasses, aliases, reached, graph, decisions, drafts, *of_guards = data
        barred, skipped, reads, footprints, guarding = of_guards
        path = cache(Path)
        return cls(
            (
                {
                    _word(k): [Subclass(path(p), _word(n), s) for p, n, s in v]
                    for k, v in subclasses.items()
                },
                {_word(name): {*map(_word, others)} for name, others in aliases.items()},
            ),
            Reached(
                *(frozenset(Name(m, q, f, tuple(v)) for m, q, f, v in each) for each in reached)
            ),
            Graph.from_data(graph),
            [
                Decision(tuple(step), from_data(found), is_written)
                for step, found, is_written in decisions
            ],
            {
                file: [
                    (tuple(step), [Splice(*each) for each in splices]) for step, splices in found
                ]
                for file, found in drafts.items()
            },
            _reasons(barred),
            _reasons(skipped),
            reads,
            {file: set(marks.split()) for file, marks in footprints.items()},
            {(file, name) for file, name in guarding},
        )


def _reasons(data: Any) -> Reasons:
    return {
        file: {key: Reason(*each) for key, each in found.items()} for file, found in data.items()
    }


def _text(word: bytes) -> str:
    return word.decode("latin-1")


def _word(text: str) -> bytes:
    return text.encode("latin-1")
