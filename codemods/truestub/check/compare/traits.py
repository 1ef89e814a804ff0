"""Compare what a class allows as a whole: assignment, order, hashing, patterns and keys."""

from __future__ import annotations

import ast
import re
from dataclasses import replace

from truestub.check.compare.attributes import NAMED_TUPLES
from truestub.check.compare.bases import has_unknown_base
from truestub.check.compare.context import Context
from truestub.check.compare.presence import ORDERINGS, has_member
from truestub.check.corrections import NewMember
from truestub.check.findings import Site
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import NoLiteral, literal_value
from truestub.check.stubs.declarations import (
    class_options,
    decorators,
    has_unknown_decorator,
    qualifier,
    site_of,
)
from truestub.index.scopes import Binding, Class
from truestub.model.types import NONE

_HEAD = re.compile(r"[^\W\d][\w.]*(?=\[)")
_KEY_MARK = re.compile(r"\b(Not)?Required\[")


def compare_traits(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    if actual.is_typed_dict:
        _compare_keys(context, site, cls, actual)
        return
    if "dataclass" in decorators(context.index, cls):
        _compare_options(context, site, cls, actual)
    _compare_slots(context, site, cls, actual)
    _compare_match_args(context, site, cls, actual)
    _compare_hash(context, site, cls, actual)
    if actual.enum:
        _compare_enum_values(context, site, cls, actual)


def _own(site: Site, cls: Class, name: str) -> tuple[Site, Binding | None]:
    """The place of a member, or that of its class if the stub lacks it."""
    symbol, bindings = f"{site.symbol}.{name}", cls.names.bindings.get(name)
    if not bindings:
        return replace(site, symbol=symbol), None
    return site_of(symbol, cls, bindings[0].node), bindings[0]


def _compare_options(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    options = class_options(context.index, cls)
    is_frozen, is_ordered = options.get("frozen") is True, options.get("order") is True
    if "__dataclass_params__" in actual.members and is_frozen != actual.is_frozen:
        said, found = ("frozen", "not frozen")[:: 1 if is_frozen else -1]
        context.report(site, "dataclass-option", said, found, "frozen")
    order = context.hierarchy.mro(cls)
    if is_ordered and not has_member(actual, "__lt__"):
        context.report(site, "dataclass-option", "has `order=True`", "cannot be ordered", "order")
    elif actual.is_ordered and not any(
        class_options(context.index, each).get("order") or ORDERINGS & each.names.bindings.keys()
        for each in order
    ):
        context.report(site, "dataclass-option", "cannot be ordered", "has `order=True`", "order")


def _written_names(binding: Binding) -> tuple[str, ...] | None:
    """From a constant, or from an annotation such as `tuple[Literal["x"], Literal["y"]]`."""
    value = literal_value(ast.unparse(binding.value)) if binding.value else None
    if isinstance(value, str | tuple | list | set | dict):
        return (value,) if isinstance(value, str) else tuple(map(str, value))
    nodes = ast.walk(binding.annotation) if binding.annotation else ()
    constants = sorted(
        (each.lineno, each.col_offset, each.value if isinstance(each.value, str) else "")
        for each in nodes
        if isinstance(each, ast.Constant)
    )
    names = tuple(name for *_, name in constants)
    return names if names and all(map(str.isidentifier, names)) else None


def _compare_slots(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    here, binding = _own(site, cls, "__slots__")
    own = _written_names(binding) if binding else None
    if own is None:
        return
    if "__slots__" not in actual.members:
        if actual.has_dict and "__dict__" not in own and not any(b.has_dict for b in actual.bases):
            context.report(here, "not-at-runtime", "declares it", "has no slots")
    elif (found := actual.listed("__slots__")) is not None:
        if set(own) - {"__weakref__"} != set(found) - {"__weakref__"}:
            context.report(here, "wrong-value", f"it is `{own}`", f"it is `{tuple(sorted(found))}`")


def _is_transformed(context: Context, cls: Class) -> bool:
    """Whether checkers may make up special members for it, as they do for a dataclass."""
    index, order = context.index, context.hierarchy.mro(cls)
    has_metaclass = any(each.node.keywords for each in order if each.module.name != "typing")
    return (
        has_metaclass
        or has_unknown_base(context, cls)
        or context.hierarchy.derives_from(cls, *NAMED_TUPLES)
        or any(has_unknown_decorator(index, each) for each in order)
        or any("dataclass_transform" in decorators(index, each) for each in order)
    )


def _compare_match_args(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    name = "__match_args__"
    (here, binding), found = _own(site, cls, name), actual.listed(name)
    if binding is None:
        is_inherited = context.hierarchy.member(cls, name) is not None
        if found and name in actual.members and not is_inherited and not actual.is_record:
            if not _is_transformed(context, cls):
                change = NewMember(cls, name, actual.as_object)
                context.report(here, "missing-from-stub", "lacks it", f"`{found}`", "", change)
    elif not actual.has(name):
        if context.index.target.version >= (3, 10) and _written_names(binding):
            context.report(here, "not-at-runtime", "declares it", "has no such member")
    elif None not in (own := _written_names(binding), found) and own != found:
        context.report(here, "wrong-value", f"it is `{own}`", f"it is `{found}`")


def _compare_hash(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    member, (here, binding) = actual.member("__hash__"), _own(site, cls, "__hash__")
    is_hashable = member is None or member.type.fullname != "NoneType"
    if binding is not None:
        if is_hashable and _declares_no_hash(context, binding):
            context.report(here, "hashability", "it is `None`", "instances can be hashed")
    elif not is_hashable and "__hash__" in actual.members and not _is_transformed(context, cls):
        # A stub with `__eq__` alone says what such a class does, and pyright reads it so.
        for each in context.hierarchy.mro(cls)[:-1]:
            hashes = each.names.bindings.get("__hash__")
            if _declares_no_hash(context, hashes[0]) if hashes else "__eq__" in each.names.bindings:
                return
            if hashes:
                break
        change = NewMember(cls, "__hash__", actual.as_object)
        context.report(here, "hashability", "instances can be hashed", "it is `None`", "", change)


def _declares_no_hash(context: Context, binding: Binding) -> bool:
    node = binding.annotation or binding.value
    return node is not None and context.bridge.read(binding.scope, node) is NONE


def _compare_enum_values(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    for name in ("_value_", "value"):
        here, binding = _own(site, cls, name)
        if binding is None or isinstance(defined := binding.defines, Class):
            continue
        node = defined.node.returns if defined else binding.annotation
        own = context.bridge.read(defined or cls, node)
        for member, text in (actual.enum or {}).items():
            is_own = name == "_value_" or name not in actual.members or actual.binder
            if not (node and text and is_own) or literal_value(text) is NoLiteral.UNSTATED:
                continue
            if not context.relations.admits_constant(own, text):
                found = f"the value of `{member}` is `{text[:80]}`"
                context.report(here, "attribute-type", f"it is `{ast.unparse(node)}`", found)
                break


def _compare_keys(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    if actual.required_keys is None:  # Before Python 3.9.
        return
    is_total, declared = class_options(context.index, cls).get("total", True), actual.declared
    for name, (binding, *_) in cls.names.bindings.items():
        if binding.annotation is None or name not in declared:
            continue
        marker = qualifier(context.index, binding) + "["
        is_required = _is_required(marker + ast.unparse(binding.annotation), bool(is_total))
        # Python does not see the mark in an annotation that is left as a string.
        text = _HEAD.sub(lambda found: _meaning(actual, found[0]), declared[name])
        if is_required != _is_required(text, name in actual.required_keys):
            said, found = ("the key is required", "it may be left out")[:: 1 if is_required else -1]
            context.report(_own(site, cls, name)[0], "required-key", said, found)


def _meaning(cls: RuntimeClass, name: str) -> str:
    found = cls.runtime.lookup(cls.module, name)
    return str(found.ask("as_type")) if found else name


def _is_required(annotation: str, otherwise: bool) -> bool:
    mark = _KEY_MARK.search(annotation)
    return not mark[1] if mark else otherwise
