"""When a type in a stub contradicts the one that the runtime states."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from truestub.check.runtime.objects import Runtime, RuntimeClass
from truestub.check.types.running import UNKNOWN, arguments, class_of, instance, is_a, literal
from truestub.model.types import (
    NONE,
    FixedTuple,
    Instance,
    Literal,
    ProtocolType,
    Signature,
    Type,
    Unknown,
    members,
)

Relation = Callable[[Type, Type], bool]

# What checkers let pass for a builtin class.
_PROMOTED = {
    "float": ("int",),
    "complex": ("int", "float"),
    "bytes": ("bytearray", "memoryview"),
}
# Their first type arguments mean the same, whichever of these classes they are seen as.
_ALIGNED_MODULES = ("builtins", "collections", "collections.abc")
_UNALIGNED = ("ItemsView", "dict_items", "dict_values", "enumerate", "memoryview")


class Relations:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def class_of(self, type_: Type) -> RuntimeClass | None:
        return class_of(self._runtime, type_)

    def has(self, type_: Type, member: str) -> bool:
        cls = self.class_of(type_)
        return cls is not None and cls.has(member)

    def agrees(self, stub: Type, actual: Type, is_exact: bool = False) -> bool:
        """For results: one side is at least as precise as the other.

        `is_exact` says that the runtime builds its numbers itself, so that none is of a subclass.
        """
        declared, stated = _results(stub), _results(actual)
        return all(any(self._related(d, s, is_exact) for s in stated) for d in declared) or all(
            any(self._related(d, s, is_exact) for d in declared) for s in stated
        )

    def overlaps(self, first: Type, second: Type) -> bool:
        return any(self._related(a, b, False) for a in members(first) for b in members(second))

    def _related(self, stub: Type, actual: Type, is_exact: bool) -> bool:
        def forward(declared: Type, stated: Type) -> bool:
            return self.agrees(declared, stated, is_exact)

        if self.is_within(actual, stub, lambda stated, declared: forward(declared, stated)):
            return True
        if is_exact and is_a(actual, "int", "float") and self.class_of(stub):
            return False
        return self.is_within(stub, actual, forward, promotes=False)

    def admits(self, type_: Type, cls: RuntimeClass, text: str | None) -> bool:
        """Whether one actual value is of a type. `text` is its `repr`, if it is a constant."""
        is_literal = cls.fullname in ("int", "bool", "str", "bytes")
        return self.fits(literal(text, cls) if text and is_literal else instance(cls), type_)

    def admits_constant(self, type_: Type, text: str) -> bool:
        """Whether the value with this `repr` is of a type."""
        value = ast.literal_eval(text)
        if not self.admits(type_, self._runtime.builtin(type(value).__name__), text):
            return False
        items = arguments(type_) if is_a(type_, "tuple", "list", "set") else ()
        if isinstance(value, tuple | list | set) and isinstance(type_, Instance) and items:
            return all(self.admits_constant(items[0], repr(e)) for e in value if e is not ...)
        return True

    def fits(self, narrow: Type, wide: Type) -> bool:
        """Whether nothing in the first type is known to lie outside the second."""
        return all(
            any(self.is_within(each, option, self.fits) for option in members(wide))
            for each in _values(narrow, wide)
        )

    def is_within(self, narrow: Type, wide: Type, inner: Relation, promotes: bool = True) -> bool:
        """For types that are no unions. `inner` relates their arguments."""
        if isinstance(narrow, Unknown) or isinstance(wide, Unknown) or is_a(wide, "object"):
            return True
        given, wanted = self.class_of(narrow), self.class_of(wide)
        match narrow, wide:
            case Literal(), Literal():
                return narrow == wide
            case Literal(_, base), _:
                return self.is_within(base, wide, inner, promotes)
            case Signature(tuple(own)), Signature(tuple(others)) if len(own) != len(others):
                return False
            case Signature(_, result), Signature(_, wanted_result):
                return wanted_result is NONE or inner(result, wanted_result)
            case ProtocolType() | Signature(), ProtocolType() | Signature():
                return True
            case _, Signature() if given:
                return given.has("__call__")
            case _, ProtocolType(_, methods) if given:
                return given.has(*methods)
            case ProtocolType(_, methods), _ if wanted:
                # Stubs often put a protocol where the source names the usual class that fits it.
                is_abstract_of = wanted.is_abc and methods.issuperset(wanted.abstract)
                return wanted.has(*methods) or is_abstract_of
            case Signature(), _ if wanted:
                return wanted.has("__call__")
        if not given or not wanted:
            return False
        if promotes and given.derives_from(*_PROMOTED.get(wanted.fullname, ())):
            return True
        is_comparable = given is wanted or (_is_aligned(given) and _is_aligned(wanted))
        return given.is_subclass(wanted) and (
            not is_comparable or self._same_arguments(narrow, wide, inner)
        )

    def _same_arguments(self, narrow: Type, wide: Type, inner: Relation) -> bool:
        if not arguments(wide):
            return True
        given, wanted = self._items(narrow), self._items(wide)
        if isinstance(narrow, FixedTuple) and isinstance(wide, FixedTuple):
            return len(given) == len(wanted) and all(map(inner, given, wanted))
        if isinstance(narrow, FixedTuple) and wanted:
            return all(inner(item, wanted[0]) for item in given)
        if isinstance(wide, FixedTuple) and given:
            return all(inner(given[0], item) for item in wanted)
        return all(map(inner, given, wanted))

    def _items(self, type_: Type) -> tuple[Type, ...]:
        """Its arguments, as the abstract classes that it derives from see them."""
        if is_a(type_, "str", "bytes", "bytearray", "range"):
            return (instance(self._runtime.builtin("str" if is_a(type_, "str") else "int")),)
        if is_a(type_, "collections.abc.Coroutine"):
            return arguments(type_)[2:]
        is_generator = isinstance(type_, Instance) and type_.cls.name.endswith("Generator")
        return arguments(type_)[: 1 if is_generator else None]

    def awaited(self, type_: Type) -> Type | None:
        """What awaiting such a value gives, or None if it cannot be awaited."""
        for each in members(type_):
            if (cls := self.class_of(each)) and cls.has("__await__"):
                is_known = cls.module in ("collections.abc", "_asyncio") and arguments(each)
                return arguments(each)[-1] if is_known else UNKNOWN
            if isinstance(each, Unknown | ProtocolType) or is_a(each, "object"):
                return UNKNOWN
        return None


def _results(type_: Type) -> list[Type]:
    return [each for each in members(type_) if not is_a(each, "NotImplementedType")]


def _values(narrow: Type, wide: Type) -> Iterator[Type]:
    for each in members(narrow):
        if isinstance(each, Instance) and is_a(each, "bool") and each not in members(wide):
            yield from (Literal("True", each), Literal("False", each))
        else:
            yield each


def _is_aligned(cls: RuntimeClass) -> bool:
    return cls.module in _ALIGNED_MODULES and cls.name not in _UNALIGNED
