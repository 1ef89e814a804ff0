"""Put each function before the guards that need to look at the rest of the project."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from truestub.annotate.guards.comments import has_type_comment, opts_out
from truestub.annotate.guards.future import FutureImport
from truestub.annotate.guards.readers.search import Readers
from truestub.annotate.guards.readers.taint import Effect, Read
from truestub.annotate.guards.torchscript import Reached, is_compiled
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.model.sites import Site
from truestub.model.types import Type
from truestub.project.settings import Settings

_READ, _UNKNOWN = "runtime-annotations", "unknown-decorator"
_REASONS = {
    Effect.RESULT: (_READ, "{} reads its annotations at run time"),
    Effect.PARAMETERS: (_READ, "{} reads its annotations at run time"),
    Effect.VALUES: (_READ, "{} compiles it, and enforces its annotations"),
    Effect.UNSEEN_DECORATOR: (_UNKNOWN, "{} cannot be inspected, and may read annotations"),
    Effect.UNSEEN: (_UNKNOWN, "it is passed to {}, which cannot be inspected"),
    Effect.EVALUATES: (_READ, "{} evaluates its annotations, and this one would not evaluate"),
    Effect.TOO_DEEP: ("too-complex", "the code around it nests too deeply to follow"),
}
_ALWAYS = Effect.UNSEEN_DECORATOR | Effect.TOO_DEEP
_BUT_NONE = Effect.VALUES | Effect.UNSEEN


class Guards:
    """`reached` waits for the search for scripted code, which may run in another process."""

    def __init__(
        self, hierarchy: Hierarchy, styles: Mapping[Path, Settings], reached: Callable[[], Reached]
    ) -> None:
        self._index, self._styles, self.reached = hierarchy.index, styles, cache(reached)
        self._hierarchy, self.readers = hierarchy, Readers(hierarchy, {})
        self._future = FutureImport(self._index.survey, self._is_read)
        self.converted: set[Function] = set()  # Their type comments are to become annotations.

    def learn(self, decided: Mapping[Site, Type]) -> None:
        """New annotations may show what code that could not be found is, as a second run would."""
        self.readers = Readers(self._hierarchy, dict(decided))

    def by_comment(self, function: Function, of_parameters: bool = False) -> Reason | None:
        reason = opts_out(function, of_parameters)
        if not reason and function not in self.converted and has_type_comment(function):
            return Reason("type-comment", "a type comment already gives its signature")
        return reason

    def may_be_scripted(self, function: Function) -> bool:
        return function.ref in self.reached().compilable

    def against_result(self, function: Function) -> Reason | None:
        return self._compiled(function) or self._first(function, Effect.RESULT | _ALWAYS)

    def against_value(self, function: Function) -> Reason | None:
        """Against any result but None."""
        return self._first(function, _BUT_NONE)

    def against_strings(self, function: Function) -> Reason | None:
        """Against an annotation that cannot be evaluated."""
        return self._first(function, Effect.EVALUATES)

    def against_parameters(self, function: Function) -> Reason | None:
        """TorchScript takes a bare parameter for a tensor, so any annotation changes it."""
        effects = Effect.PARAMETERS | _ALWAYS | _BUT_NONE
        objection = self._compiled(function) or self._first(function, effects)
        if not objection and self.may_be_scripted(function):
            return Reason("torchscript", "TorchScript may compile it, and acts on its annotations")
        return objection

    def against_signature(self, function: Function) -> Reason | None:
        """Against annotations that are copied as they are written."""
        return self.against_parameters(function) or self._first(function, ~Effect(0))

    def against_body(self, function: Function) -> Reason | None:
        """Against an annotation inside it, which only a compiler reads."""
        if self.may_be_scripted(function):
            return Reason("torchscript", "TorchScript may compile it, and acts on its annotations")
        effects = Effect.VALUES | Effect.BOTH | _ALWAYS
        by_decorator = self._first(function, effects) if function.node.decorator_list else None
        return self.by_comment(function) or self._compiled(function) or by_decorator

    def allow_future_import(self, module: Module) -> bool:
        return self._future.is_safe(module)

    def reads(self, function: Function) -> list[Read]:
        return self.readers.of(function, self._styles[function.module.path])

    def _is_read(self, function: Function) -> bool:
        return bool(self.reads(function) or self._compiled(function)) or self.may_be_scripted(
            function
        )

    def _compiled(self, function: Function) -> Reason | None:
        is_marked = is_compiled(self._index, function)
        return Reason("torchscript", "TorchScript compiles its annotations") if is_marked else None

    def _first(self, function: Function, effects: Effect) -> Reason | None:
        reads = self.reads(function)
        for effect, (code, message) in _REASONS.items() if reads else ():
            for reader in (each.reader for each in reads if each.effect & effect & effects):
                return Reason(code, message.format(reader if " " in reader else f"`{reader}`"))
        return None


class NoGuards(Guards):
    """For text that never runs, so that nothing can read or compile its annotations."""

    def may_be_scripted(self, function: Function) -> bool:
        return False

    def reads(self, function: Function) -> list[Read]:
        return []

    def _compiled(self, function: Function) -> Reason | None:
        return None
