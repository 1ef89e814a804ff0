"""The order of a run: type comments, stubs and decorators, then parameters and results by turns.

Each stage reads the annotations of those before it as if an author had written them. All edits are
kept against the original files, so that any of them can still be withdrawn.
"""

from __future__ import annotations

import contextlib
import gc
import tempfile
from collections.abc import Callable
from pathlib import Path

from truestub.annotate.drafts import Draft
from truestub.annotate.planner import Planner
from truestub.annotate.plans import FilePlan
from truestub.annotate.pyrefly.oracle import PyreflyOracle
from truestub.index.scopes import Module
from truestub.project.errors import Failure, InputError, too_deep
from truestub.project.progress import Progress
from truestub.project.settings import Settings

Stage = Callable[[Draft, Module], None]


class Stages:
    def __init__(
        self, draft: Draft, settings: Settings, threads: int, jobs: int, progress: Progress
    ) -> None:
        self._draft, self._settings, self._progress = draft, settings, progress
        self._threads, self._jobs = threads, jobs  # Of pyrefly, and of our own.
        self._plans: dict[Path, FilePlan] = {}
        self._changed: set[Path] = set()  # Since the draft was made.
        self._drafted: set[Path] = set()
        self.failures: list[Failure] = []

    def load(self) -> None:
        index = self._draft.index
        for path in self._progress.over("Parsing", self._draft.styles):
            if isinstance(module := index.load_file(path), InputError):
                self.failures.append(module.failure)
            else:
                self._plans[path] = FilePlan(
                    module, self._draft.styles[path], index.layout.first_party
                )

    def run(self) -> list[FilePlan]:
        if self._settings.params or self._settings.from_stubs:
            self._with_signatures()
        else:
            self._results()
        return list(self._plans.values())

    def _with_signatures(self) -> None:
        from truestub.annotate.signatures import comments
        from truestub.annotate.signatures.decorators import stage as decorators
        from truestub.annotate.signatures.parameters import stage as parameters
        from truestub.annotate.signatures.parameters.mentions import Mentions
        from truestub.annotate.signatures.stubs import stage as stubs

        if self._settings.params:  # It goes first, because it cuts text out of the original.
            self._each("Type comments", comments.convert)
        if self._settings.from_stubs:
            source = stubs.StubSource(
                self._next(), Path(self._settings.from_stubs), list(self._plans)
            )
            self.failures += source.failures
            self._each("Stubs", source.copy_into)
        if not self._settings.params:
            self._results()
            return
        self._each("Decorators", decorators.annotate)
        mentions = Mentions(self._draft.index.survey)

        def inferred() -> bool:
            return self._each("Parameters", parameters.Stage(self._next(), mentions).annotate)

        while inferred():
            pass
        while self._results() and inferred():
            while inferred():
                pass

    def _next(self) -> Draft:
        if self._changed:
            texts = {path: self._plans[path].file_edits().draft() for path in self._changed}
            index = self._draft.index.with_texts(texts)
            styles, torchscript = self._draft.styles, self._draft.torchscript
            del self._draft
            gc.collect(0)  # Only what the last draft made: to go through the rest takes seconds.
            self._draft = Draft(index, styles, torchscript)
            self._drafted |= self._changed
            self._changed = set()
        return self._draft

    def _each(self, title: str, stage: Stage) -> bool:
        self._visit(title, stage)
        return self._absorb()

    def _visit(self, title: str, stage: Stage) -> None:
        draft = self._next()
        for module in self._progress.over(title, draft.modules(list(self._plans))):
            try:
                stage(draft, module)
            except RecursionError:
                self.failures.append(too_deep(module.path).failure)
                del self._plans[module.path]

    def _absorb(self) -> bool:
        """Whether the stage has added anything."""
        for module, plan in self._draft.plans.items():
            if own := self._plans.get(module.path):
                count = len(own.edits)
                own.absorb(plan)
                self._changed |= {module.path} if len(own.edits) > count else set()
        self._draft.plans.clear()
        self._draft.speller.cache_clear()
        return bool(self._changed)

    def _results(self) -> bool:
        draft = self._next()
        with contextlib.ExitStack() as stack:
            oracle = None
            if self._settings.engine == "pyrefly":
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="truestub-"))
                annotations, unsaved = draft.hierarchy.annotations, draft.modules(self._drafted)
                oracle = PyreflyOracle(annotations, Path(folder).resolve(), self._threads, unsaved)
            planner = Planner(draft, oracle)
            self._visit("Reading signatures", lambda _, module: planner.add(module))
            planner.solve(self._jobs, self._progress)
        return self._absorb()
