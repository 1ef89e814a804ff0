"""A method's relatives: what it overrides, and what overrides it anywhere in the project."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from truestub.annotate.infer.traits import TraitReader
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol, definitions
from truestub.index.scopes import Class, Function

# Each class has its own contract for these.
_NOT_INHERITED = {"__init__", "__new__", "__init_subclass__"}


@dataclass
class Overriders:
    """What may run in a function's place, each with the subclass in which it does."""

    members: list[tuple[Class | None, Symbol]] = field(default_factory=list)
    unreadable: list[Path] = field(default_factory=list)


class Relatives:
    def __init__(self, hierarchy: Hierarchy, traits: TraitReader) -> None:
        self._hierarchy = hierarchy
        self._traits = traits
        self._overridden: dict[Function, list[Function]] = {}
        self._overriders: dict[Function, Overriders] = {}

    def overridden(self, function: Function) -> list[Function]:
        """The methods of the same name along the MRO, nearest first."""
        if function.owner is None or not self._is_inherited(function):
            return []
        if function not in self._overridden:
            own = self._hierarchy.index.own
            found = (own(base, function.name) for base in self._hierarchy.mro(function.owner)[1:])
            self._overridden[function] = [each for each in found if isinstance(each, Function)]
        return self._overridden[function]

    def overriders(self, function: Function) -> Overriders:
        if function not in self._overriders:
            found = self._overriders[function] = Overriders()
            found.members += ((None, each) for each in self._variants(function))
            if function.owner and self._is_inherited(function):
                subclasses, found.unreadable = self._hierarchy.subclasses(
                    function.owner, function.name
                )
                seen: set[Symbol] = set(self.overridden(function))
                for subclass in subclasses:
                    symbol = self._replacement(function.owner, subclass, function.name)
                    if symbol and symbol not in seen:
                        seen.add(symbol)
                        found.members.append((subclass, symbol))
        return self._overriders[function]

    def _replacement(self, owner: Class, subclass: Class, name: str) -> Symbol | None:
        for cls in self._hierarchy.mro(subclass):
            if cls.is_same(owner):
                break
            if name in cls.names.bindings:
                return self._hierarchy.index.own(cls, name)
        return None

    def _variants(self, function: Function) -> list[Function]:
        """The other `def`s of the name in other branches, which checkers want typed alike."""
        group = definitions(function)
        if len(group) == 1 or any(self._traits(each).is_accessor for each in group):
            return []
        bindings = function.parent.names.bindings[function.name]
        blocks = {id(binding.block) for binding in bindings if binding.defines}
        return [each for each in group if each is not function] if len(blocks) == len(group) else []

    def _is_inherited(self, function: Function) -> bool:
        name = function.name
        is_mangled = name.startswith("__") and not name.endswith("__")
        return not (is_mangled or name in _NOT_INHERITED or self._traits(function).is_accessor)
