"""The project's own name for what some samples are: an alias, a TypedDict or a type variable."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from functools import cache

from truestub.annotate.general.fitting import admits, is_typed_dict
from truestub.annotate.general.words import ANY_VALUE, words
from truestub.emit.clashes import Clashes
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.model.names import Name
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
    symbols_in,
    union,
    walk,
    without,
)

_FILLERS = {"type", "t", "tv", "like", "dict", "alias", "option", "callable", "func", "fn"}
_NEW = "_T"
_PLAIN_VARIABLE = re.compile(r"_?[TV]")


class Aliases:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self.offered = cache(lambda module: list(dict.fromkeys(self._find(module))))
        self.new: set[Name] = set()  # The type variables that are to be declared.

    def for_samples(self, name: str, samples: Sequence[Type], module: Module) -> list[Type]:
        """With an alias for those that it covers, if it has this name or covers several kinds."""
        own, found = set(words(name)), []
        for alias in self.offered(module):
            covered = [e for e in samples if e is not NONE and admits(self._hierarchy, alias, e)]
            if isinstance(alias, TypeVariable) or not covered:
                continue
            title = set(words(next(symbols_in(alias)).name)) - _FILLERS
            kinds = {self._hierarchy.class_of(each) or type(each) for each in covered}
            is_union = len(alternatives(without(alias, NONE))) > 1 and not _is_choice(alias)
            is_named = bool(title) and title <= own
            if is_named or (is_union and len(kinds) > 1 and not own & ANY_VALUE):
                found.append(((is_named, len(kinds)), alias, covered))
        if not found:
            return [*samples]
        _, alias, covered = max(found, key=lambda each: each[0])
        return [alias, *(each for each in samples if each not in covered)]

    def bounded_variable(self, samples: Sequence[Type], function: Function) -> TypeVariable | None:
        """One that the file has for such values."""
        for each in self._free_variables(function):
            bound = self._bound(each)
            if bound and bound is not ANY and admits(self._hierarchy, bound, union(samples)):
                return each
        return None

    def plain_variable(self, function: Function) -> TypeVariable | None:
        """The file's `T`, or else a new one."""
        for each in self._free_variables(function):
            if self._bound(each) is ANY and _PLAIN_VARIABLE.fullmatch(each.symbol.name):
                return each
        module = function.module
        made = TypeVariable(Variable(module, _NEW).ref)
        if made.symbol not in self.new:
            if _NEW in module.names.bindings or Clashes(self._index, module).is_mentioned(_NEW):
                return None
            self._index.declare(module, ast.parse(f"{_NEW} = TypeVar('{_NEW}')").body[0], False)
            self._hierarchy.annotations.assume(Variable(module, _NEW), made)
            self.new.add(made.symbol)
        return made

    def _free_variables(self, function: Function) -> Iterator[TypeVariable]:
        classes = (each for each in enclosing(function) if isinstance(each, Class))
        taken = {param for each in classes for param in self._hierarchy.header(each).params}
        offered = self.offered(function.module)
        return (each for each in offered if isinstance(each, TypeVariable) and each not in taken)

    def _bound(self, variable: TypeVariable) -> Type | None:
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
            may_be_type = name.strip("_")[:1].isupper() or "typ" in name
            symbol = self._index.own(module, name) if may_be_type else None
            if isinstance(symbol, Module) and symbol.origin is Origin.PROJECT:
                public = (each for each in symbol.names.bindings if each[0].isupper())
                yield from filter(None, (self._index.own(symbol, each) for each in public))
            elif isinstance(symbol, Class | Variable) and symbol.module.origin is Origin.PROJECT:
                yield symbol


def _is_choice(alias: Type) -> bool:
    return any(isinstance(each, Literal) for each in alternatives(alias))


def _is_telling(alias: Named) -> bool:
    target = expand(alias)
    is_open = any(isinstance(part, TypeVariable) for part in walk(target))
    return not is_open and ANY not in members(target) and not first_unknown(target)
