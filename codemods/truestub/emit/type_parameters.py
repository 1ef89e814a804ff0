"""Names for new type parameters, as in `def first[T]`, in a file that declares others that way."""

from __future__ import annotations

import itertools
from functools import cached_property

from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.index.syntax import type_parameters
from truestub.project.source import occurrences


class TypeParameters:
    def __init__(self, module: Module) -> None:
        self._module = module

    def suit(self, owner: Function) -> bool:
        return self._is_the_files_way and not type_parameters(owner.node)

    def name(self, letter: str, owner: Function) -> str:
        """One that hides no name which the function uses."""
        around = (each.node for each in enclosing(owner) if isinstance(each, Class | Function))
        taken = {name for each in around for name in type_parameters(each)}
        text = self._module.source.segment(owner.node)
        names = itertools.chain([letter], (f"{letter}{number}" for number in itertools.count(2)))
        return next(n for n in names if n not in taken and not any(occurrences(text, n.encode())))

    @cached_property
    def _is_the_files_way(self) -> bool:
        module = self._module
        is_alias = (b.is_type_alias for each in module.names.bindings.values() for b in each)
        return any(is_alias) or any(type_parameters(each.node) for each in module.descendants())
