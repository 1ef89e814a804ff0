"""What a parameter accepts. Native signatures understate that, because bindings convert."""

from __future__ import annotations

from truestub.check.runtime.callables import Dialect, constructor
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import NoLiteral, Parameter
from truestub.check.types.reading import Reader
from truestub.check.types.relations import fits, is_within
from truestub.check.types.shapes import Call, Constant, Nominal, Shape, is_a, options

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
    def __init__(self, reader: Reader, dialect: Dialect) -> None:
        self._reader = reader
        self._dialect = dialect

    def refused(self, offered: Shape, parameter: Parameter) -> list[Shape]:
        """The parts of a stub's type that the parameter certainly does not take."""
        default = parameter.default
        parts = [
            each
            for each in options(offered)
            if not (default and default.value is None and is_a(each, "NoneType"))
        ]
        if self._dialect is Dialect.PYTHON:
            return [each for each in parts if not fits(each, parameter.shape)]
        is_reference = default is not None and not (
            default.value is NoLiteral.UNSTATED and default.member is None
        )
        refused = [
            each for each in parts if not self._takes(each, parameter.shape, not is_reference)
        ]
        # A class that the binding did not make has a caster of its own, which may take more.
        if len(refused) < len(parts) and any(map(_has_own_caster, options(parameter.shape))):
            return []
        return refused

    def _takes(self, offered: Shape, wanted: Shape, may_be_pointer: bool = True) -> bool:
        return all(
            any(self._converts(each, option, may_be_pointer) for option in options(wanted))
            for each in options(offered)
        )

    def _converts(self, offered: Shape, wanted: Shape, may_be_pointer: bool) -> bool:
        given = Nominal(offered.cls) if isinstance(offered, Constant) else offered
        if not isinstance(given, Nominal):
            return is_within(offered, wanted, self._takes)
        if given.is_a("NoneType") and self._may_take_none(wanted, may_be_pointer):
            return True
        if not isinstance(wanted, Nominal):
            return fits(offered, wanted) or is_within(offered, wanted, self._takes)
        name, cls = wanted.cls.fullname, given.cls
        if wanted.is_a(*_SEQUENCES) and cls.derives_from("str", "bytes", "dict"):
            return False
        if is_within(given, wanted, self._takes):
            return True
        if name in _BY_METHOD:
            is_truncated = name == "int" and cls.derives_from("float")
            is_number = any(map(cls.has, _BY_METHOD[name])) and not given.is_a("NoneType")
            return is_number and not is_truncated
        if wanted.is_a(*_SEQUENCES, *_SETS, *_MAPPINGS):
            return self._is_collection_of(given, wanted)
        if name in ("str", "bytes") and self._dialect is Dialect.NANOBIND:
            return False
        if name in _BY_CLASS:
            is_path = "ath" in name and cls.has("__fspath__")
            return is_path or cls.derives_from(*_BY_CLASS[name])
        return name == "numpy.ndarray" or self._is_implicit(given, wanted.cls)

    def _may_take_none(self, wanted: Shape, may_be_pointer: bool) -> bool:
        """pybind11 and Cython pass None as a null pointer, and show no sign of that."""
        if self._dialect is Dialect.NANOBIND:
            return False
        if not isinstance(wanted, Nominal):
            return isinstance(wanted, Call)
        if self._dialect is Dialect.CYTHON:
            return not wanted.is_a("int", "float", "complex")
        return wanted.is_a("bool", "str") or (may_be_pointer and wanted.cls.binder is not None)

    def _is_collection_of(self, given: Nominal, wanted: Nominal) -> bool:
        if wanted.is_a(*_MAPPINGS):
            is_same_sort = given.cls.has("keys", "__getitem__")
        elif wanted.is_a(*_SETS):
            is_same_sort = given.cls.has("isdisjoint")
        else:
            is_same_sort = any(map(given.cls.has, ("__getitem__", "isdisjoint", "__next__")))
        if given.cls.module not in ("builtins", "collections", "collections.abc"):
            return is_same_sort
        is_fixed = given.is_fixed and wanted.is_a("tuple")
        items = given.args if given.is_fixed and not is_fixed else ()
        if items and wanted.args:
            return all(self._takes(item, wanted.args[0]) for item in items)
        view = Nominal(wanted.cls, given.args, is_fixed)
        return is_same_sort and is_within(view, wanted, self._takes)

    def _is_implicit(self, given: Nominal, wanted: RuntimeClass) -> bool:
        """A binding can convert implicitly only through a constructor that takes the one value."""
        if wanted.binder not in ("pybind11", "nanobind") or given.is_a("NoneType"):
            return False
        made = self._reader.typed(constructor(wanted))
        return any(
            each.positional
            and sum(parameter.is_required for parameter in each.parameters) <= 1
            and any(_is_close(given, option) for option in options(each.positional[0].shape))
            for each in made.signatures
            if wanted.enum is None
        )


def _is_close(given: Nominal, wanted: Shape) -> bool:
    both_sequences = given.is_a(*_SEQUENCES) and is_a(wanted, *_SEQUENCES)
    return both_sequences or fits(given, wanted)


def _has_own_caster(shape: Shape) -> bool:
    if not isinstance(shape, Nominal) or shape.cls.binder:
        return False
    return shape.cls.module not in ("builtins", "collections.abc", "datetime")
