"""The types of parameters and results: those that authors wrote, and those decided so far."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from truestub.annotate.infer.memo import Memo
from truestub.index.annotations import Annotations
from truestub.index.layout import Origin
from truestub.index.scopes import Binding, Function
from truestub.model.sites import Site
from truestub.model.types import Type


class Signatures:
    def __init__(self, annotations: Annotations, memo: Memo, decides_parameters: bool) -> None:
        self._annotations, self._memo = annotations, memo
        self._decides_parameters = decides_parameters
        self._copied: dict[Site, ast.expr] = {}
        self.decided: dict[Site, Type] = {}
        self.open_variables: dict[Binding, Site] = {}

    def decide(self, site: Site, type_: Type, copied: ast.expr | None = None) -> None:
        self.decided[site] = type_
        if copied:
            self._copied[site] = copied
        self._memo.changed([site])

    def result(self, function: Function) -> Type | None:
        return self._annotations.returns(function) or self._decided(function, None)

    def parameter(self, function: Function, arg: ast.arg) -> Type | None:
        if arg.annotation:
            return self._annotations.read(function, arg.annotation, in_header=True)
        return self._decided(function, arg.arg) if self._decides_parameters else None

    def declares(self, write: Binding) -> bool:
        """Whether a binding gives its variable a type."""
        if write.annotation is None and isinstance(write.node, ast.arg):
            assert isinstance(write.scope, Function)
            return self.parameter(write.scope, write.node) is not None
        return write.annotation is not None or self.variable(write) is not None

    def variable(self, write: Binding) -> Type | None:
        """The type that has been decided for an assignment."""
        if write not in self.open_variables:
            return None
        site = self.open_variables[write]
        self._memo.watch(site, owner=site)
        return self.decided.get(site)

    def decided_write(self, writes: Iterable[Binding]) -> Binding | None:
        return next(filter(self.variable, writes), None) if self.open_variables else None

    def written(self, function: Function, arg: ast.arg | None = None) -> ast.expr | None:
        """The author's or the copied annotation of a parameter, or with None of the result."""
        own = arg.annotation if arg else function.node.returns
        return own or self._copied.get(Site.in_signature(function.ref, arg.arg if arg else None))

    def _decided(self, function: Function, parameter: str | None) -> Type | None:
        if function.module.origin is not Origin.PROJECT or function.module.is_stub:
            return None
        site = Site.in_signature(function.ref, parameter)
        if found := self.decided.get(site):
            self._memo.depend_on(frozenset([site]))
        self._memo.watch(site, owner=site)
        return found
