"""Compare variables, properties and the members of enumerations."""

from __future__ import annotations

import ast

from truestub.check.compare.context import Context
from truestub.check.corrections import HeaderChange, NewSetter, SetResult, ToProperty
from truestub.check.findings import Site
from truestub.check.runtime.callables import Dialect
from truestub.check.runtime.objects import ROUTINES, Object, Role, RuntimeClass
from truestub.check.signatures import Default, literal_value
from truestub.check.stubs.declarations import (
    Declared,
    has_unknown_decorator,
    qualifier,
    setter_of,
    site_of,
)
from truestub.check.types.conversions import Acceptance
from truestub.check.types.reading import Reader
from truestub.check.types.relations import Relations
from truestub.check.types.running import (
    ANY_CALLABLE,
    UNKNOWN,
    shown,
)
from truestub.index.scopes import Binding, Class, Function
from truestub.index.syntax import parameters
from truestub.model.types import Literal, Type, members


def compare_property(
    context: Context, site: Site, declared: Declared, owner: RuntimeClass, member: Object
) -> None:
    getter = declared.variants[0]
    if member.role in ROUTINES:
        context.report(site, "wrong-kind", "a property", f"a {member.role}")
    if member.role is not Role.PROPERTY:
        return
    is_settable = member.ask("accessors")["is_settable"]
    if is_settable is False and "setter" in declared.marks:
        context.report(site, "read-only", "can be assigned to", "read-only")
    # A writable slot is often only an accident. A setter is written on purpose.
    elif is_settable and not declared.is_settable and member.type.name != "member_descriptor":
        change = NewSetter(getter, member) if not declared.marks & {"deleter"} else None
        context.report(site, "missing-setter", "read-only", "can be assigned to", "", change)
    elif is_settable:
        _compare_setter(context, site, getter, member)
    stated = context.reader.of_property(member, owner, getter.name)
    returns = getter.node.returns
    if returns and stated != UNKNOWN:
        if not context.relations.agrees(
            context.bridge.read(getter, returns), stated, _is_exact(owner)
        ):
            fix = None if declared.is_settable else HeaderChange(getter, SetResult(stated))
            said = f"returns `{ast.unparse(returns)}`"
            context.report(site, "return-type", said, f"returns `{shown(stated)}`", "", fix)


def _compare_setter(context: Context, site: Site, getter: Function, member: Object) -> None:
    own = setter_of(context.index, getter)
    value, actual = parameters(own.node)[-1] if own else None, context.reader.setter(member)
    if own and value and value.annotation and actual.signatures:
        offered, wanted = (
            context.bridge.read(own, value.annotation),
            actual.signatures[0].parameters,
        )
        if Acceptance(context.reader, context.relations, actual.dialect).refused(
            offered, wanted[0]
        ):
            said = f"its setter takes `{ast.unparse(value.annotation)}`"
            found = f"it takes `{shown(wanted[0].type)}`"
            context.report(site_of(site.symbol, own), "parameter-type", said, found, value.arg)


def compare_variable(
    context: Context, site: Site, name: str, binding: Binding, owner: Object
) -> None:
    """`owner` is the module or the class in which the runtime has it."""
    cls, member = owner.as_class, owner.attribute(name)
    if cls and cls.enum and name in cls.enum:
        _compare_value(context, site, binding, cls.enum[name])
        return
    marker = qualifier(context.index, binding)
    if member and member.as_class and (marker == "TypeAlias" or binding.annotation is None):
        _compare_alias(context, site, binding, member.as_class)
    elif member and binding.value and (marker == "TypeAlias" or binding.annotation is None):
        _compare_type_alias(context, site, binding, binding.value, member)
    if marker == "TypeAlias" or name == "__hash__":
        return
    if member and member.role is Role.VALUE and marker == "Final":
        _compare_value(context, site, binding, member.ask("literal"))
    if binding.annotation is None:
        return
    text = ast.unparse(binding.annotation)
    stated = stated_type(context.reader, name, owner, member)
    own = context.bridge.read(binding.scope, binding.annotation)
    if member and member.role in ROUTINES:
        if not _may_be_callable(context.relations, own):
            found = f"a {member.role if cls else Role.FUNCTION}"
            context.report(site, "wrong-kind", f"a variable of type `{text}`", found)
    elif not context.relations.agrees(own, stated, cls is not None and _is_exact(cls)):
        context.report(site, "attribute-type", f"it is `{text}`", f"it is `{shown(stated)}`")
    elif member and stated == UNKNOWN and _is_telling(member, cls, marker):
        value = member.ask("literal")
        if not context.relations.admits(own, member.type, value):
            found = f"`{value}`" if value and len(value) < 30 else f"a `{member.type.qualname}`"
            context.report(site, "attribute-type", f"it is `{text}`", f"it is {found}")
    if cls and marker not in ("Final", "ClassVar") and _is_read_only(cls, name, member):
        if not _is_frozen(context, binding, own):
            change = None if cls.is_record else ToProperty(binding.scope, name, binding.node)
            said = "a variable, which can be assigned to"
            context.report(site, "read-only", said, "read-only", correction=change)


def _compare_alias(context: Context, site: Site, binding: Binding, actual: RuntimeClass) -> None:
    named = context.index.resolve(binding.scope, binding.value) if binding.value else None
    own = context.bridge.running(named) if isinstance(named, Class) else None
    if own and not own.is_protocol and not own.is_subclass(actual) and not actual.is_subclass(own):
        context.report(site, "wrong-value", f"it is `{own.qualname}`", f"it is `{actual.qualname}`")


def _compare_type_alias(
    context: Context, site: Site, binding: Binding, value: ast.expr, member: Object
) -> None:
    """A stub may refine an alias, but two lists of literal values must be the same."""
    if site.symbol.rpartition(".")[2].startswith("_") or member.role is not Role.VALUE:
        return
    own, relations = context.bridge.read(binding.scope, value), context.relations
    stated = context.reader.read(member.ask("as_type"), Dialect.PYTHON, binding.scope.module.name)
    values = [
        [each for each in members(side) if isinstance(each, Literal)] for side in (own, stated)
    ]
    is_same = not all(values) or all(
        relations.fits(each, other)
        for side, other in zip(values, (stated, own), strict=True)
        for each in side
    )
    if not is_same or not relations.agrees(own, stated):
        said = f"it is `{ast.unparse(value)}`"
        context.report(site, "wrong-value", said, f"it is `{shown(stated)}`")


def _is_read_only(cls: RuntimeClass, name: str, member: Object | None) -> bool:
    if member and member.role is Role.PROPERTY and member.ask("accessors")["is_settable"] is False:
        return True
    return any(each.is_frozen and name in each.declared for each in cls.mro)


def _is_exact(cls: RuntimeClass) -> bool:
    return cls.binder in ("pybind11", "nanobind")


def stated_type(reader: Reader, name: str, owner: Object, member: Object | None) -> Type:
    cls = owner.as_class
    if cls and member and member.role in (Role.PROPERTY, Role.STATIC_PROPERTY):
        if (stated := reader.of_property(member, cls, name)) != UNKNOWN:
            return stated
    if cls is None:
        home = owner.members.get("__name__")
        module = literal_value(home.ask("literal")) if home else ""
        return reader.read(owner.ask("declared").get(name), Dialect.PYTHON, str(module))
    for each in cls.mro:
        if name in each.declared:
            return reader.read(each.declared[name], Dialect.PYTHON, each.module)
    return UNKNOWN


def _is_telling(member: Object, cls: RuntimeClass | None, marker: str) -> bool:
    """Whether this is the value that users get, and no placeholder, proxy or field description."""
    if member.role is not Role.VALUE or member.type.has("__getattr__"):
        return False
    if member.type.fullname in ("NoneType", "ellipsis", "object", "NotImplementedType"):
        return False
    is_shared = cls is None or marker in ("ClassVar", "Final") or not cls.has_dict
    return is_shared or member.ask("literal") is not None


def _may_be_callable(relations: Relations, type_: Type) -> bool:
    is_descriptor = any(relations.has(each, "__get__") for each in members(type_))
    return is_descriptor or relations.overlaps(type_, ANY_CALLABLE)


def _is_frozen(context: Context, binding: Binding, own: Type) -> bool:
    """Whether checkers already refuse an assignment, or leave that to a descriptor."""
    cls = binding.scope
    if not isinstance(cls, Class) or context.relations.has(own, "__get__"):
        return True
    is_record = context.hierarchy.derives_from(cls, *NAMED_TUPLES)
    return is_record or has_unknown_decorator(context.index, cls)  # As `dataclass` is.


NAMED_TUPLES = ("typing.NamedTuple", "typing_extensions.NamedTuple")


def _compare_value(context: Context, site: Site, binding: Binding, actual: str | None) -> None:
    if binding.value is not None and actual is not None:
        text = ast.unparse(binding.value)
        if Default(text, literal_value(text)).contradicts(Default.parse(actual)):
            context.report(site, "wrong-value", f"it is `{text}`", f"it is `{actual[:80]}`")
