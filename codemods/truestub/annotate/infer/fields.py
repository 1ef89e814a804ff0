"""Class attributes that a framework replaces, so that an instance has a value in their place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Missing, Symbol
from truestub.index.scopes import Class, Function
from truestub.index.syntax import callee_of
from truestub.model.types import SelfType, Type, alternatives

_ANY_PACKAGE = ""


def rewriters(hierarchy: Hierarchy, classes: Iterable[Class]) -> frozenset[str]:
    """The packages whose metaclass, decorator or hook gets to change one of these classes."""
    return frozenset(package for each in classes for package in _rewriters(hierarchy, each))


def is_field(hierarchy: Hierarchy, type_: Type, packages: frozenset[str]) -> bool:
    """A framework replaces only objects of its own. A descriptor speaks for itself."""
    for cls in filter(None, map(hierarchy.class_of, alternatives(type_)) if packages else ()):
        owners = {_package(each) for each in hierarchy.mro(cls)} - {None}
        is_known = not owners.isdisjoint(packages) or (bool(owners) and _ANY_PACKAGE in packages)
        if is_known and not is_descriptor(hierarchy, cls):
            return not hierarchy.enum_members(cls)
    return False


def is_descriptor(hierarchy: Hierarchy, cls: Class) -> bool:
    """A `__get__` that is only for checkers, and last of all gives the object itself, is none."""
    owner, _ = hierarchy.member(cls, "__get__") or (None, None)
    if owner is None:
        return False
    made = (each.defines for each in owner.names.bindings["__get__"] if each.checker_only)
    results = [hierarchy.annotations.returns(each) for each in made if isinstance(each, Function)]
    return not any(isinstance(each, SelfType) for each in results[-2:])


def _rewriters(hierarchy: Hierarchy, cls: Class) -> Iterator[str]:
    if cls.module.origin is Origin.STDLIB:
        return
    if hierarchy.header(cls).has_unknown_base:
        yield _ANY_PACKAGE
    nodes = (
        *cls.node.decorator_list,
        *(k.value for k in cls.node.keywords if k.arg == "metaclass"),
    )
    hooks = [hierarchy.index.resolve(cls.parent, callee_of(each)) for each in nodes]
    hooks += [cls] * ("__init_subclass__" in cls.names.bindings)
    for hook in hooks:
        lineage = hierarchy.mro(hook) if isinstance(hook, Class) else [hook]
        yield from (package for each in lineage if (package := _package(each)) is not None)


def _package(symbol: Symbol | None) -> str | None:
    if symbol is None or isinstance(symbol, Missing):
        return _ANY_PACKAGE
    origin = symbol.module.origin
    if origin is Origin.STDLIB:
        return None
    # A project may be several top-level modules.
    return origin.name if origin is Origin.PROJECT else symbol.module.name.partition(".")[0]
