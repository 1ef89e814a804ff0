"""Write a runtime type as text that resolves at one place in a stub."""

from __future__ import annotations

import builtins
import sys
from collections.abc import Collection, Iterator

from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import Default, NoLiteral
from truestub.check.types.bridge import Bridge
from truestub.check.types.relations import admits
from truestub.check.types.shapes import Call, Constant, Either, Nominal, Shape, is_a, options
from truestub.emit.imports import Need
from truestub.index.paths import import_paths, is_private
from truestub.index.resolve import Symbol, full_name
from truestub.index.scopes import Class, Module

Place = Module | Class


class Speller:
    """`reserved` holds the names that are about to be declared, anywhere in the stub."""

    def __init__(self, bridge: Bridge, stub: Module, reserved: Collection[str]) -> None:
        self._bridge = bridge
        self._index = bridge.index
        self._stub = stub
        self._reserved = reserved
        self.needs: set[Need] = set()

    def text(self, shape: Shape, place: Place) -> str:
        """What cannot be named there becomes `Any`."""

        def listed(shapes: Collection[Shape]) -> str:
            return ", ".join(self.text(each, place) for each in shapes)

        match shape:
            case Either(()):
                return self.standard("typing", "NoReturn", place)
            case Either(members):
                return self._union(members, place)
            case Constant(text):
                return f"{self.standard('typing', 'Literal', place)}[{double_quoted(text)}]"
            case Call(parameters, result):
                given = "..." if parameters is None else f"[{listed(parameters)}]"
                head = self.standard("collections.abc", "Callable", place)
                return f"{head}[{given}, {self.text(result, place)}]"
            case Nominal() if shape.is_a("NoneType"):
                return "None"
            case Nominal(cls, args, is_fixed) if name := self.class_name(cls, place):
                if is_fixed:
                    return f"{name}[{listed(args) or '()'}]"
                arguments = self._arguments(shape, place)
                rest = ", ..." if shape.is_a("tuple") else ""
                return f"{name}[{arguments}{rest}]" if arguments else name
        return self.standard("typing", "Any", place)

    def exact(self, shape: Shape, place: Place) -> str | None:
        """None where all that can be written is `Any`, which would only hide the finding."""
        needs = set(self.needs)
        parts = (self.text(each, place) for each in options(shape))
        if any(part.rpartition(".")[2] == "Any" for part in parts):
            self.needs = needs
            return None
        return self.text(shape, place)

    def _union(self, members: Collection[Shape], place: Place) -> str:
        has_float = any(is_a(each, "float") for each in members)
        constants = [double_quoted(each.text) for each in members if isinstance(each, Constant)]
        others = (o for o in members if not isinstance(o, Constant))
        kept = (each for each in others if not (has_float and is_a(each, "int")))
        parts = [self.text(each, place) for each in kept]
        if constants:
            parts.insert(0, f"{self.standard('typing', 'Literal', place)}[{', '.join(constants)}]")
        return " | ".join(sorted(dict.fromkeys(parts), key=lambda part: part == "None"))

    def _arguments(self, shape: Nominal, place: Place) -> str:
        declared = self._bridge.declared(shape.cls, self._stub)
        wanted = len(self._bridge.hierarchy.header(declared).params) if declared else 0
        wanted = 1 if shape.is_a("type") else wanted
        given = [self.text(each, place) for each in shape.args[:wanted]]
        padding = (self.standard("typing", "Any", place) for _ in range(wanted - len(given)))
        return ", ".join((*given, *padding))

    def default(self, default: Default, shape: Shape) -> str:
        """The value itself if it is short, plain and of the declared type, and otherwise `...`."""
        value = default.value
        if default.member or isinstance(value, NoLiteral) or len(default.text) > 50:
            return "..."
        name = type(value).__name__
        if name not in ("NoneType", "bool", "int", "float", "str", "bytes") and value != ():
            return "..."
        fits = admits(shape, self._bridge.runtime.builtin(name), repr(value))
        return double_quoted(repr(value)) if fits else "..."

    def class_name(self, cls: RuntimeClass, place: Place) -> str | None:
        declared = self._bridge.declared(cls, self._stub)
        if declared is None:
            return None
        outer = declared
        while isinstance(outer.parent, Class):
            outer = outer.parent
        rest = declared.qualname.removeprefix(outer.name)
        if outer.module is self._stub:
            return declared.qualname if self._means(outer.name, outer, place) else None
        if cls.module.partition(".")[0] in sys.stdlib_module_names and not is_private(cls.module):
            if self._index.attribute(self._index.module(cls.module), cls.qualname) is outer:
                return self._imported(outer, cls.module, cls.qualname, place)
        homes = import_paths(self._index, outer, self._stub)
        return self._imported(outer, homes[0], outer.name, place) + rest if homes else None

    def standard(self, module: str, name: str, place: Place) -> str:
        symbol = self._index.attribute(self._index.module(module), name)
        assert symbol is not None
        return self._imported(symbol, module, name, place)

    def _imported(self, symbol: Symbol, module: str, name: str, place: Place) -> str:
        if existing := next(self._existing(symbol, name, place), None):
            return existing
        need = Need(module, name)
        is_taken = (
            name in self._reserved
            or hasattr(builtins, name)
            or self._index.lookup(place, name) is not None
            or any(each.bound == name and each != need for each in self.needs)
        )
        if not is_taken:
            self.needs.add(need)
            return name
        top = module.partition(".")[0]
        if top in self._reserved or not isinstance(self._index.lookup(place, top), Module | None):
            alias = f"_{module.replace('.', '_')}_{name}"
            self.needs.add(Need(module, f"{name} as {alias}"))
            return alias
        if module != top or top not in self._stub.names.bindings:
            self.needs.add(Need(module, None))
        return f"{module}.{name}"

    def _existing(self, symbol: Symbol, name: str, place: Place) -> Iterator[str]:
        """The ways in which the stub can already name a symbol, plainest first."""
        bindings = self._stub.names.bindings.items()
        imported = {each: found[0].imported for each, found in bindings if found[0].imported}
        # Another name for the same thing, as `Incomplete` is for `Any`, means something else.
        renamed = (each for each, source in imported.items() if source.name == name)
        yield from (each for each in (name, *renamed) if self._means(each, symbol, place))
        for each in (each for each in imported if each not in self._reserved):
            module = self._index.lookup(place, each)
            if isinstance(module, Module) and _is_same(self._index.own(module, name), symbol):
                if module.exports is None or name in module.exports or module is symbol.module:  # type: ignore[union-attr]
                    yield f"{each}.{name}"

    def _means(self, name: str, symbol: Symbol, place: Place) -> bool:
        is_hidden = name in self._reserved and isinstance(place, Class)
        is_hidden |= name in self._reserved and name not in self._stub.names.bindings
        return not is_hidden and _is_same(self._index.lookup(place, name), symbol)


def _is_same(first: Symbol | None, second: Symbol) -> bool:
    return full_name(first) == full_name(second)


def double_quoted(literal: str) -> str:
    is_simple = literal.endswith("'") and literal.count("'") == 2 and '"' not in literal
    return literal.replace("'", '"') if is_simple else literal
