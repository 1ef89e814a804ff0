"""The types of traced values, in terms of running classes. A test double has none."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from pathlib import PurePosixPath

from truestub.check.runtime.callables import is_binder_metaclass
from truestub.check.runtime.objects import Runtime, RuntimeClass
from truestub.check.types.relations import Relations
from truestub.check.types.running import ANY_CALLABLE, UNKNOWN, arguments, instance
from truestub.model.types import (
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    ProtocolType,
    Type,
    map_parts,
    members,
    union,
)
from truestub.observe.tracer.shapes import CLASS, FIXED_TUPLE, GENERATOR
from truestub.project.discovery import is_test_file
from truestub.traces.reading import Compound, Reference, Shape, Traces

# Their classes say nothing of what they offer.
_SHAPELESS = ("builtins:module", "types:SimpleNamespace", "builtins:NotImplementedType")


class Values:
    def __init__(self, traces: Traces, runtime: Runtime) -> None:
        self.traces, self._runtime = traces, runtime
        self._relations = Relations(runtime)
        self.cls = cache(self._find_class)

    def is_double(self, shape: Shape) -> bool:
        """Whether it is a mock or an object of a test's own class, or holds one."""
        if isinstance(shape, Reference):
            return False
        if isinstance(shape, Compound):
            return any(map(self.is_double, (shape.name, *shape.parts)))
        known = self.traces.classes.get(shape)
        file = (known and known.file) or shape.partition(":")[0].replace(".", "/") + ".py"
        is_of_tests = is_test_file(PurePosixPath(file))
        return is_of_tests or self.traces.is_mock(shape) or shape == "types:SimpleNamespace"

    def joined(self, shapes: Iterable[Shape]) -> Type:
        return merged(map(self.type_of, shapes))

    def type_of(self, shape: Shape) -> Type:
        if isinstance(shape, Reference):
            return self.type_of("builtins:generator") if shape.kind == GENERATOR else ANY_CALLABLE
        name, parts = (shape, ()) if isinstance(shape, str) else shape
        if name == FIXED_TUPLE:
            return FixedTuple(tuple(map(self.type_of, parts)))
        if name == CLASS:
            inner = self.type_of(parts[0]) if parts else UNKNOWN
            meta = (cls := self._relations.class_of(inner)) and cls.metaclass
            is_plain = meta and (meta.module in ("builtins", "abc") or is_binder_metaclass(meta))
            return ClassOf(inner) if is_plain else UNKNOWN
        cls = None if name in _SHAPELESS or self.is_double(name) else self.cls(name)
        if cls is None or cls.has("__getattr__"):  # A proxy may pass for anything.
            return UNKNOWN
        is_generic = cls.module in ("builtins", "collections", "re")
        return instance(cls, tuple(map(self.type_of, parts)) if is_generic else ())

    def _find_class(self, name: str) -> RuntimeClass | None:
        module, _, qualname = name.partition(":")
        named = self._runtime.lookup(module, qualname)
        if named and named.as_class and named.as_class.qualname == qualname:
            return named.as_class
        handles = self._runtime.ask("classes_named", module, qualname)
        return self._runtime.cls(handles[0]) if len(handles) == 1 else None

    def fits(self, seen: Type, declared: Type) -> bool:
        """A trace has no values, so any `str` may have been the one that a `Literal` names."""
        is_structural = any(isinstance(each, ProtocolType) for each in members(declared))
        if is_structural and isinstance(seen, ClassOf):
            return True
        return self._relations.fits(seen, _without_literals(declared))

    def addition(self, seen: Type, declared: Type) -> Type | None:
        """What would widen a type for certain: a class that it has in no form."""
        classes = set(map(self._relations.class_of, members(_without_literals(declared))))
        parts = [each for each in members(seen) if not self.fits(each, declared)]
        owns = (self._relations.class_of(each) for each in parts)
        related = (own.is_subclass(cls) for own in owns if own for cls in classes if cls)
        return None if any(related) else union(parts)


def merged(types: Iterable[Type]) -> Type:
    """Their union, with one member for each class of container or length of tuple."""
    groups: dict[object, list[Type]] = {}
    for each in members(union(types)):
        key = each.cls if isinstance(each, Instance) else each
        groups.setdefault(len(each.items) if isinstance(each, FixedTuple) else key, []).append(each)
    return union(map(_merged_alike, groups.values()))


def _merged_alike(group: list[Type]) -> Type:
    filled = (arguments(each) for each in group if arguments(each))
    columns, first = tuple(map(merged, zip(*filled, strict=False))), group[0]
    if isinstance(first, FixedTuple):
        return FixedTuple(columns)
    return Instance(first.cls, columns) if isinstance(first, Instance) else first


def _without_literals(type_: Type) -> Type:
    return type_.base if isinstance(type_, Literal) else map_parts(type_, _without_literals)
