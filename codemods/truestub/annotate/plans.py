"""What is to be written in one file, on what evidence, and why the rest is not."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from truestub.annotate.coverage import of_signatures, of_variables
from truestub.annotate.outcomes import Outcome
from truestub.emit.assignments import Assignment
from truestub.emit.edits import Edit, FileEdits, key_of
from truestub.emit.liveness import version_needed
from truestub.emit.placeholders import INCOMPLETE, Key
from truestub.emit.speller import Speller
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Module
from truestub.model.codes import NEEDS_NONE, Reason
from truestub.model.coverage import Coverage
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
    placeholders: dict[Key, Edit] = field(default_factory=dict)  # For sites without an edit.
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
        is_known = bool(own) or not self.settings.is_target_assumed
        oldest = min(target, (own or target) if is_known else version_needed(self.module))
        is_modern = not is_known and target >= (3, 10)
        return Speller(
            self.hierarchy, self.module, oldest, defers, is_modern, self.settings.complete
        )

    def file_edits(self, without: Container[Edit] = ()) -> FileEdits:
        kept = [each for each in self.edits if each not in without]
        filled = {each.key for each in kept} if self.placeholders else set()
        kept += (each for key, each in self.placeholders.items() if key not in filled)
        every = (*self.edits, *self.withdrawn, *self.placeholders.values())
        known = [each.spelling for each in every]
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

    def held(self) -> list[Place]:
        """The places of functions that are skipped for what other code may do with them."""
        codes = ("unknown-decorator", "runtime-annotations")
        found = (place for place, why in self.skips().items() if why.code in codes)
        return [each for each in found if not isinstance(each[0], Assignment)]

    def coverage(self) -> tuple[Coverage, Coverage]:
        """Before and after. Variables count only if they may be edited, as that takes parsing."""
        module, settings = self.module, self.settings
        whole = [each for each in self.edits if INCOMPLETE not in each.spelling.names]
        before = of_signatures(module)
        after = of_signatures(module, {(each.function, each.parameter) for each in whole})
        if not settings.all and not settings.from_stubs:
            return before, after
        asking = (
            place
            for (place, _), outcome in self._outcomes.items()
            if not isinstance(outcome, Reason) or outcome.code != NEEDS_NONE
        )
        needing = (*asking, *(each.function for each in self.placeholders.values()))
        number = len({key_of(each) for each in needing if isinstance(each, Assignment)})
        variables = of_variables(module).plus(Coverage(variables=number))
        added = Coverage(typed_variables=sum(isinstance(e.function, Assignment) for e in whole))
        return before.plus(variables), after.plus(variables).plus(added)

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
