"""Compare the bases of a class."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from truestub.check.compare.context import Context
from truestub.check.corrections import BaseChange, NewMember, NoEnum
from truestub.check.findings import Site
from truestub.check.runtime.callables import Dialect, lacks_constructor
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.types.running import shown
from truestub.index.paths import import_paths, is_private
from truestub.index.resolve import full_name
from truestub.index.scopes import Class, Module

# These say how a class is built or checked, not what it is.
SCAFFOLDING = (
    *("object", "abc.ABC", "typing.Generic", "typing.Protocol", "typing_extensions.Protocol"),
    *("pybind11_builtins.pybind11_object", "Boost.Python.instance", "enum.ReprEnum"),
    "typing.Any",
)
_OF_EVERY_CLASS = (
    *("__repr__", "__str__", "__getattribute__", "__eq__", "__ne__", "__hash__", "__doc__"),
    *("__module__", "__slots__", "__dict__", "__class_getitem__"),
)
_FILES = ("typing.IO", "typing.TextIO", "typing.BinaryIO")


def compare_bases(
    context: Context, site: Site, cls: Class, actual: RuntimeClass
) -> set[RuntimeClass]:
    """Gives the runtime's bases that the stub lacks, so that their members need no finding."""
    if actual.is_typed_dict:
        return set()
    invented = {
        node: base
        for node in cls.node.bases
        for base in _named_by(context, cls, node)
        if not _holds(actual, base)
    }
    _compare_arguments(context, site, cls, actual)
    missing = [] if has_unknown_base(context, cls) else list(_missing(context, cls, actual))
    for node, base in list(invented.items()):
        if base.derives_from("enum.Enum") and not actual.derives_from("enum.Enum"):
            del invented[node]
            change = NoEnum(cls, node) if actual.enum is not None else None
            found = "a pybind11 enumeration, which is no" if change else "not an"
            said = f"derives from `{ast.unparse(node)}`"
            context.report(site, "false-enum", said, f"{found} `enum.Enum`", correction=change)
    if invented or missing:
        code = (
            "wrong-base"
            if invented and missing
            else "invented-base"
            if invented
            else "missing-base"
        )
        names = [ast.unparse(node) for node in invented], [base.qualname for base in missing]
        said = f"derives from {_listed(names[0] or [ast.unparse(n) for n in cls.node.bases])}"
        also = "also " * bool(cls.node.bases and not invented)
        found = f"{also}derives from {_listed(names[1])}" if missing else "does not"
        # `Enum` beside a new `IntEnum`, say, would be redundant, and in the wrong order.
        covered = [
            node
            for node in cls.node.bases
            if isinstance(node, ast.Name | ast.Attribute) and node not in invented
            for base in _named_by(context, cls, node)
            if any(base in each.mro for each in missing)
        ]
        # Dropping a base that only checkers know would drop its members too.
        named = (_class_of(context, cls, node) for node in (*invented, *covered))
        is_plain = all(each and context.bridge.running(each) for each in named)
        is_plain &= not any(_stands_in(actual, base) for base in invented.values())
        gained = {each for base in missing for each in base.mro}
        needed = _still_needed(context, cls, actual, invented)
        kept = tuple(each for each in needed if actual.owner(each.name) not in gained)
        removed = (*invented, *covered)
        correction = BaseChange(cls, removed, tuple(missing), kept) if is_plain else None
        context.report(site, code, said, found, ", ".join(names[0] + names[1]), correction)
    return {each for base in missing for each in base.mro}


def _stands_in(actual: RuntimeClass, base: RuntimeClass) -> bool:
    """Whether code that passes it for the base may work. A binding would refuse it."""
    names = [name for each in base.mro for name in each.members if not name.startswith("_")]
    return not base.binder and bool(names) and (actual.has("__getattr__") or actual.has(*names))


def _compare_arguments(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    for node in (each for each in cls.node.bases if isinstance(each, ast.Subscript)):
        own = context.bridge.read(cls.parent, node)
        for text in actual.as_object.ask("written_bases"):
            stated = context.reader.read(text, Dialect.PYTHON, actual.module)
            base = context.relations.class_of(own)
            if base and base is context.relations.class_of(stated):
                if not context.relations.agrees(own, stated):
                    said, found = (
                        f"derives from `{e}`" for e in (ast.unparse(node), shown(stated))
                    )
                    context.report(site, "base-arguments", said, found, base.qualname)


def _still_needed(
    context: Context, cls: Class, actual: RuntimeClass, dropped: Container[ast.expr]
) -> Iterator[NewMember]:
    """The private and special members that work, and that only the dropped bases declare."""

    def declared(is_dropped: bool) -> dict[str, None]:
        nodes = (node for node in cls.node.bases if (node in dropped) == is_dropped)
        bases = filter(None, (_class_of(context, cls, node) for node in nodes))
        order = (each for base in bases for each in context.hierarchy.mro(base)[:-1])
        return dict.fromkeys(name for each in order for name in each.names.bindings)

    others = {*cls.names.bindings, *declared(False)}
    lost = [name for name in declared(True) if name.startswith("_") and name not in others]
    owners = {name: actual.owner(name) for name in ("__new__", "__init__")}
    makers = [name for name, owner in owners.items() if owner not in (None, actual.mro[-1])]
    if makers and owners.keys() & lost and others.isdisjoint(owners):
        if not lacks_constructor(actual):
            yield NewMember(cls, makers[-1], actual.as_object)
    for name in (each for each in lost if each not in (*owners, *_OF_EVERY_CLASS)):
        is_buffer = name == "__buffer__" and actual.is_buffer
        if is_buffer or actual.owner(name) not in (None, actual.mro[-1]):
            yield NewMember(cls, name, actual.as_object)


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names) or "no class"


def has_unknown_base(context: Context, cls: Class) -> bool:
    def is_typed_dict(each: Class) -> bool:
        names = (context.index.written_name(each.parent, node) for node in each.node.bases)
        return "typing.TypedDict" in names

    order, header = context.hierarchy.mro(cls), context.hierarchy.header
    return any(header(each).has_unknown_base and not is_typed_dict(each) for each in order)


def _class_of(context: Context, cls: Class, node: ast.expr) -> Class | None:
    head = node.value if isinstance(node, ast.Subscript) else node
    symbol = context.index.resolve(cls.parent, head)
    return symbol if isinstance(symbol, Class) else None


def _named_by(context: Context, cls: Class, node: ast.expr) -> Iterator[RuntimeClass]:
    """The real classes that a base stands for. One that only checkers know stands for its own."""
    symbol = _class_of(context, cls, node)
    if symbol is None or full_name(symbol) in SCAFFOLDING:
        return
    pending = [context.index.stdlib_class("tuple") if symbol.name == "NamedTuple" else symbol]
    for each in pending:
        header = context.hierarchy.header(each)
        if header.is_protocol:
            continue
        running = context.bridge.running(each)
        if running and running.fullname not in SCAFFOLDING:
            yield running
        elif running is None:
            bases = (context.index.cls(base.cls) for base in header.bases)
            pending += (base for base in bases if base not in pending)


def _holds(actual: RuntimeClass, base: RuntimeClass) -> bool:
    if base is actual:  # The stub's own nested class, which is reported as inherited.
        return True
    if actual.is_subclass(base) or base.fullname in _FILES:
        return True
    # Native classes implement a collection's methods without registering. Stubs name it anyway.
    return base.module == "collections.abc" and actual.has(*base.abstract)


def _missing(context: Context, cls: Class, actual: RuntimeClass) -> Iterator[RuntimeClass]:
    """The nearest of the runtime's bases that a stub could name, and this one does not."""
    ancestors = (context.bridge.running(each) for each in context.hierarchy.mro(cls))
    known = {each for each in ancestors if each}
    pending = list(actual.bases)
    for base in pending:
        if base in known or base.fullname in SCAFFOLDING or base.is_protocol:
            continue
        declared = context.bridge.declared(base, cls.module)
        if declared is None or declared is cls or _is_internal(context, declared, cls.module):
            pending += (each for each in base.bases if each not in pending)
        elif not context.hierarchy.header(declared).is_protocol:
            yield base


def _is_internal(context: Context, base: Class, stub: Module) -> bool:
    """Whether it has a private name elsewhere, or neither a stub nor a public home."""
    if base.module is stub or base.name.startswith("_"):
        return base.module is not stub
    return not base.module.is_stub and all(map(is_private, import_paths(context.index, base, stub)))
