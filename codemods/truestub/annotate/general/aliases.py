"""The project's own name for what some samples are: an alias, a TypedDict or a type variable."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache

from truestub.annotate.general.fitting import admits, is_typed_dict
from truestub.annotate.general.words import words
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.model.types import (
    ANY,
    NONE,
    Instance,
    Literal,
    Named,
    Type,
    TypeVariable,
    alternatives,
    expand,
    first_unknown,
    members,
    union,
    walk,
)

_FILLERS = {"type", "t", "tv", "like", "dict", "alias", "option", "callable", "func", "fn"}
_PLAIN_VARIABLE = re.compile(r"_?[TV]")


class Aliases:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self.offered = cache(lambda module: list(dict.fromkeys(self._find(module))))

    def for_samples(self, name: str, samples: Sequence[Type], module: Module) -> list[Type]:
        """With an alias for those that it covers, if it has this name or covers several kinds."""
        own = set(words(name))
        best: tuple[tuple[bool, int], Type, list[Type]] | None = None
        for alias in self.offered(module):
            covered: list[Type] = [
                e for e in samples if e is not NONE and admits(self._hierarchy, alias, e)
            ]
            if isinstance(alias, TypeVariable) or not covered:
                continue
            title = set(words(_name(alias)))
            is_named = (
                bool(title - _FILLERS)
                and own - {"fn"} != set()
                and (
                    title - _FILLERS <= own
                    or (len(own) == 1 and own <= title - _FILLERS and len(title - _FILLERS) == 1)
                )
            )
            kinds = {self._hierarchy.class_of(each) or type(each) for each in covered}
            is_union = sum(each is not NONE for each in alternatives(alias)) > 1
            is_spread = is_union and len(kinds) > 1 and not _is_choice(alias)
            if (is_named or is_spread) and (best is None or (is_named, len(kinds)) > best[0]):
                best = (is_named, len(kinds)), alias, covered
        return [best[1], *(e for e in samples if e not in best[2])] if best else [*samples]

    def variable(self, samples: Sequence[Type], function: Function) -> TypeVariable | None:
        """One that the file has for such values, and that nothing around the function binds."""
        taken = {
            each
            for scope in enclosing(function)
            if isinstance(scope, Class)
            for each in self._hierarchy.header(scope).params
        }
        bounded, plain = [], []
        for each in self.offered(function.module):
            if isinstance(each, TypeVariable) and each not in taken:
                bound = self.bound(each)
                if bound is ANY and _PLAIN_VARIABLE.fullmatch(each.symbol.name):
                    plain.append(each)
                elif bound not in (ANY, None) and admits(self._hierarchy, bound, union(samples)):
                    bounded.append(each)
        return next(iter((*bounded, *plain)), None)

    def bound(self, variable: TypeVariable) -> Type | None:
        """`Any` if it has none. None for one with constraints or variance, and for a ParamSpec."""
        symbol = self._index.variable(variable.symbol)
        match symbol.bindings[0].value:
            case ast.Call(maker, [_], []) if ast.unparse(maker).endswith("TypeVar"):
                return ANY
            case ast.Call(_, [_], [ast.keyword("bound", node)]):
                bound = self._hierarchy.annotations.read(symbol.scope, node)
                return None if first_unknown(bound) else bound
        return None

    def _find(self, module: Module) -> Iterator[Type]:
        for symbol in self._symbols(module):
            if isinstance(symbol, Class):
                if is_typed_dict(self._hierarchy, symbol):
                    yield from [Instance(symbol.ref)] * (not self._hierarchy.header(symbol).params)
            elif isinstance(symbol, Variable):
                found = self._hierarchy.annotations.of_symbol(symbol, module)
                if isinstance(found, TypeVariable) or (
                    isinstance(found, Named) and not found.is_new_type and _is_telling(found)
                ):
                    yield found

    def _symbols(self, module: Module) -> Iterator[Symbol]:
        """Its own names, and those in the modules of types that it imports."""
        for name in module.names.bindings:
            symbol = (
                self._index.own(module, name)
                if name.strip("_")[:1].isupper() or "typ" in name
                else None
            )
            if isinstance(symbol, Module) and symbol.origin is Origin.PROJECT:
                public = (each for each in symbol.names.bindings if each[0].isupper())
                yield from filter(None, (self._index.own(symbol, each) for each in public))
            elif isinstance(symbol, Class | Variable) and symbol.module.origin is Origin.PROJECT:
                yield symbol


def _name(alias: Type) -> str:
    return (
        alias.symbol.name
        if isinstance(alias, Named)
        else alias.cls.name
        if isinstance(alias, Instance)
        else ""
    )


def _is_choice(alias: Type) -> bool:
    return any(isinstance(each, Literal) for each in alternatives(alias))


def _is_telling(alias: Named) -> bool:
    target = expand(alias)
    is_open = any(isinstance(part, TypeVariable) for part in walk(target))
    return not is_open and ANY not in members(target) and not first_unknown(target)
