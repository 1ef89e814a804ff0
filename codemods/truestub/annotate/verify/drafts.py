"""One file's text and outcomes, as they grow from pass to pass."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Mapping
from pathlib import Path

from truestub.annotate.coverage import of_marks
from truestub.annotate.outcomes import FileResult, Outcome
from truestub.annotate.plans import FilePlan
from truestub.annotate.verify.lines import original_lines
from truestub.emit.ignores import without_ignores
from truestub.emit.layout import Layout
from truestub.emit.placeholders import Key, without_placeholders
from truestub.emit.proof import prove
from truestub.emit.unused import removals
from truestub.index.scopes import Module
from truestub.model.coverage import Coverage
from truestub.project.errors import InputError
from truestub.project.source import Source


class Draft:
    """With `completes`, the text has none of our ignores, and a pass sees no placeholders."""

    def __init__(self, path: Path, original: bytes, completes: bool) -> None:
        self.path, self.original, self._completes = path, original, completes
        self.text = original
        with contextlib.suppress(InputError):  # The analysis will report it.
            self.text = without_ignores(Source(path, original)) if completes else original
        self._back: list[Callable[[int], int]] = []  # From the lines of a text to those before.
        self._before: Coverage | None = None
        self._after = Coverage()
        self._outcomes: list[Outcome] = []

    @property
    def is_planned(self) -> bool:
        return self._before is not None

    @property
    def has_changed(self) -> bool:
        return bool(self._back)

    def bare(self) -> tuple[bytes, Mapping[Key, str]]:
        """The text to annotate, and the placeholders that it lacks."""
        with contextlib.suppress(InputError):
            if self._completes:
                return without_placeholders(Source(self.path, self.text))
        return self.text, {}

    def first_line(self, line: int) -> int:
        for back in reversed(self._back):
            line = back(line)
        return line

    def advance(self, file: FileResult, plan: FilePlan, removed: Mapping[Key, str]) -> bool:
        """Take over the result of a pass. True if the text changes."""
        self._before, self._after = self._before or file.before, file.after
        found = {each.site: each for each in self._outcomes if each.annotation is not None}
        for each in (each._replace(line=self.first_line(each.line)) for each in file.outcomes):
            if each.annotation is not None or each.site not in found:
                found[each.site] = each
        self._outcomes = sorted(found.values(), key=lambda each: each.line)
        if not plan.edits and plan.placeholders.keys() <= removed.keys():
            return False
        self._back.append(original_lines(plan.module, plan.file_edits().splices(wraps=True)))
        old, self.text = self.text, file.new
        if any(each.key in removed for each in plan.edits):
            self._drop_imports(old, plan)
        return True

    def _drop_imports(self, old: bytes, plan: FilePlan) -> None:
        """Those that only the replaced placeholders used."""
        location, target, settings = plan.module.location, plan.module.target, plan.settings
        sources = (Source(self.path, each) for each in (old, self.text))
        before, after = (Module(location, each, each.parse(), target) for each in sources)
        layout = Layout.of(after, settings.line_length, settings.uses_black)
        if splices := list(removals(before, after, layout)):
            new = Source(self.path, after.source.encode(after.source.spliced(splices)))
            prove(new, new.parse(), after.source, 0)
            self._back.append(original_lines(after, splices))
            self.text = new.raw

    def result(self, text: bytes) -> FileResult:
        before, after = self._before or Coverage(), self._after
        if self._completes:
            before = before.plus(of_marks(Source(self.path, self.original)))
            after = after.plus(of_marks(Source(self.path, text)))
        new = b"" if text == self.original else text
        return FileResult(self.path, before, after, self._outcomes, self.original, new)
