"""Compare the bases of a class."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.check.compare.context import Context
from truestub.check.corrections import BaseChange, NoEnum
from truestub.check.findings import Site
from truestub.check.runtime.objects import RuntimeClass
from truestub.index.paths import import_paths, is_private
from truestub.index.resolve import full_name
from truestub.index.scopes import Class, Module

# These say how a class is built or checked, not what it is.
_SCAFFOLDING = (
    *("object", "abc.ABC", "typing.Generic", "typing.Protocol", "typing_extensions.Protocol"),
    *("pybind11_builtins.pybind11_object", "Boost.Python.instance", "enum.ReprEnum"),
    "typing.Any",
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
        correction = BaseChange(cls, (*invented, *covered), tuple(missing)) if is_plain else None
        context.report(site, code, said, found, ", ".join(names[0] + names[1]), correction)
    return {each for base in missing for each in base.mro}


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
    if symbol is None or full_name(symbol) in _SCAFFOLDING:
        return
    pending = [context.index.stdlib_class("tuple") if symbol.name == "NamedTuple" else symbol]
    for each in pending:
        header = context.hierarchy.header(each)
        if header.is_protocol:
            continue
        running = context.bridge.running(each)
        if running and running.fullname not in _SCAFFOLDING:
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
        if base in known or base.fullname in _SCAFFOLDING or base.is_protocol:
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
