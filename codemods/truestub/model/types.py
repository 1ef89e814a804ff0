"""Type expressions as plain, hashable values."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final

from truestub.model.names import Name


class Special(enum.Enum):
    ANY = "Any"  # Declared by an author, unlike `Unknown`.
    NEVER = "NoReturn"
    NONE = "None"
    NOT_IMPLEMENTED = "NotImplemented"


ANY: Final = Special.ANY
NEVER: Final = Special.NEVER
NONE: Final = Special.NONE
NOT_IMPLEMENTED: Final = Special.NOT_IMPLEMENTED
SCALARS = ("bool", "bytes", "complex", "float", "int", "str")


@dataclass(frozen=True, slots=True)
class Unknown:
    """No type could be established. `code` and `detail` tell the user why."""

    detail: str
    code: str = "unknown-value"
    written: str = field(default="Any", compare=False)  # How a message shows it.


@dataclass(frozen=True, slots=True)
class Instance:
    """An instance of a class. `tuple[T, ...]` is an instance of `tuple` with one argument."""

    cls: Name
    args: tuple[Type, ...] = ()


@dataclass(frozen=True, slots=True)
class Literal:
    """One value: the `repr` of a constant, or the name of a member of the enum `base`."""

    text: str
    base: Instance


@dataclass(frozen=True, slots=True)
class FixedTuple:
    items: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Signature:
    """A callable. Its parameters are positional types, a ParamSpec, or None for `...`."""

    params: tuple[Type, ...] | TypeVariable | None
    result: Type


@dataclass(frozen=True, slots=True)
class ProtocolType:
    """Whatever has these methods."""

    name: str
    methods: frozenset[str]


@dataclass(frozen=True, slots=True)
class ClassOf:
    instance: Type


@dataclass(frozen=True, slots=True)
class SelfType:
    cls: Name


@dataclass(frozen=True, slots=True)
class TypeVariable:
    symbol: Name
    is_contravariant: bool = field(default=False, compare=False)


@dataclass(frozen=True, slots=True)
class Named:
    """An alias, or a NewType, which is a distinct subtype of its target."""

    symbol: Name
    target: Type = field(compare=False)
    is_new_type: bool = False


@dataclass(frozen=True, slots=True)
class Recursive:
    """What a body returns while that is still being worked out.

    `is_direct` is false once it has passed through a call on some other object than `self`.
    """

    function: Name
    is_direct: bool = True


@dataclass(frozen=True, slots=True, eq=False)
class Union:
    """Two or more types, in the order in which they were met. Equality ignores the order."""

    members: tuple[Type, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Union) and set(self.members) == set(other.members)

    def __hash__(self) -> int:
        return hash(frozenset(self.members))


Type = (
    Special
    | Unknown
    | Instance
    | Literal
    | FixedTuple
    | Signature
    | ProtocolType
    | ClassOf
    | SelfType
    | TypeVariable
    | Named
    | Recursive
    | Union
)


def members(type_: Type) -> tuple[Type, ...]:
    return type_.members if isinstance(type_, Union) else () if type_ is NEVER else (type_,)


def union(types: Iterable[Type]) -> Type:
    flat = tuple(dict.fromkeys(member for each in types for member in members(each)))
    return Union(flat) if len(flat) > 1 else flat[0] if flat else NEVER


def alternatives(type_: Type) -> tuple[Type, ...]:
    """The members of a union, looking through aliases."""
    found: list[Type] = []
    for member in members(type_):
        is_alias = isinstance(member, Named) and not member.is_new_type
        found += alternatives(member.target) if isinstance(member, Named) and is_alias else [member]
    return tuple(dict.fromkeys(found))


def without(type_: Type, unwanted: Type) -> Type:
    options = alternatives(type_)
    return union(each for each in options if each != unwanted) if unwanted in options else type_


def map_parts(type_: Type, change: Callable[[Type], Type]) -> Type:
    """The same type with `change` applied to each direct part."""
    match type_:
        case Instance(cls, args) if args:
            return Instance(cls, tuple(map(change, args)))
        case FixedTuple(items):
            return FixedTuple(tuple(map(change, items)))
        case Signature(tuple(params), result):
            return Signature(tuple(map(change, params)), change(result))
        case Signature(TypeVariable() as spec, result):
            changed = change(spec)
            return Signature(changed if isinstance(changed, TypeVariable) else None, change(result))
        case Signature(_, result):
            return Signature(None, change(result))
        case ClassOf(instance):
            return ClassOf(change(instance))
        case Union(parts):
            return union(map(change, parts))
    return type_


def walk(type_: Type) -> Iterator[Type]:
    """The type and all its parts. An alias counts as one part."""
    yield type_
    parts: tuple[Type, ...] = ()
    match type_:
        case Instance(_, parts) | FixedTuple(parts) | Union(parts):
            pass
        case Signature(params, result):
            parts = (*params, result) if isinstance(params, tuple) else (params or NONE, result)
        case ClassOf(instance):
            parts = (instance,)
    for part in parts:
        yield from walk(part)


def symbols_in(type_: Type) -> Iterator[Name]:
    """The classes, aliases and type variables that it names."""
    for part in walk(type_):
        match part:
            case Instance(name) | SelfType(name) | Literal(_, Instance(name)):
                yield name
            case Named(name) | TypeVariable(name):
                yield name


def first_unknown(type_: Type) -> Unknown | None:
    if isinstance(type_, Unknown | Special):  # The commonest cases, and this is called often.
        return type_ if isinstance(type_, Unknown) else None
    return next((part for part in walk(type_) if isinstance(part, Unknown)), None)


def is_definite(type_: Type) -> bool:
    """Whether it names the values exactly enough to be written, or to be held against a type."""
    is_open = any(
        isinstance(p, Unknown | Recursive | TypeVariable) or p is NEVER for p in walk(type_)
    )
    return not is_open and ANY not in alternatives(type_)


def is_recursive(type_: Type) -> bool:
    """Whether it waits for a body that is still being worked out."""
    return any(isinstance(member, Recursive) for member in members(type_))


def substitute(type_: Type, values: Mapping[Type, Type], self_type: Type | None = None) -> Type:
    """Replace type variables by `values`, and `Self` by `self_type`."""
    if isinstance(type_, TypeVariable):
        return values.get(type_, type_)
    if isinstance(type_, SelfType):
        return self_type or type_
    return map_parts(type_, lambda part: substitute(part, values, self_type))


def expand(type_: Type) -> Type:
    """The type with every alias replaced by its target."""
    if isinstance(type_, Named) and not type_.is_new_type:
        return expand(type_.target)
    return map_parts(type_, expand)


def is_instance_of(type_: Type, *names: str) -> bool:
    """Whether the type is exactly one of these builtin classes, or a literal of one."""
    type_ = type_.base if isinstance(type_, Literal) else type_
    return (
        isinstance(type_, Instance)
        and type_.cls.qualname in names
        and type_.cls.module == "builtins"
    )
