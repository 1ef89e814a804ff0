"""Fill in the types that Python fixes for special methods, which a C slot does not state."""

from __future__ import annotations

from dataclasses import replace

from truestub.check.runtime.callables import Routine
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import Kind, Parameter, Signature
from truestub.check.types.running import UNKNOWN, instance, is_a, unknown
from truestub.model.special_methods import ENFORCED, EXITS, NAMING, PROCEDURES
from truestub.model.types import NONE, Type


def with_conventions(actual: Routine, cls: RuntimeClass, name: str) -> Routine:
    def builtin(of: str) -> Type:
        return instance(cls.runtime.builtin(of))

    def taking(*types: Type) -> tuple[Parameter, ...]:
        names = ("value",) if len(types) == 1 else ("exc_type", "exc_value", "traceback")
        pairs = zip(names, types, strict=True)
        return tuple(Parameter(each, Kind.POSITIONAL_ONLY, type=type_) for each, type_ in pairs)

    if name == "__buffer__":
        flags = Parameter("flags", Kind.POSITIONAL_ONLY, type=builtin("int"))
        return Routine((Signature((flags,), result=builtin("memoryview")),))
    signatures, result = actual.signatures, _result(cls, name)
    if name in ("__eq__", "__ne__"):  # They answer NotImplemented to what they do not know.
        results = {each.result for each in signatures} - {UNKNOWN, builtin("object")}
        if results <= {builtin("bool")}:
            return Routine((Signature(taking(builtin("object")), result=builtin("bool")),))
    if name in EXITS and not actual.is_readable:
        signatures = (Signature(taking(*[builtin("object")] * 3)),)
    if name in ("__enter__", "__iter__", "__next__", *ENFORCED) and not actual.is_readable:
        signatures = () if name == "__format__" else (Signature(),)
    filled = []
    for each in signatures:
        if name in NAMING and each.parameters and each.parameters[0].type == UNKNOWN:
            first = replace(each.parameters[0], type=builtin("str"))
            each = replace(each, parameters=(first, *each.parameters[1:]))
        is_open = each.result is UNKNOWN or is_a(each.result, "object")
        filled.append(replace(each, result=result) if is_open else each)
    return replace(actual, signatures=tuple(filled))


def _result(cls: RuntimeClass, name: str) -> Type:
    if name in PROCEDURES or name == "__release_buffer__":
        return NONE
    if name in ENFORCED or name == "__contains__":
        return instance(cls.runtime.builtin(ENFORCED.get(name, "bool")))
    if name == "__iter__":
        iterator = cls.runtime.lookup("collections.abc", "Iterator")
        assert iterator and iterator.as_class
        return unknown("Self") if cls.has("__next__") else instance(iterator.as_class)
    return UNKNOWN
