"""Write the runtime's types and defaults so that they resolve at one place in a stub."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import Default, NoLiteral
from truestub.check.types.bridge import Bridge
from truestub.check.types.running import UNKNOWN, is_a
from truestub.emit.printer import Printer, double_quoted, subscripted
from truestub.emit.stubs import StubNames
from truestub.index.paths import import_paths, is_private
from truestub.index.scopes import Class, Module
from truestub.model.types import Instance, ProtocolType, Type, Unknown, members

Place = Module | Class

_HOMES = {"Callable": "collections.abc", "Self": "typing_extensions"}


class _Export(NamedTuple):
    """A declared class, and the top-level class around it, which `module` offers as `name`."""

    declared: Class
    outer: Class
    module: str
    name: str


@dataclass(frozen=True)
class StubPrinter(Printer):
    """What cannot be named at `place` becomes `Any`."""

    bridge: Bridge
    names: StubNames
    place: Place

    def at(self, place: Place) -> StubPrinter:
        return replace(self, place=place)

    def is_exact(self, type_: Type) -> bool:
        """False where a member would be `Any`, which would only hide the finding."""
        return not any(
            isinstance(each, Unknown | ProtocolType)
            or (isinstance(each, Instance) and not self.can_name(self._running(each)))
            for each in members(type_)
        )

    def constant(self, text: str) -> str:
        return double_quoted(text)

    def typing(self, name: str) -> str:
        return self._standard(_HOMES.get(name, "typing"), name)

    def builtin(self, name: str, args: Sequence[str] = ()) -> str:
        return subscripted(self._standard("builtins", name), args)

    def union(self, members: Sequence[Type]) -> str:
        has_float = any(is_a(each, "float") for each in members)
        return super().union([each for each in members if not (has_float and is_a(each, "int"))])

    def instance(self, instance: Instance) -> str:
        """With as many arguments as the declaration takes."""
        if not (export := self._export(self._running(instance))):
            return self.typing("Any")
        name, params = self._name(export), self.bridge.hierarchy.header(export.declared).params
        count = 1 if is_a(instance, "type") else len(params)
        args = (*instance.args, *[UNKNOWN] * count)[:count]
        return subscripted(name, self.arguments(Instance(instance.cls, args)))

    def other(self, type_: Type) -> str:
        return self.typing("Any")

    def default(self, default: Default, type_: Type) -> str:
        """The value itself if it is short, plain and of the declared type, and otherwise `...`."""
        value = default.value
        if default.member or isinstance(value, NoLiteral) or len(default.text) > 50:
            return "..."
        name = type(value).__name__
        if name not in ("NoneType", "bool", "int", "float", "str", "bytes") and value != ():
            return "..."
        fits = self.bridge.relations.admits(type_, self.bridge.runtime.builtin(name), repr(value))
        return double_quoted(repr(value)) if fits else "..."

    def can_name(self, cls: RuntimeClass) -> bool:
        return self._export(cls) is not None

    def class_name(self, cls: RuntimeClass) -> str | None:
        return self._name(export) if (export := self._export(cls)) else None

    def _running(self, instance: Instance) -> RuntimeClass:
        return self.bridge.runtime.named(instance.cls)

    def _standard(self, module: str, name: str) -> str:
        index = self.bridge.index
        symbol = index.attribute(index.module(module), name)
        assert symbol is not None
        return self.names.symbol(symbol, module, name, self.place)

    def _export(self, cls: RuntimeClass) -> _Export | None:
        index, stub = self.bridge.index, self.place.module
        outer = declared = self.bridge.declared(cls, stub)
        if outer is None or declared is None:
            return None
        while isinstance(outer.parent, Class):
            outer = outer.parent
        if outer.module is stub:
            is_visible = self.names.means(outer.name, outer, self.place)
            return _Export(declared, outer, stub.name, outer.name) if is_visible else None
        if cls.module.partition(".")[0] in sys.stdlib_module_names and not is_private(cls.module):
            if index.attribute(index.module(cls.module), cls.qualname) is outer:
                return _Export(declared, outer, cls.module, cls.qualname)
        homes = import_paths(index, outer, stub)
        return _Export(declared, outer, homes[0], outer.name) if homes else None

    def _name(self, export: _Export) -> str:
        declared, outer, module, name = export
        rest = declared.qualname.removeprefix(outer.name)
        return self.names.symbol(outer, module, name, self.place) + rest
