"""Build and inspect types whose classes are the runtime's, so that re-exports do not matter.

They are the values of `model.types`, and `Runtime.named` looks up the class behind a name. There
are no aliases or variables among them, and `Any` is `UNKNOWN`.
"""

from __future__ import annotations

from collections.abc import Sequence

from truestub.check.runtime.objects import Object, Runtime, RuntimeClass
from truestub.emit.printer import Printer
from truestub.model.types import (
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    ProtocolType,
    Signature,
    Type,
    Unknown,
    members,
    union,
)

NOT_PROTOCOL_MEMBERS = frozenset(
    {"__init__", "__subclasshook__", "__class_getitem__", "__buffer__", "__annotate_func__"}
)


def unknown(written: str) -> Unknown:
    """It contradicts nothing, and equals `UNKNOWN` however it was written."""
    return Unknown("it is not stated, or cannot be resolved", written=written)


UNKNOWN = unknown("Any")  # This very object stands for what nothing states.
ANY_CALLABLE = Signature(None, UNKNOWN)


def instance(cls: RuntimeClass, args: tuple[Type, ...] = ()) -> Type:
    """The type of a value that is known to be of this class."""
    if cls.fullname == "NoneType":
        return NONE
    return (
        ClassOf(args[0]) if cls.fullname == "type" and len(args) == 1 else Instance(cls.ref, args)
    )


def literal(text: str, cls: RuntimeClass) -> Literal:
    return Literal(text, Instance(cls.ref))


def of_annotation(cls: RuntimeClass, args: tuple[Type, ...] = ()) -> Type:
    """What a class means in an annotation. Some are only ever satisfied by likeness."""
    if cls.fullname in ("typing.Any", "typing_extensions.Any"):
        return unknown("Any")
    if cls.fullname in ("typing.IO", "typing.TextIO", "typing.BinaryIO"):
        return ProtocolType(cls.name, frozenset({"close"}))
    if cls.fullname == "typing_extensions.Buffer":  # Before 3.12, it knows only three classes.
        return ProtocolType(cls.name, frozenset())
    if cls.fullname == "collections.abc.Callable":
        return ANY_CALLABLE
    if cls.is_protocol:
        parts = (each for each in cls.mro if each.is_protocol)
        names = (n for each in parts for n, member in each.members.items() if member.is_callable)
        return ProtocolType(cls.name, frozenset(names) - NOT_PROTOCOL_MEMBERS)
    return instance(cls.runtime.builtin("dict")) if cls.is_typed_dict else instance(cls, args)


def of_value(value: Object, depth: int = 2) -> Type:
    """The type of an object, with that of its items if it is a builtin collection."""
    if not depth or not value.items:
        return UNKNOWN if value.type.fullname == "function" else instance(value.type)
    items = [of_value(each, depth - 1) for each in value.items]
    columns = (items[::2], items[1::2]) if value.type.name == "dict" else (items,)
    joined = (union(column) for column in columns)
    return instance(value.type, tuple(e if len(members(e)) <= 3 else UNKNOWN for e in joined))


def class_of(runtime: Runtime, type_: Type) -> RuntimeClass | None:
    """None for a literal, a callable, a protocol, a union, or what is unknown."""
    if isinstance(type_, Instance):
        return runtime.named(type_.cls)
    return runtime.builtin(name) if (name := _class_name(type_)) else None


def is_a(type_: Type, *names: str) -> bool:
    """Whether its `class_of` has one of these full names, which for a builtin is the bare one."""
    return _class_name(type_) in names


def _class_name(type_: Type) -> str:
    match type_:
        case Instance(cls):
            return cls.fullname.removeprefix("builtins.")
        case FixedTuple():
            return "tuple"
        case ClassOf():
            return "type"
    return "NoneType" if type_ is NONE else ""


def arguments(type_: Type) -> tuple[Type, ...]:
    match type_:
        case Instance(_, found) | FixedTuple(found):
            return found
        case ClassOf(inner):
            return (inner,)
    return ()


class _MessagePrinter(Printer):
    def union(self, members: Sequence[Type]) -> str:
        """In the runtime's order, and with both of two classes that share a name."""
        return " | ".join(map(self.text, members))


shown = _MessagePrinter().text
