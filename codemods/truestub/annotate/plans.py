"""What is to be written in one file, on what evidence, and why the rest is not."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from truestub.annotate.outcomes import Outcome
from truestub.emit.assignments import Assignment
from truestub.emit.edits import Edit, FileEdits
from truestub.emit.liveness import version_needed
from truestub.emit.speller import Speller
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Module
from truestub.model.codes import NEEDS_NONE, Reason
from truestub.model.evidence import Evidence
from truestub.model.sites import Site
from truestub.project.settings import OLDEST_TARGET, Settings
from truestub.project.versions import required_by_script

Place = tuple[Function, str | None]  # A parameter, or with None the result.


@dataclass(eq=False)
class FilePlan:
    module: Module
    settings: Settings
    hierarchy: Hierarchy
    allows_future_import: Callable[[Module], bool]
    edits: list[Edit] = field(default_factory=list)
    withdrawn: list[Edit] = field(default_factory=list)
    evidence: dict[Edit, Evidence] = field(default_factory=dict)
    _outcomes: dict[Place, Edit | Reason] = field(default_factory=dict)

    @cached_property
    def _adds_future_import(self) -> bool:
        is_wanted = self.settings.future_annotations and not self.module.defers_annotations
        return is_wanted and self.allows_future_import(self.module)

    @cached_property
    def speller(self) -> Speller:
        defers = self.module.defers_annotations or self._adds_future_import
        target = self.settings.target_version or OLDEST_TARGET
        own = required_by_script(self.module.source.data)
        if own or not self.settings.is_target_assumed:
            return Speller(self.hierarchy, self.module, min(target, own or target), defers)
        proven = min(target, version_needed(self.module))
        return Speller(self.hierarchy, self.module, proven, defers, is_modern=target >= (3, 10))

    def file_edits(self, without: Container[Edit] = ()) -> FileEdits:
        kept = [each for each in self.edits if each not in without]
        known = [each.spelling for each in (*self.edits, *self.withdrawn)]
        first_party = self.hierarchy.index.layout.first_party
        adds_import = bool(kept) and self._adds_future_import
        return FileEdits(self.module, self.settings, first_party, kept, known, adds_import)

    def add(self, edit: Edit, evidence: Evidence) -> None:
        self.edits.append(edit)
        self.evidence[edit] = evidence
        self._outcomes[edit.function, edit.parameter] = edit

    def skip(self, function: Function, reason: Reason, parameter: str | None = None) -> None:
        self._outcomes[function, parameter] = reason

    def withdraw(self, edit: Edit, reason: Reason) -> None:
        self.edits.remove(edit)
        self.withdrawn.append(edit)
        self.skip(edit.function, reason, edit.parameter)

    def skips(self) -> dict[Place, Reason]:
        return {place: each for place, each in self._outcomes.items() if isinstance(each, Reason)}

    def outcomes(self, annotated: Mapping[Site, str]) -> list[Outcome]:
        """By line. `annotated` are the sites that this run gives a type, and how sure it is."""
        found = []
        for (function, parameter), outcome in self._outcomes.items():
            place = (self.module.path, function.node.lineno, function.fullname)
            variable = function.name if isinstance(function, Assignment) else None
            if isinstance(outcome, Reason):
                if outcome.code != NEEDS_NONE:
                    found.append(Outcome(*place, *outcome, None, parameter, (), variable))
                continue
            evidence, text = self.evidence[outcome], outcome.spelling.text
            grounds = (each for each in evidence.depends_on - {evidence.site} if each in annotated)
            rests_on = tuple(sorted(map(str, grounds)))
            edit = Outcome(*place, evidence.code, evidence.reason, text, parameter, rests_on)
            found.append(edit._replace(variable=variable, confidence=annotated[evidence.site]))
        return sorted(found, key=lambda outcome: outcome.line)
