"""Put each function before the guards that need to look at the rest of the project."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

from truestub.annotate.guards.comments import has_type_comment, opts_out
from truestub.annotate.guards.future import FutureImport
from truestub.annotate.guards.introspection import Introspection
from truestub.annotate.guards.torchscript import Reached, is_compiled
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.model.names import Name
from truestub.project.settings import Settings


class Guards:
    """`reached` waits for the search for scripted code, which may run in another process."""

    def __init__(
        self, hierarchy: Hierarchy, styles: Mapping[Path, Settings], reached: Callable[[], Reached]
    ) -> None:
        self._index, self._styles, self.reached = hierarchy.index, styles, cache(reached)
        self._hierarchy = hierarchy
        self._introspections: dict[tuple[object, ...], Introspection] = {}
        self._future = FutureImport(self._index.survey, self.may_be_scripted)
        self.converted: set[Function] = set()  # Their type comments are to become annotations.

    def by_comment(self, function: Function, of_parameters: bool = False) -> Reason | None:
        reason = opts_out(function, of_parameters)
        if not reason and function not in self.converted and has_type_comment(function):
            return Reason("type-comment", "a type comment already gives its signature")
        return reason

    def may_be_scripted(self, function: Function) -> bool:
        return function.ref in self.reached().compilable

    def against_result(self, function: Function) -> Reason | None:
        return self._objection(function, of_parameters=False)

    def against_parameters(self, function: Function) -> Reason | None:
        """TorchScript takes a bare parameter for a tensor, so any annotation changes it."""
        objection = self._objection(function, of_parameters=True)
        if not objection and self.may_be_scripted(function):
            return Reason("torchscript", "TorchScript may compile it, and acts on its annotations")
        return objection

    def allow_future_import(self, module: Module) -> bool:
        return self._future.is_safe(module, self._introspection(self._styles[module.path], False))

    def consulted(self) -> list[Name]:
        return [each.ref for found in self._introspections.values() for each in found.consulted()]

    def _introspection(self, settings: Settings, of_parameters: bool) -> Introspection:
        key = (settings.runtime_decorators, settings.safe_decorators, of_parameters)
        if key not in self._introspections:
            self._introspections[key] = Introspection(self._hierarchy, settings, of_parameters)
        return self._introspections[key]

    def _objection(self, function: Function, of_parameters: bool) -> Reason | None:
        settings = self._styles[function.module.path]
        try:
            if is_compiled(self._index, function):
                return Reason("torchscript", "TorchScript compiles its annotations")
            return self._introspection(settings, of_parameters).objects(function)
        except RecursionError:
            return Reason("too-complex", "the code around it nests too deeply to follow")
