"""The types of the values that were seen. `NEVER` stands for a part of which nothing is known."""

from __future__ import annotations

from collections.abc import Iterable

from truestub.annotate.observed.classes import Classes
from truestub.annotate.observed.matching import Matching
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.scopes import Function
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Signature,
    Type,
    TypeVariable,
    union,
)
from truestub.observe.tracer.recorder import RETURNS, TAKES, YIELDS
from truestub.observe.tracer.shapes import CLASS, FIXED_TUPLE, GENERATOR
from truestub.traces.reading import Compound, Reference, Shape, Traces

_CALLABLES = {
    *(f"builtins:{each}" for each in ("function", "method", "builtin_function_or_method")),
    *(f"builtins:{each}" for each in ("method_descriptor", "method-wrapper", "wrapper_descriptor")),
    *("functools:partial", "functools:_lru_cache_wrapper"),
    *(f"operator:{each}" for each in ("attrgetter", "itemgetter", "methodcaller")),
}
_MOST_REFERENCES = 2  # A callable's parameters may be callables in turn.


class Observed:
    def __init__(self, traces: Traces, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._instance = hierarchy, hierarchy.annotations.instance
        self.matching = Matching(traces, hierarchy.index)
        self._classes = Classes(self.matching, hierarchy)

    def at(self, function: Function, event: str, name: str, place: Function) -> list[Type]:
        """What `function` saw, in the words of `place`. An object of no known kind is `Any`."""
        return self._types(self.matching.seen(function).get((event, name), ()), place, 0)

    def _types(self, shapes: Iterable[Shape], place: Function, depth: int) -> list[Type]:
        found = (self._type(each, place, depth) for each in sorted(shapes, key=repr))
        return [each for each in dict.fromkeys(found) if each is not NEVER]

    def _type(self, shape: Shape, place: Function, depth: int) -> Type:
        if isinstance(shape, Reference):
            return self._referred(shape, place, depth + 1)
        name, parts = shape if isinstance(shape, Compound) else (shape, ())
        if name == CLASS:
            named = parts[0] if parts and isinstance(parts[0], str) else ""
            cls = self._classes.known_as(named, place)
            return ClassOf(self._blank(Instance(cls.ref)) if cls else NEVER)
        inner = tuple(self._type(each, place, depth) for each in parts)
        if name == FIXED_TUPLE:
            return FixedTuple(inner)
        if name == "builtins:NoneType":
            return NONE
        if name in _CALLABLES:
            return Signature(None, NEVER)
        if name == "builtins:NotImplementedType" or self.matching.traces.is_mock(name):
            return NEVER
        if (cls := self._classes.known_as(name, place)) is None:
            return ANY
        blank = self._blank(Instance(cls.ref))
        if cls.name == "ItemsView" and inner and isinstance(inner[0], FixedTuple):
            inner = inner[0].items
        is_filled = cls.module.origin is Origin.STDLIB and len(inner) == len(blank.args)
        return Instance(cls.ref, inner) if is_filled else blank

    def _blank(self, instance: Instance) -> Instance:
        """Without the arguments that have defaults."""
        params = self._hierarchy.header(self._hierarchy.index.cls(instance.cls)).params
        default = self._hierarchy.annotations.default
        needed = [
            each for each in params if not isinstance(each, TypeVariable) or not default(each)
        ]
        return Instance(instance.cls, (NEVER,) * len(needed))

    def _referred(self, reference: Reference, place: Function, depth: int) -> Type:
        traced = reference.function if depth <= _MOST_REFERENCES else None
        seen = self.matching.traces.functions.get(traced, {}) if traced else {}

        def of(event: str, name: str = "") -> Type:
            return union(self._types(seen.get((event, name), ()), place, depth))

        if reference.kind == GENERATOR or (YIELDS, "") in seen:
            stream = self._instance("typing.Iterator", of(YIELDS))
            return stream if reference.kind == GENERATOR else Signature(None, stream)
        names = [name for event, name in seen if event == TAKES and name != "cls"]
        params = tuple(of(TAKES, name) for name in names)
        return Signature(params if seen else None, of(RETURNS))
