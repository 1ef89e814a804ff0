"""When a type in a stub contradicts the one that the runtime states."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from truestub.check.runtime.objects import RuntimeClass
from truestub.check.types.shapes import (
    ANYTHING,
    Anything,
    Call,
    Constant,
    Nominal,
    Shape,
    Structural,
    is_a,
    options,
)

Relation = Callable[[Shape, Shape], bool]

# What checkers let pass for a builtin class.
_PROMOTED = {
    "float": ("int",),
    "complex": ("int", "float"),
    "bytes": ("bytearray", "memoryview"),
}
# Their first type arguments mean the same, whichever of these classes they are seen as.
_ALIGNED_MODULES = ("builtins", "collections", "collections.abc")
_UNALIGNED = ("ItemsView", "dict_items", "dict_values", "enumerate", "memoryview")


def agrees(stub: Shape, actual: Shape, is_exact: bool = False) -> bool:
    """For results: one side is at least as precise as the other.

    `is_exact` says that the runtime builds its numbers itself, so that none is of a subclass.
    """

    def related(declared: Shape, other: Shape) -> bool:
        return _related(declared, other, is_exact)

    declared, stated = _results(stub), _results(actual)
    return all(any(related(d, s) for s in stated) for d in declared) or all(
        any(related(d, s) for d in declared) for s in stated
    )


def _results(shape: Shape) -> list[Shape]:
    return [each for each in options(shape) if not is_a(each, "NotImplementedType")]


def _related(stub: Shape, actual: Shape, is_exact: bool) -> bool:
    def forward(declared: Shape, stated: Shape) -> bool:
        return agrees(declared, stated, is_exact)

    if is_within(actual, stub, lambda stated, declared: forward(declared, stated)):
        return True
    if is_exact and is_a(actual, "int", "float") and isinstance(stub, Nominal):
        return False
    return is_within(stub, actual, forward, promotes=False)


def fits(narrow: Shape, wide: Shape) -> bool:
    """Whether nothing in the first type is known to lie outside the second."""
    return all(any(is_within(n, w, fits) for w in options(wide)) for n in _values(narrow, wide))


def _values(narrow: Shape, wide: Shape) -> Iterator[Shape]:
    for each in options(narrow):
        if isinstance(each, Nominal) and each.is_a("bool") and each not in options(wide):
            yield from (Constant("True", each.cls), Constant("False", each.cls))
        else:
            yield each


def is_within(narrow: Shape, wide: Shape, inner: Relation, promotes: bool = True) -> bool:
    """For types that are no unions. `inner` relates their arguments."""
    if isinstance(narrow, Anything) or isinstance(wide, Anything) or is_a(wide, "object"):
        return True
    match narrow, wide:
        case Constant(), Constant():
            return narrow == wide
        case Constant(_, cls), _:
            return is_within(Nominal(cls), wide, inner, promotes)
        case Call(given, result), Call(wanted, wanted_result):
            same_count = given is None or wanted is None or len(given) == len(wanted)
            return same_count and (is_a(wanted_result, "NoneType") or inner(result, wanted_result))
        case Nominal(cls), Call():
            return cls.has("__call__")
        case Nominal(cls), Structural(_, members):
            return cls.has(*members)
        case Structural() | Call(), Structural() | Call():
            return True
        case Structural(_, members), Nominal(cls):
            # Stubs often put a protocol where the source names the usual class that fits it.
            return cls.has(*members) or (cls.is_abc and members.issuperset(cls.abstract))
        case Call(), Nominal(cls):
            return cls.has("__call__")
        case Nominal(), Nominal():
            if promotes and narrow.cls.derives_from(*_PROMOTED.get(wide.cls.fullname, ())):
                return True
            return narrow.cls.is_subclass(wide.cls) and _same_arguments(narrow, wide, inner)
    return False


def _same_arguments(narrow: Nominal, wide: Nominal, inner: Relation) -> bool:
    if not wide.args:
        return True
    if narrow.is_fixed and wide.is_fixed:
        return len(narrow.args) == len(wide.args) and all(map(inner, narrow.args, wide.args))
    if narrow.cls is not wide.cls and not (_is_aligned(narrow.cls) and _is_aligned(wide.cls)):
        return True
    given, wanted = _arguments(narrow), _arguments(wide)
    if narrow.is_fixed and wanted:
        return all(inner(item, wanted[0]) for item in given)
    if wide.is_fixed and given:
        return all(inner(given[0], item) for item in wanted)
    return all(map(inner, given, wanted))


def _is_aligned(cls: RuntimeClass) -> bool:
    return cls.module in _ALIGNED_MODULES and cls.name not in _UNALIGNED


def _arguments(shape: Nominal) -> tuple[Shape, ...]:
    if shape.is_a("str", "bytes", "bytearray", "range"):
        return (Nominal(shape.cls.runtime.builtin("str" if shape.is_a("str") else "int")),)
    if shape.is_a("collections.abc.Coroutine"):
        return shape.args[2:]
    return shape.args[:1] if shape.cls.name.endswith("Generator") else shape.args


def admits(shape: Shape, cls: RuntimeClass, literal: str | None) -> bool:
    """Whether one actual value is of a type."""
    is_constant = literal is not None and cls.fullname in ("int", "bool", "str", "bytes")
    return fits(Constant(literal, cls) if literal and is_constant else Nominal(cls), shape)


def awaited(shape: Shape) -> Shape | None:
    """What awaiting such a value gives, or None if it cannot be awaited."""
    for each in options(shape):
        if isinstance(each, Nominal) and each.cls.has("__await__"):
            is_known = each.cls.module in ("collections.abc", "_asyncio") and each.args
            return each.args[-1] if is_known else ANYTHING
        if isinstance(each, Anything | Structural) or is_a(each, "object"):
            return ANYTHING
    return None


def overlaps(first: Shape, second: Shape) -> bool:
    return any(_related(a, b, False) for a in options(first) for b in options(second))
