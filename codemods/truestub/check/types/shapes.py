"""Types in terms of the runtime's own classes, so that names and re-exports do not matter."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from truestub.check.runtime.objects import RuntimeClass


@dataclass(frozen=True)
class Anything:
    """`Any`, a type variable, or what could not be resolved. It contradicts nothing."""

    text: str = field(default="Any", compare=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Nominal:
    cls: RuntimeClass
    args: tuple[Shape, ...] = ()
    is_fixed: bool = False  # A tuple with one argument for each item.

    def __str__(self) -> str:
        args = [*map(str, self.args), *["..."] * self.is_open_tuple]
        name = "None" if self.is_a("NoneType") else self.cls.qualname
        return f"{name}[{', '.join(args)}]" if args else name

    @property
    def is_open_tuple(self) -> bool:
        return self.is_a("tuple") and bool(self.args) and not self.is_fixed

    def is_a(self, *names: str) -> bool:
        return self.cls.fullname in names


@dataclass(frozen=True)
class Constant:
    text: str
    cls: RuntimeClass

    def __str__(self) -> str:
        return f"Literal[{self.text}]"


@dataclass(frozen=True)
class Structural:
    """A protocol, known by the names of its methods."""

    name: str
    members: frozenset[str]

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Call:
    parameters: tuple[Shape, ...] | None
    result: Shape

    def __str__(self) -> str:
        listed = "..." if self.parameters is None else f"[{', '.join(map(str, self.parameters))}]"
        return f"Callable[{listed}, {self.result}]"


@dataclass(frozen=True)
class Either:
    options: tuple[Shape, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.options)) or "NoReturn"


Shape = Anything | Nominal | Constant | Structural | Call | Either

ANYTHING = Anything()
NOTHING = Either(())


def options(shape: Shape) -> tuple[Shape, ...]:
    return shape.options if isinstance(shape, Either) else (shape,)


def either(shapes: Iterable[Shape]) -> Shape:
    flat = tuple(dict.fromkeys(option for shape in shapes for option in options(shape)))
    return flat[0] if len(flat) == 1 else Either(flat)


def is_a(shape: Shape, *names: str) -> bool:
    return isinstance(shape, Nominal) and shape.is_a(*names)


def of_class(cls: RuntimeClass, args: tuple[Shape, ...] = ()) -> Shape:
    """An instance of a class. Some classes are only ever satisfied by likeness."""
    if cls.fullname in ("typing.Any", "typing_extensions.Any"):
        return ANYTHING
    if cls.fullname in ("typing.IO", "typing.TextIO", "typing.BinaryIO"):
        return Structural(cls.name, frozenset({"close"}))
    if cls.fullname == "collections.abc.Callable":
        return Call(None, ANYTHING)
    if cls.is_protocol:
        parts = (each for each in cls.mro if each.is_protocol)
        names = (n for each in parts for n, member in each.members.items() if member.is_callable)
        return Structural(cls.name, frozenset(names) - NOT_PROTOCOL_MEMBERS)
    if cls.is_typed_dict:
        return Nominal(cls.runtime.builtin("dict"))
    return Nominal(cls, args)


NOT_PROTOCOL_MEMBERS = frozenset(
    {"__init__", "__subclasshook__", "__class_getitem__", "__buffer__", "__annotate_func__"}
)
