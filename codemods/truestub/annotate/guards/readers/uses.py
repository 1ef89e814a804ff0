"""Find where a local, a global or an attribute is read."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from truestub.annotate.guards.readers import known
from truestub.annotate.guards.readers.files import Files
from truestub.annotate.guards.readers.footprints import Footprints, defined, mentioned
from truestub.annotate.guards.readers.objects import UNKNOWN, Callee, Object, Objects, Value
from truestub.annotate.guards.readers.places import Place, places
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Variable
from truestub.index.scopes import Class, Function, Module, Scope, visible_scopes

_RARE = 4  # A member that more files name is sought only where its class is named too.
_MOST_FILES = 12
_MOST_SUBCLASSES = 12


class Uses:
    def __init__(self, hierarchy: Hierarchy, objects: Objects, footprints: Footprints) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self._objects, self._footprints = objects, footprints
        self._files = Files(hierarchy.index)

    def of(self, scope: Scope, name: str, called: bool) -> list[Place]:
        """Of a name that the scope binds, or with `.name` of any such attribute in a module.

        Calls of it count if `called`.
        """
        return self._footprints.ask(self._find, scope, name, called)

    def of_itself(self, module: Module) -> Iterator[Place]:
        """The expressions that stand for a module."""
        word = module.name.rpartition(".")[2]
        self._note_search(word, False)
        for other in self._files.importing(module, _MOST_FILES):
            for place in places(other, word, called=False):
                node = place.node
                if isinstance(node, ast.expr) and self._index.resolve(place.scope, node) is module:
                    yield place

    def namesakes(self, name: str, receivers: Iterable[Value]) -> Iterator[Callee]:
        """The project's methods of this name that may read, and may be those of the receivers."""
        self._footprints.note(defined(name))
        classes = [each.cls for each in receivers if isinstance(each, Object)]
        for module in self._files.load(self._files.naming(name, False, True) & self._reading):
            for method in module.scopes_mentioning(name, b"def "):
                if isinstance(method, Function) and (owner := method.owner):
                    if not classes or any(self._hierarchy.is_subclass(owner, c) for c in classes):
                        yield Callee(method, int(not self._objects.traits(method).is_static))

    def _find(self, scope: Scope, name: str, called: bool) -> list[Place]:
        if isinstance(scope, Function):
            found = places(scope, name, called=called)
            names = (each for each in found if isinstance(each.node, ast.Name) and is_load(each))
            return [each for each in names if home_of(each.scope, name) is scope]
        self._note_search(name.lstrip("."), called)
        if name.startswith("."):
            return list(filter(is_load, places(scope, name[1:], b".", called)))
        if isinstance(scope, Module):
            return list(self._of_global(scope, name, called))
        return list(self._of_attribute(scope, name, called))

    def _of_global(self, home: Module, name: str, called: bool) -> Iterator[Place]:
        symbol, modules = self._index.own(home, name), [home]
        if home.origin is Origin.PROJECT:
            most = _MOST_FILES if isinstance(symbol, Class) else None
            modules += self._files.passing(
                self._files.seeing(home, name, called), name, called, most, home
            )
        self._footprints.note(defined(name))
        for module in dict.fromkeys(modules):
            for place in places(module, name, called=called):
                scope, node = place.scope, place.node
                if isinstance(node, ast.alias):
                    alias = node.asname or name
                    if alias != name and _is_same(self._index.lookup(scope, alias), symbol):
                        yield from self._of_alias(scope, alias, called)
                elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                    if _is_same(self._index.resolve(scope, node), symbol):
                        yield place

    def _of_alias(self, scope: Scope, alias: str, called: bool) -> Iterator[Place]:
        self._note_search(alias, called)
        return filter(is_load, places(scope, alias, called=called))

    def _of_attribute(self, cls: Class, name: str, called: bool) -> Iterator[Place]:
        for place in places(cls, name, called=called):
            if isinstance(place.node, ast.Name) and is_load(place) and place.scope is cls:
                yield place
        for module in self._modules_using(cls, name, called):
            for place in places(module, name, b".", called):
                if self._may_belong(place, cls):
                    yield place

    def _note_search(self, name: str, called: bool) -> None:
        for each in {False, called}:
            self._footprints.note(mentioned(name, each))

    def _modules_using(self, cls: Class, name: str, called: bool) -> Iterable[Module]:
        bases = [each.module for each in self._objects.lineage(cls)]
        if cls.module.origin is not Origin.PROJECT:
            others = self._files.of_package(cls.module, cls.name, name)
            return dict.fromkeys((*bases, *others[:_MOST_FILES]))
        paths = self._files.naming(name, True, called)
        if len(paths) > _RARE:
            subclasses = self._index.survey.descendants(cls.name)[:_MOST_SUBCLASSES]
            family = {cls.name, *(each.name.decode(errors="replace") for each in subclasses)}
            for word in family:
                self._note_search(word, True)
            paths &= {path for each in family for path in self._files.naming(each, False, True)}
        found = self._files.passing(paths, name, called, _MOST_FILES, cls.module)
        return dict.fromkeys((*bases, *found))

    def _may_belong(self, place: Place, cls: Class) -> bool:
        """False if the attribute is known to be that of something else."""
        if not isinstance(place.node, ast.Attribute) or not isinstance(place.node.ctx, ast.Load):
            return False
        owners = self._objects.of(place.scope, place.node.value)
        for owner in owners:
            other = owner.cls if isinstance(owner, Object) else owner
            if isinstance(other, Class):
                is_subclass = self._hierarchy.is_subclass
                if is_subclass(other, cls) or is_subclass(cls, other):
                    return True
        return not owners or UNKNOWN in owners

    @cached_property
    def _reading(self) -> set[Path]:
        return {path for path, text in self._index.survey.texts.items() if known.may_read(text)}


def is_load(place: Place) -> bool:
    return isinstance(getattr(place.node, "ctx", None), ast.Load)


def home_of(scope: Scope, name: str) -> Scope:
    """The scope that a name used in `scope` belongs to."""
    for each in visible_scopes(scope):
        if name in each.names.globals:
            break
        if name in each.names.bindings and name not in each.names.nonlocals:
            return each
    return scope.module


def _is_same(found: object, symbol: object) -> bool:
    """An import may find the stub that stands beside the source."""
    match found, symbol:
        case Class() | Function() | Variable() as first, Class() | Function() | Variable() as other:
            return first.fullname == other.fullname
    return found == symbol
