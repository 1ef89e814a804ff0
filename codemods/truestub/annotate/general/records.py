"""TypedDicts: those that a file has, and those that are to be declared in it."""

from __future__ import annotations

import ast
import keyword
from collections.abc import Mapping
from typing import NamedTuple

from truestub.annotate.general.aliases import Aliases
from truestub.annotate.general.words import words
from truestub.emit.clashes import Clashes
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class, Function
from truestub.model.names import Name
from truestub.model.types import Instance, Type


class Record(NamedTuple):
    fields: Mapping[str, Type]
    is_total: bool


class Records:
    def __init__(self, hierarchy: Hierarchy, aliases: Aliases) -> None:
        self._hierarchy, self._index, self._aliases = hierarchy, hierarchy.index, aliases
        self.new: dict[Name, Record] = {}
        self.written: set[Name] = set()  # An edit declares them, so other files may name them.
        self._made: dict[tuple[Function, str], Name | None] = {}

    def existing(self, function: Function, keys: set[str]) -> Instance | None:
        found = []
        for each in self._aliases.offered(function.module):
            if isinstance(each, Instance) and each.cls not in self.new:
                lineage = self._hierarchy.mro(self._index.cls(each.cls))
                own = (cls for cls in lineage if not cls.module.is_stub)
                found += [each] * (keys == {name for cls in own for name in cls.names.bindings})
        return found[0] if len(found) == 1 else None

    def declare(self, function: Function, suffix: str, record: Record) -> Instance | None:
        """None if it has no name, or has a key that a class cannot list."""
        is_plain = all(k.isidentifier() and k[:2] != "__" for k in record.fields)
        if not is_plain or any(map(keyword.iskeyword, record.fields)):
            return None
        if function.module.path not in self._index.targets:
            return None
        if (function, suffix) not in self._made:
            self._made[function, suffix] = self._bind(function, suffix)
        ref = self._made[function, suffix]
        if ref and ref not in self.written:
            self.new[ref] = record
        return Instance(ref) if ref else None

    def _bind(self, function: Function, suffix: str) -> Name | None:
        module, index = function.module, self._index
        parts = words(function.qualname.removesuffix(".__init__"))
        name = "_" + "".join(each.capitalize() for each in (*parts, suffix))
        if name in module.names.bindings or Clashes(index, module).is_mentioned(name):
            return None
        index.declare(module, ast.parse(f"class {name}(TypedDict): ...").body[0], False)
        made = index.own(module, name)
        return made.ref if isinstance(made, Class) else None
