"""What a parameter accepts. Native signatures understate that, because bindings convert."""

from __future__ import annotations

from truestub.check.runtime.callables import Dialect, constructor
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import NoLiteral, Parameter
from truestub.check.types.reading import Reader
from truestub.check.types.relations import Relations
from truestub.check.types.running import (
    arguments,
    is_a,
)
from truestub.model.types import (
    NONE,
    FixedTuple,
    Instance,
    Literal,
    Signature,
    Type,
    members,
)

_BY_METHOD = {
    "int": ("__index__", "__int__"),
    "float": ("__float__", "__index__"),
    "complex": ("__complex__", "__float__", "__index__"),
    "bool": ("__bool__",),
}
_BY_CLASS = {
    "str": ("bytes", "bytearray"),
    "bytes": ("str", "bytearray"),
    "datetime.timedelta": ("float",),
    "datetime.datetime": ("datetime.date", "datetime.time"),
    "os.PathLike": ("str", "bytes"),
    "pathlib.Path": ("str", "bytes"),
    "pathlib._local.Path": ("str", "bytes"),
}
_SEQUENCES = ("list", "tuple", "collections.abc.Sequence")
_SETS = ("set", "frozenset", "collections.abc.Set")
_MAPPINGS = ("dict", "collections.abc.Mapping")


class Acceptance:
    def __init__(self, reader: Reader, relations: Relations, dialect: Dialect) -> None:
        self._reader = reader
        self._relations = relations
        self._dialect = dialect

    def refused(self, offered: Type, parameter: Parameter) -> list[Type]:
        """The parts of a stub's type that the parameter certainly does not take."""
        default = parameter.default
        takes_none = default is not None and default.value is None
        parts = [each for each in members(offered) if not (takes_none and each is NONE)]
        if self._dialect is Dialect.PYTHON:
            return [each for each in parts if not self._relations.fits(each, parameter.type)]
        is_reference = default is not None and not (
            default.value is NoLiteral.UNSTATED and default.member is None
        )
        refused = [
            each for each in parts if not self._takes(each, parameter.type, not is_reference)
        ]
        # A class that the binding did not make has a caster of its own, which may take more.
        classes = filter(None, map(self._relations.class_of, members(parameter.type)))
        return [] if len(refused) < len(parts) and any(map(_has_own_caster, classes)) else refused

    def _takes(self, offered: Type, wanted: Type, may_be_pointer: bool = True) -> bool:
        return all(
            any(self._converts(each, option, may_be_pointer) for option in members(wanted))
            for each in members(offered)
        )

    def _is_within(self, given: Type, wanted: Type) -> bool:
        return self._relations.is_within(given, wanted, self._takes)

    def _converts(self, offered: Type, wanted: Type, may_be_pointer: bool) -> bool:
        given = offered.base if isinstance(offered, Literal) else offered
        cls, target = self._relations.class_of(given), self._relations.class_of(wanted)
        if cls is None:
            return self._is_within(offered, wanted)
        if given is NONE and self._may_take_none(wanted, may_be_pointer):
            return True
        if target is None:
            return self._relations.fits(offered, wanted) or self._is_within(offered, wanted)
        name = target.fullname
        if name in _SEQUENCES and cls.derives_from("str", "bytes", "dict"):
            return False
        if self._is_within(given, wanted):
            return True
        if name in _BY_METHOD:
            is_truncated = name == "int" and cls.derives_from("float")
            is_number = any(map(cls.has, _BY_METHOD[name])) and given is not NONE
            return is_number and not is_truncated
        if name in (*_SEQUENCES, *_SETS, *_MAPPINGS):
            return self._is_collection_of(given, cls, wanted, target)
        if name in ("str", "bytes") and self._dialect is Dialect.NANOBIND:
            return False
        if name in _BY_CLASS:
            is_path = "ath" in name and cls.has("__fspath__")
            return is_path or cls.derives_from(*_BY_CLASS[name])
        return name == "numpy.ndarray" or self._is_implicit(given, target)

    def _may_take_none(self, wanted: Type, may_be_pointer: bool) -> bool:
        """pybind11 and Cython pass None as a null pointer, and show no sign of that."""
        if self._dialect is Dialect.NANOBIND:
            return False
        if (target := self._relations.class_of(wanted)) is None:
            return isinstance(wanted, Signature)
        if self._dialect is Dialect.CYTHON:
            return not is_a(wanted, "int", "float", "complex")
        return is_a(wanted, "bool", "str") or (may_be_pointer and target.binder is not None)

    def _is_collection_of(
        self, given: Type, cls: RuntimeClass, wanted: Type, target: RuntimeClass
    ) -> bool:
        """`cls` and `target` are the classes of the two types."""
        if target.fullname in _MAPPINGS:
            is_same_sort = cls.has("keys", "__getitem__")
        elif target.fullname in _SETS:
            is_same_sort = cls.has("isdisjoint")
        else:
            is_same_sort = any(map(cls.has, ("__getitem__", "isdisjoint", "__next__")))
        if cls.module not in ("builtins", "collections", "collections.abc"):
            return is_same_sort
        is_fixed, items = isinstance(given, FixedTuple), arguments(given)
        if is_fixed and target.fullname == "tuple":
            return self._is_within(given, wanted)
        if is_fixed and items and arguments(wanted):
            return all(self._takes(item, arguments(wanted)[0]) for item in items)
        return is_same_sort and self._is_within(Instance(target.ref, items), wanted)

    def _is_implicit(self, given: Type, wanted: RuntimeClass) -> bool:
        """A binding can convert implicitly only through a constructor that takes the one value."""
        if wanted.binder not in ("pybind11", "nanobind") or given is NONE:
            return False
        made = self._reader.typed(constructor(wanted))
        return any(
            each.positional
            and sum(parameter.is_required for parameter in each.parameters) <= 1
            and any(self._is_close(given, option) for option in members(each.positional[0].type))
            for each in made.signatures
            if wanted.enum is None
        )

    def _is_close(self, given: Type, wanted: Type) -> bool:
        both_sequences = is_a(given, *_SEQUENCES) and is_a(wanted, *_SEQUENCES)
        return both_sequences or self._relations.fits(given, wanted)


def _has_own_caster(cls: RuntimeClass) -> bool:
    return not cls.binder and cls.module not in ("builtins", "collections.abc", "datetime")
