"""Merge the types of samples into one: like containers together, and relatives into their base."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from truestub.emit.speller import is_too_big
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.scopes import Class
from truestub.model.names import Name
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Recursive,
    Signature,
    Type,
    Union,
    Unknown,
    is_instance_of,
    map_parts,
    members,
    union,
)

_WIDEST = (4, 1, 1, 1)  # The most members of a union besides None, by its depth in the type.
_STREAMS = {
    "typing.TextIO": ("typing.TextIO", "io.TextIOBase"),
    "typing.BinaryIO": ("typing.BinaryIO", "io.BufferedIOBase", "io.RawIOBase"),
    "typing.IO": ("typing.IO", "io.IOBase"),
}
_NO_KINSHIP = ("abc", "typing", "enum", "builtins")


def blanked(type_: Type) -> Type:
    """With `NEVER` for each part of which nothing is known."""
    if isinstance(type_, Unknown | Recursive) or type_ is NOT_IMPLEMENTED:
        return NEVER
    return type_.base if isinstance(type_, Literal) else map_parts(type_, blanked)


def filled(type_: Type) -> Type:
    return ANY if type_ is NEVER else map_parts(type_, filled)


def shortened(type_: Type) -> Type:
    """With `Any` for the innermost parts of one that is too big to read."""
    for depth in (3, 2, 1):
        type_ = _cut(type_, depth) if is_too_big(type_) else type_
    return type_


def _cut(type_: Type, depth: int) -> Type:
    if isinstance(type_, Union):
        return union(_cut(each, depth) for each in type_.members) if depth else ANY
    if isinstance(type_, Signature) and depth == 1:
        return Signature(None, ANY)
    return map_parts(type_, lambda part: _cut(part, depth - 1)) if depth else ANY


class Merger:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._cls = hierarchy, hierarchy.index.cls
        self._instance = hierarchy.annotations.instance

    def merge(
        self,
        types: Iterable[Type],
        depth: int = 0,
        keeps_apart: Callable[[Class], bool] | None = None,
    ) -> Type:
        """`Any` if they have too little in common. `keeps_apart` may refuse a common base."""
        every = self._with_streams(members(union(types)))
        if ANY in every or depth >= len(_WIDEST):
            return ANY if every else NEVER
        classes = [each.instance for each in every if isinstance(each, ClassOf)]
        callables = [each for each in every if isinstance(each, Signature)]
        instances = [each for each in every if isinstance(each, Instance)]
        if classes:  # A test for `type` only tells them from other values.
            instances = [each for each in instances if not is_instance_of(each, "type")]
        tuples = [each.items for each in every if isinstance(each, FixedTuple)]
        found: list[Type] = []
        if tuples and (len({*map(len, tuples)}) > 1 or not tuples[0] or _has(instances, "tuple")):
            instances += (self._instance("tuple", union(each)) for each in tuples)
        elif tuples:
            columns = zip(*tuples, strict=True)
            found.append(FixedTuple(tuple(self.merge(each, depth + 1) for each in columns)))
        found += self._instances(instances, depth, keeps_apart)
        if callables:
            found.append(self._callable(callables, depth))
        if classes:
            made = self.merge(classes, len(_WIDEST) - 1)
            found.append(ClassOf(made))
        kinds = Instance | FixedTuple | ClassOf | Signature
        found += (each for each in every if not isinstance(each, kinds) and each is not NONE)
        kept = [e for e in found if not any(o is not e and self._covers(o, e) for o in found)]
        if len(kept) > _WIDEST[depth]:
            return ANY
        return union((*(kept or found[:1]), NONE if NONE in every else NEVER))

    def _covers(self, wide: Type, narrow: Type) -> bool:
        return wide != narrow and self._hierarchy.fits(narrow, wide)

    def _with_streams(self, types: Sequence[Type]) -> Sequence[Type]:
        """Several classes of files are text files, binary files, or any."""
        hierarchy, kinds = self._hierarchy, {}
        for each in types:
            if isinstance(each, Instance) and (cls := hierarchy.class_of(each)):
                found = (n for n, bases in _STREAMS.items() if hierarchy.derives_from(cls, *bases))
                kinds[each] = next(found, None)
        streams = {type_: name for type_, name in kinds.items() if name}
        if len(streams) < 2 and not any(
            e.cls.name[0] == "_" or e.cls.module == "_io" for e in streams
        ):
            return types
        names = set(streams.values())
        name = names.pop() if len(names) == 1 else "typing.IO"
        stream = self._instance(name, *[ANY] * (name == "typing.IO"))
        return [stream, *(e for e in types if e not in streams and not self._is_proxy(e))]

    def _is_proxy(self, type_: Type) -> bool:
        cls = self._hierarchy.class_of(type_)
        return cls is not None and self._hierarchy.member(cls, "__getattr__") is not None

    def _callable(self, callables: Sequence[Signature], depth: int) -> Signature:
        forms = [each.params for each in callables if isinstance(each.params, tuple)]
        is_alike = len({*map(len, forms)}) == 1
        columns = zip(*forms, strict=True) if is_alike else ()
        params = tuple(self.merge(each, depth + 1) for each in columns)
        result = self.merge((each.result for each in callables), depth + 1)
        return Signature(params if is_alike else None, result)

    def _instances(
        self, instances: Sequence[Instance], depth: int, keeps_apart: Callable[[Class], bool] | None
    ) -> list[Type]:
        groups: dict[Name, list[Instance]] = {}
        classes = list(dict.fromkeys(self._cls(each.cls) for each in instances))
        heads = {each: self._head(each, classes) for each in classes}
        if keeps_apart and len(classes) < _WIDEST[0]:
            heads = {c: c if h not in classes and keeps_apart(h) else h for c, h in heads.items()}
        for each in instances:
            head = heads[self._cls(each.cls)]
            view = self._hierarchy.as_base(each, head) or each
            groups.setdefault(view.cls, []).append(view)
        found: list[Type] = []
        for name, views in groups.items():
            width = max(len(each.args) for each in views)
            columns = ([e.args[n] for e in views if n < len(e.args)] for n in range(width))
            found.append(Instance(name, tuple(self.merge(each, depth + 1) for each in columns)))
        return found

    def _head(self, cls: Class, classes: Sequence[Class]) -> Class:
        """The nearest base that it shares with the most of the others."""
        best, most = cls, 1
        for base in self._hierarchy.mro(cls):
            if base in classes or self._is_kinship(base):
                count = sum(self._hierarchy.is_subclass(each, base) for each in classes)
                best, most = (base, count) if count > most else (best, most)
        return best

    def _is_kinship(self, base: Class) -> bool:
        if base.module.origin is Origin.STDLIB and base.module.name in _NO_KINSHIP:
            return self._hierarchy.derives_from(base, "builtins.BaseException")
        return base.module.origin is Origin.PROJECT or not base.name.startswith("_")


def _has(instances: Iterable[Instance], name: str) -> bool:
    return any(is_instance_of(each, name) for each in instances)
