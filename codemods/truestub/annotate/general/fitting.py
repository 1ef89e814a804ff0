"""Whether a sample may be of a type. Only its class is compared, and doubt counts as yes."""

from __future__ import annotations

from truestub.annotate.infer.expressions import Expressions
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class
from truestub.index.syntax import dotted
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    SCALARS,
    ClassOf,
    FixedTuple,
    Instance,
    Named,
    Signature,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    is_instance_of,
)


def admits(hierarchy: Hierarchy, declared: Type, sample: Type) -> bool:
    options = alternatives(declared)
    return all(
        any(_admits(hierarchy, option, each) for option in options) for each in alternatives(sample)
    )


def _admits(hierarchy: Hierarchy, declared: Type, sample: Type) -> bool:
    if declared is ANY or isinstance(declared, TypeVariable | Unknown) or declared == sample:
        return True
    if is_instance_of(declared, "object") or sample is NEVER:
        return True
    if isinstance(declared, Named):
        return admits(hierarchy, declared.target, sample)
    if NONE in (declared, sample):
        return False
    if sample is ANY:  # An object whose class has no name here.
        return isinstance(declared, Signature) or hierarchy.is_protocol(declared)
    cls, wanted = hierarchy.class_of(sample), hierarchy.class_of(declared)
    match declared, sample:
        case FixedTuple(items), FixedTuple(given):
            pairs = zip(items, given, strict=False)
            return len(items) == len(given) and all(admits(hierarchy, *each) for each in pairs)
        case ClassOf(instance), ClassOf(made):
            return admits(hierarchy, instance, made)
        case Signature(), _:
            return cls is None or hierarchy.member(cls, "__call__") is not None
    if cls is None or wanted is None:
        is_called = wanted is not None and hierarchy.header(wanted).is_protocol
        is_called = is_called and wanted is not None and "__call__" in wanted.names.bindings
        return is_called or (isinstance(sample, ClassOf) and is_instance_of(declared, "type"))
    if hierarchy.fits(Instance(cls.ref), Instance(wanted.ref)):
        return _admits_items(hierarchy, declared, sample)
    if is_instance_of(sample, "dict") and is_typed_dict(hierarchy, wanted):
        return True
    is_unsure = any(hierarchy.header(each).has_unknown_base for each in hierarchy.mro(cls))
    return is_unsure or ("__call__" in wanted.names.bindings and hierarchy.is_protocol(declared))


def _admits_items(hierarchy: Hierarchy, declared: Type, sample: Type) -> bool:
    nominal = hierarchy.nominal(sample)
    if not isinstance(declared, Instance) or nominal is None or is_instance_of(sample, *SCALARS):
        return True
    view = hierarchy.as_base(nominal, hierarchy.index.cls(declared.cls))
    pairs = zip(declared.args, view.args if view else (), strict=False)
    return all(given is ANY or admits(hierarchy, wanted, given) for wanted, given in pairs)


def is_typed_dict(hierarchy: Hierarchy, cls: Class) -> bool:
    bases = (node for each in hierarchy.mro(cls) for node in each.node.bases)
    return any((dotted(each) or "").endswith("TypedDict") for each in bases)


def has_member(expressions: Expressions, cls: Class, name: str) -> bool:
    if expressions.hierarchy.member(cls, name):
        return True
    if name == "__contains__":
        return has_member(expressions, cls, "__iter__")
    return not cls.module.is_stub and expressions.slots.attribute(cls, name) is not None
