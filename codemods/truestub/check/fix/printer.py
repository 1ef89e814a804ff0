"""Write the runtime's types and defaults so that they resolve at one place in a stub."""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import Default, NoLiteral
from truestub.check.types.bridge import Bridge
from truestub.check.types.running import UNKNOWN, is_a
from truestub.emit.imports import Need
from truestub.emit.printer import Printer, double_quoted, subscripted
from truestub.emit.stubs import StubNames
from truestub.index.layout import Origin
from truestub.index.paths import import_paths, is_private
from truestub.index.resolve import Variable, offers
from truestub.index.scopes import Class, Module
from truestub.index.syntax import dotted, subscript_items
from truestub.model.types import Instance, ProtocolType, Type, TypeVariable, Unknown, members

Place = Module | Class

_HOMES = {
    "Callable": "collections.abc",
    **dict.fromkeys(("Self", "TypeAlias", "deprecated", "NotRequired"), "typing_extensions"),
    **dict.fromkeys(("abstractmethod", "ABCMeta"), "abc"),
    **dict.fromkeys(("dataclass", "field"), "dataclasses"),
}


def _written(type_: Type) -> ast.expr:
    if type_ is not UNKNOWN and isinstance(type_, Unknown | ProtocolType):
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):
            text = type_.written if isinstance(type_, Unknown) else type_.name
            return ast.parse(text, mode="eval").body
    return ast.Constant(...)


def _head(node: ast.expr) -> str:
    return dotted(node.value if isinstance(node, ast.Subscript) else node) or ""


class _Export(NamedTuple):
    """A declared class, and the top-level class around it, which `module` offers as `name`."""

    declared: Class
    outer: Class
    module: str
    name: str


@dataclass(frozen=True)
class StubPrinter(Printer):
    """What is unknown, or cannot be named at `place`, becomes `Any` or `Incomplete`."""

    bridge: Bridge
    names: StubNames
    place: Place
    marks_gaps: bool = False  # With `Incomplete`.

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

    def builtin_by_module(self, name: str) -> str:
        """For a place where something that the stub does not show yet will hide it."""
        self.names.needs.add(Need("builtins", None))
        return f"builtins.{name}"

    def union(self, members: Sequence[Type]) -> str:
        has_float = any(is_a(each, "float") for each in members)
        kept = [each for each in members if not (has_float and is_a(each, "int"))]
        return " | ".join(dict.fromkeys(self.operands(kept)))

    def instance(self, instance: Instance) -> str:
        """With as many arguments as the declaration takes."""
        if not (export := self._export(self._running(instance))):
            return self._nearest(self._running(instance))
        args = self._filled(export.declared, instance.args)
        return subscripted(self._name(export), self.arguments(Instance(instance.cls, args)))

    def _nearest(self, cls: RuntimeClass) -> str:
        """For a class that no module offers, such as that of an iterator."""
        if cls.has("__iter__", "__next__"):
            return subscripted(self._standard("collections.abc", "Iterator"), [self.gap()])
        return self.gap()

    def _filled(self, cls: Class, args: tuple[Type, ...]) -> tuple[Type, ...]:
        annotations, params = (
            self.bridge.hierarchy.annotations,
            self.bridge.hierarchy.header(cls).params,
        )
        if not args and all(isinstance(p, TypeVariable) and annotations.default(p) for p in params):
            return (UNKNOWN,) if cls.fullname == "builtins.type" else ()
        return (*args, *[UNKNOWN] * len(params))[: len(params)]

    def gaps_for(self, cls: Class) -> list[str]:
        """The arguments that it needs where none are known."""
        return [self.gap() for _ in self._filled(cls, ())] + ["..."] * (
            cls.fullname == "builtins.tuple"
        )

    def gap(self) -> str:
        return self._standard("_typeshed", "Incomplete") if self.marks_gaps else self.typing("Any")

    def other(self, type_: Type) -> str:
        """What the runtime cannot resolve, checkers still may."""
        return self._as_written(_written(type_)) or self.gap()

    def is_named(self, type_: Type) -> bool:
        """Whether `other` has more than a gap for it."""
        return self._by_name(_head(_written(type_))) is not None

    def _as_written(self, node: ast.expr) -> str | None:
        found = self._by_name(_head(node))
        if found is None:
            return None
        symbol, module, name = found
        text = self.typing(name) if module == "typing" else self.names.symbol(*found, self.place)
        if isinstance(node, ast.Subscript):
            args = [self._as_written(each) or self.gap() for each in subscript_items(node)]
        else:
            args = self.gaps_for(symbol) if isinstance(symbol, Class) else []
        return subscripted(text, args)

    def _by_name(self, name: str) -> tuple[Class | Variable, str, str] | None:
        """A bare name is sought where the standard library and the package keep their types."""
        index, package = self.bridge.index, self.place.module.package
        home, _, last = name.rpartition(".")
        homes = [home] if home else [f"{package}.typing", f"{package}._typing", "typing"]
        homes += ["typing_extensions"] * (home in ("", "typing", "types", "collections.abc"))
        for each in homes if last.isidentifier() and last[0] != "_" else ():
            symbol = index.attribute(module := index.module(each), last)
            if isinstance(symbol, Class | Variable) and module and offers(module, last):
                meaning = self.bridge.hierarchy.annotations.of_symbol(symbol, self.place)
                if not isinstance(meaning, Unknown | TypeVariable):
                    return symbol, each, last
        return None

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
        if not homes and outer.module.origin is Origin.STDLIB and outer.name[0] != "_":
            homes = [outer.module.name]  # A stub may import a private module, such as `_thread`.
        return _Export(declared, outer, homes[0], outer.name) if homes else None

    def _name(self, export: _Export) -> str:
        declared, outer, module, name = export
        rest = declared.qualname.removeprefix(outer.name)
        return self.names.symbol(outer, module, name, self.place) + rest
