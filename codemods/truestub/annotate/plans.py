"""What is to be written in one file, and why the rest is not."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field, replace

from truestub.annotate.outcomes import Outcome
from truestub.emit.edits import Edit, FileEdits
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.project.settings import Settings

Slot = tuple[Function, str | None]  # A parameter, or with None the result.


@dataclass(eq=False)
class FilePlan:
    module: Module
    settings: Settings
    first_party: frozenset[str]
    adds_future_import: bool = False
    edits: list[Edit] = field(default_factory=list)
    outcomes: dict[Slot, Outcome] = field(default_factory=dict)
    withdrawn: list[Edit] = field(default_factory=list)
    settled: set[Slot] = field(default_factory=set)  # Later stages must leave these as they are.

    def file_edits(self, without: Container[Edit] = ()) -> FileEdits:
        kept = [each for each in self.edits if each not in without]
        known = [each.spelling for each in (*self.edits, *self.withdrawn)]
        return FileEdits(
            self.module, self.settings, self.first_party, kept, known, self.adds_future_import
        )

    def add(self, edit: Edit, reason: Reason) -> None:
        self.edits.append(edit)
        self._record((edit.function, edit.parameter), reason, edit.spelling.text)

    def skip(self, function: Function, reason: Reason, parameter: str | None = None) -> None:
        self._record((function, parameter), reason, None)

    def withdraw(self, edit: Edit, reason: Reason) -> None:
        self.edits.remove(edit)
        self.withdrawn.append(edit)
        self.skip(edit.function, reason, edit.parameter)

    def _record(self, slot: Slot, reason: Reason, annotation: str | None) -> None:
        function, parameter = slot
        self.outcomes[slot] = Outcome(
            self.module.path,
            function.node.lineno,
            function.fullname,
            *reason,
            annotation,
            parameter,
        )

    def absorb(self, later: FilePlan) -> None:
        """Take over a plan that was made for this file with the edits so far applied."""
        own = dict(zip(_keys(self.module), self.module.functions, strict=True))
        twins = {
            f: own.get(key)
            for f, key in zip(later.module.functions, _keys(later.module), strict=True)
        }
        self.adds_future_import |= later.adds_future_import and bool(later.edits)
        for edit in later.edits:
            if (twin := twins[edit.function]) and (twin, edit.parameter) not in self.settled:
                self.edits.append(replace(edit, function=twin))
        for (function, parameter), outcome in later.outcomes.items():
            if (twin := twins[function]) and (twin, parameter) not in self.settled:
                reason = Reason(outcome.code, outcome.message)
                self._record((twin, parameter), reason, outcome.annotation)
        self.settled |= {(twin, name) for f, name in later.settled if (twin := twins[f])}


def _keys(module: Module) -> Iterator[tuple[str, int]]:
    seen: Counter[str] = Counter()
    for function in module.functions:
        seen[function.qualname] += 1
        yield function.qualname, seen[function.qualname]
