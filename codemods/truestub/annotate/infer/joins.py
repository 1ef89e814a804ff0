"""One type for several values: literals widened, and unions collapsed."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice

from truestub.index.hierarchy import Hierarchy
from truestub.model.types import (
    ANY,
    NONE,
    FixedTuple,
    Instance,
    Literal,
    SelfType,
    Signature,
    Type,
    Union,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    map_parts,
    members,
    union,
    walk,
)

_MAX_COMPARED = 32  # Only a common base can make a longer union fit to be written.
_MAX_PARTS = 200  # A type can double in size with each function that it passes through.


def definite(type_: Type) -> Type:
    """A value that is merely `Any` tells as little as an unknown one."""
    return Unknown("one of its values is of type `Any`") if ANY in alternatives(type_) else type_


def bounded(type_: Type) -> Type:
    if next(islice(walk(type_), _MAX_PARTS, None), None) is None:
        return type_
    return Unknown("its type is too big to help a reader", "too-complex")


class Joins:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self._annotations = hierarchy.annotations

    def join(self, types: Iterable[Type]) -> Type:
        """One wide, collapsed type for values that end up in the same place."""
        return bounded(self.collapse(self.widen(union(map(definite, types)))))

    def widen(self, type_: Type) -> Type:
        """Replace literals by their classes. In a declared `list[Literal[...]]` they must stay."""
        if isinstance(type_, Literal):
            return type_.base
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            options = [each for arg in type_.args for each in members(arg) if each is not NONE]
            is_mixed = len(type_.args) == 1 and not all(isinstance(o, Literal) for o in options)
            return (
                map_parts(type_, self.widen)
                if is_mixed or is_instance_of(type_, "tuple")
                else type_
            )
        if isinstance(type_, Signature):
            return Signature(type_.params, self.widen(type_.result))
        return map_parts(type_, self.widen)

    def collapse(self, type_: Type) -> Type:
        """Drop the members of a union that another member covers, and merge those of one shape."""
        if not isinstance(type_, Union):
            return type_
        kept: list[Type] = []
        for number, member in enumerate(type_.members):
            if len(kept) > _MAX_COMPARED:
                kept += type_.members[number:]
                break
            if any(self._covers(other, member) for other in kept):
                continue
            kept = [other for other in kept if not self._covers(member, other)]
            for position, other in enumerate(kept):
                if merged := self._merge(other, member):
                    kept[position] = merged
                    break
            else:
                kept.append(member)
        return union(self._by_common_base(kept))

    def _covers(self, wide: Type, narrow: Type) -> bool:
        return wide is not ANY and not first_unknown(narrow) and self.hierarchy.fits(narrow, wide)

    def _merge(self, first: Type, second: Type) -> Type | None:
        match first, second:
            case FixedTuple(left), FixedTuple(right) if len(left) == len(right):
                pairs = list(zip(left, right, strict=True))
                # In `tuple[str, str] | tuple[None, None]` the items go together.
                if len(pairs) > 1 and (NONE,) * len(pairs) in (left, right):
                    return None
                return FixedTuple(tuple(a if a == b else self.join((a, b)) for a, b in pairs))
            case FixedTuple(left), FixedTuple(right):
                item = self.join((*left, *right))
                return (
                    self._annotations.instance("tuple", item) if len(members(item)) == 1 else None
                )
            case Instance(cls, left), Instance(other, right) if cls == other:
                if cls.module == "typing" and len(left) == len(right):
                    return Instance(cls, tuple(map(self.join, zip(left, right, strict=True))))
            case Instance(cls), Instance(other) if "Iterator" in (cls.name, other.name):
                iterable = self._annotations.instance("typing.Iterable").cls
                view = self.hierarchy.as_base(first, self.hierarchy.index.cls(iterable))
                if (
                    view
                    and view.args
                    and view == self.hierarchy.as_base(second, self.hierarchy.index.cls(iterable))
                ):
                    return view
        return None

    def _by_common_base(self, types: list[Type]) -> list[Type]:
        """Three or more relatives read better as the class that they share."""
        classes = [each for each in types if isinstance(each, Instance) and not each.args]
        if len(classes) < 3 or len(classes) < len([each for each in types if each is not NONE]):
            return types
        for base in self.hierarchy.mro(self.hierarchy.index.cls(classes[0].cls)):
            if (
                base.module.name in ("builtins", "abc", "typing", "enum")
                or self.hierarchy.header(base).params
            ):
                continue
            if all(
                self.hierarchy.is_subclass(self.hierarchy.index.cls(each.cls), base)
                for each in classes
            ):
                return [Instance(base.ref), *(each for each in types if each is NONE)]
        return types

    def detached(self, type_: Type) -> Type:
        """A value's type as another function can take it: `Self` means something else there."""
        if isinstance(type_, SelfType):
            is_generic = self.hierarchy.header(self.hierarchy.index.cls(type_.cls)).params
            return Unknown("its type arguments are unknown") if is_generic else Instance(type_.cls)
        return map_parts(type_, self.detached)
