"""The project as one stage of a run sees it, with the edits of earlier stages applied."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache, partial
from pathlib import Path

from truestub.annotate.guards.future import FutureImport
from truestub.annotate.guards.introspection import Introspection
from truestub.annotate.guards.torchscript import TorchScript
from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.overrides import Relatives
from truestub.annotate.infer.solver import Solver
from truestub.annotate.infer.tidy import Tidy
from truestub.annotate.infer.traits import TraitReader
from truestub.annotate.plans import FilePlan
from truestub.emit.speller import Speller
from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Index
from truestub.index.scopes import Module
from truestub.project.settings import OLDEST_TARGET, Settings


class Draft:
    def __init__(
        self, index: Index, styles: Mapping[Path, Settings], torchscript: TorchScript | None = None
    ) -> None:
        self.index = index
        self.styles = styles
        self.hierarchy = Hierarchy(Annotations(index))
        self.tidy = Tidy(self.hierarchy)
        self.traits = TraitReader(self.hierarchy)
        self.relatives = Relatives(self.hierarchy, self.traits)
        self.readers = cache(partial(Introspection, self.hierarchy))
        self.torchscript = torchscript or TorchScript(self.hierarchy)
        self._future = FutureImport(index.survey, self.torchscript)
        self.plans: dict[Module, FilePlan] = {}
        self.speller = cache(self._speller)

    def evaluator(self) -> Evaluator:
        """A new one, which goes by our own analysis alone."""
        return Solver(self.tidy, self.traits, self.relatives, {}, None).evaluator

    def plan(self, module: Module) -> FilePlan:
        if module not in self.plans:
            settings, first_party = self.styles[module.path], self.index.layout.first_party
            self.plans[module] = FilePlan(module, settings, first_party)
        return self.plans[module]

    def _speller(self, module: Module) -> Speller:
        plan = self.plan(module)
        plan.adds_future_import = (
            plan.settings.future_annotations
            and not module.defers_annotations
            and self._future.is_safe(module, self.readers(plan.settings))
        )
        defers = module.defers_annotations or plan.adds_future_import
        return Speller(
            self.hierarchy, module, plan.settings.target_version or OLDEST_TARGET, defers
        )

    def modules(self, paths: Iterable[Path]) -> list[Module]:
        return [each for each in map(self.index.load_file, paths) if isinstance(each, Module)]
