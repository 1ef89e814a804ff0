"""Read the types that the runtime states as text. Nothing is evaluated."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from truestub.check.runtime.callables import Dialect, Routine, routine
from truestub.check.runtime.docstrings import split
from truestub.check.runtime.objects import Object, Role, RuntimeClass
from truestub.check.signatures import NoLiteral, literal_value
from truestub.check.types import shapes
from truestub.check.types.bridge import Bridge
from truestub.check.types.shapes import ANYTHING, Anything, Call, Constant, Nominal, Shape, either
from truestub.index.layout import Location, Origin
from truestub.index.scopes import Module

_SUBSCRIPTED = re.compile(r"(?s)(\$\d+|[^\W\d][\w.]*)(?:\[(.*)\])?")
_CPP_NAME = re.compile(r"(?:\w+::)*\w+")
_C_INTEGER = re.compile(
    r"(?:const )?(?:(?:un)?signed |long |short )*(?:int|long|short|(?:Py_s|s)?size_t|u?int\d+_t)"
)
_C_TYPES = {"double": "float", "long double": "float", "bint": "bool", "unicode": "str"}
# Bindings name the protocol that they convert through. The class is what a stub would say.
_CONVERTED = {"SupportsInt": "int", "SupportsIndex": "int", "SupportsFloat": "float"}
_CONVERTED |= {"SupportsComplex": "complex"}
_MAX_DEPTH = 12


class Reader:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._runtime = bridge.runtime
        self._cached = cache(self._read)
        self.module: Object | None = None  # Where the classes behind C++ names are sought.

    def typed(self, untyped: Routine) -> Routine:
        """The routine with a shape for each of its annotations."""

        def read(text: str | None) -> Shape:
            return self.read(text, untyped.dialect, untyped.home)

        signatures = (
            replace(
                each,
                parameters=tuple(replace(p, shape=read(p.annotation)) for p in each.parameters),
                result=read(each.returns),
            )
            for each in untyped.signatures
        )
        return replace(untyped, signatures=tuple(signatures))

    def of_property(self, member: Object, owner: RuntimeClass, name: str) -> Shape:
        facts = member.ask("accessors")
        if getter := self._runtime.object(facts["getter"]):
            signatures = self.typed(routine(getter)).signatures
            return signatures[0].result if len(signatures) == 1 else ANYTHING
        label, _, text = (facts["doc"] or "").partition("\n")[0].partition(": ")
        return self.read(text, Dialect.CYTHON, owner.module) if label == name else ANYTHING

    def read(self, text: str | None, dialect: Dialect, home: str) -> Shape:
        return self._cached(text, dialect, home, self.module, 0) if text else ANYTHING

    def _read(self, text: str, dialect: Dialect, home: str, _: object, depth: int) -> Shape:
        def read(inner: str, dialect: Dialect = dialect) -> Shape:
            return self._cached(inner.strip(), dialect, home, self.module, depth + 1)

        unknown = Anything(re.sub(r"\$\d+", "?", text) if text != "?" else "Any")
        if depth > _MAX_DEPTH:
            return unknown
        if len(parts := split(text, "|")) > 1:
            return either(map(read, parts))
        if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
            return read(text[1:-1])
        if text == "None" or (text == "void" and dialect is not Dialect.PYTHON):
            return Nominal(self._runtime.builtin("NoneType"))
        if dialect is Dialect.CYTHON and (text in _C_TYPES or _C_INTEGER.fullmatch(text)):
            return Nominal(self._runtime.builtin(_C_TYPES.get(text, "int")))
        found = _SUBSCRIPTED.fullmatch(text)
        if dialect.is_binding and text.removeprefix("typing.") in _CONVERTED:
            return read(_CONVERTED[text.removeprefix("typing.")])
        head = found and self._meaning(found[1], dialect, home)
        if not found or not head:
            bound = self._bound_class(text) if dialect.is_binding else None
            return Nominal(bound) if bound else self._statically(text, dialect, home) or unknown
        items = split(found[2], ",") if found[2] else []
        if head.startswith("typing."):
            return self._special(head.removeprefix("typing."), items, read) or unknown
        if not re.fullmatch(r"\$\d+", head):  # An alias.
            shape = read(head)
            return (
                shape
                if not items
                else Nominal(shape.cls)
                if isinstance(shape, Nominal)
                else unknown
            )
        cls = self._runtime.cls(int(head[1:]))
        if cls.module == "typing" and (special := self._special(cls.name, items, read)):
            return special
        if cls.fullname == "collections.abc.Callable" and len(items) == 2:
            inside = items[0][1:-1].strip()
            is_listed = items[0].startswith("[") and "..." not in inside
            listed = tuple(map(read, split(inside, ",") if inside else ())) if is_listed else None
            return Call(listed, read(items[1]))
        if cls.fullname == "tuple" and items and items[-1] != "...":
            if any(item.startswith("*") or "Unpack" in item for item in items):
                return Nominal(cls)
            return Nominal(cls, tuple(read(i) for i in items if i != "()"), is_fixed=True)
        # Bindings put shapes and flags in the brackets of an array.
        is_array = dialect is not Dialect.PYTHON and cls.module not in _GENERIC_MODULES
        return shapes.of_class(cls, () if is_array else tuple(read(i) for i in items if i != "..."))

    def _special(self, form: str, items: list[str], read: Callable[[str], Shape]) -> Shape | None:
        if form in ("NoReturn", "Never"):
            return shapes.NOTHING
        if form in ("LiteralString", "TypeGuard", "TypeIs"):
            return Nominal(self._runtime.builtin("str" if form == "LiteralString" else "bool"))
        if not items:
            return None
        if form in ("Union", "Optional"):
            return either(map(read, [*items, *["None"] * (form == "Optional")]))
        if form in ("Annotated", "ClassVar", "Final", "Required", "NotRequired", "ReadOnly"):
            return read(items[0])
        return either(map(self._constant, items)) if form == "Literal" else None

    def _constant(self, text: str) -> Shape:
        value = literal_value(text)
        if value is None:
            return Nominal(self._runtime.builtin("NoneType"))
        if isinstance(value, NoLiteral) or not isinstance(value, int | str | bytes):
            return ANYTHING
        return Constant(repr(value), self._runtime.builtin(type(value).__name__))

    def _meaning(self, name: str, dialect: Dialect, home: str) -> str | None:
        """`$handle` for a class, `typing.Name` for a special form, or the text of an alias."""
        if name.startswith("$"):
            return name
        parts = name.split(".")
        cuts = range(len(parts) - 1, 0, -1)
        places = [(".".join(parts[:cut]), ".".join(parts[cut:])) for cut in cuts]
        if dialect.is_binding:  # Older versions leave out `typing.`.
            places += [("builtins", name), ("typing", name)]
        elif (module := self._runtime.module(home)) and parts[0] in module.members:
            places = [(home, name)]
        else:
            places += [("builtins", name)]
        for module_name, dotted in places:
            if found := self._runtime.lookup(module_name, dotted):
                text: str = found.ask("as_type")
                return None if text == "?" else text
        return None

    def _statically(self, text: str, dialect: Dialect, home: str) -> Shape | None:
        """A name that the source imports only under `TYPE_CHECKING`."""
        module = self._runtime.module(home) if dialect is Dialect.PYTHON else None
        if module is None or module.source is None:
            return None
        source = self._bridge.index.load(Location(module.source, home, Origin.THIRD_PARTY))
        try:
            node = ast.parse(text, mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        shape = self._bridge.read(source, node) if isinstance(source, Module) else ANYTHING
        return None if isinstance(shape, Anything) else shape

    def _bound_class(self, text: str) -> RuntimeClass | None:
        """A binding prints the C++ name of a class that it registers only later."""
        parts = text.split("::") if _CPP_NAME.fullmatch(text) else []
        for start in range(len(parts)) if self.module else ():
            found = self.module and self.module.members.get(parts[start])
            if found is None or found.role is not Role.CLASS:
                continue
            for name in parts[start + 1 :]:
                found = found and found.members.get(name)
            cls = found.as_class if found else None
            return cls if cls and (cls.binder or cls.enum) else None
        return None


_GENERIC_MODULES = ("builtins", "collections", "collections.abc")
