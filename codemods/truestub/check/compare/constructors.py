"""Compare how a class is called, whether the stub declares that, inherits it or implies it."""

from __future__ import annotations

import ast
from dataclasses import replace

from truestub.check.compare.attributes import NAMED_TUPLES
from truestub.check.compare.bases import has_unknown_base
from truestub.check.compare.context import Context
from truestub.check.compare.functions import CONSTRUCTORS, compare_function, matched
from truestub.check.compare.parameters import Pairing
from truestub.check.corrections import NewMember
from truestub.check.findings import Site
from truestub.check.runtime.callables import constructor, lacks_constructor
from truestub.check.runtime.objects import RuntimeClass
from truestub.check.signatures import Default, Kind, Parameter, Signature, literal_value
from truestub.check.stubs import declarations
from truestub.check.stubs.declarations import Declared, decorators, qualifier
from truestub.index.scopes import Class, Function


def compare_declared(context: Context, site: Site, declared: Declared, cls: RuntimeClass) -> None:
    if not lacks_constructor(cls):
        name = declared.variants[0].name
        compare_function(context, site.symbol, declared, constructor(cls, name))
    elif "abstractmethod" not in declared.marks and not any(
        b"Never" in each.text or b"NoReturn" in each.text for each in declared.variants
    ):
        context.report(site, "no-constructor", "has a constructor", "a call of the class fails")


def compare_undeclared(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    own = [name for name in CONSTRUCTORS if name in actual.members]
    if not own or actual.is_typed_dict or actual.enum is not None or lacks_constructor(actual):
        return
    routine = context.reader.typed(constructor(actual))
    if not routine.is_readable or has_unknown_base(context, cls):
        return
    is_named_tuple = any(
        b.cls.fullname in NAMED_TUPLES for b in context.hierarchy.header(cls).bases
    )
    if is_named_tuple or "dataclass" in decorators(context.index, cls):
        if fields := _from_fields(context, cls):
            site = replace(site, symbol=f"{site.symbol}.{own[0]}")
            for fault in Pairing(fields, routine.signatures[0], lambda *_: []).faults:
                if fault.code not in ("missing-parameter", "extra-parameter"):  # Members, those.
                    context.report(site, fault.code, fault.stub, fault.runtime, fault.subject)
        return
    order = context.hierarchy.mro(cls)
    if any(declarations.has_unknown_decorator(context.index, each) for each in order):
        return
    found = (context.index.own(each, name) for each in order for name in CONSTRUCTORS)
    inherited = next((each for each in found if each), None)
    if not isinstance(inherited, Function) or inherited.parent.fullname in NAMED_TUPLES:
        return
    overloads = matched(context, declarations.declared_function(context.index, inherited), routine)
    if any(m.faults or not m.partners for m in overloads.matches) or any(overloads.missing()):
        is_native_new = actual.binder == "pybind11" or "__init__" in own
        name = "__init__" if is_native_new else "__new__"
        said = (
            f"inherits the constructor of `{inherited.parent.fullname.removeprefix('builtins.')}`"
        )
        takes = " or ".join(f"`{each}`" for each in routine.signatures)
        site = replace(site, symbol=f"{site.symbol}.{name}")
        change = NewMember(cls, name, actual.as_object)
        context.report(site, "missing-from-stub", said, f"takes {takes}", correction=change)


def _from_fields(context: Context, cls: Class) -> Signature | None:
    """The constructor that checkers derive from the fields, in the plain cases."""
    found: dict[str, Parameter] = {}
    for each in reversed(context.hierarchy.mro(cls)):
        if each is not cls and "dataclass" not in decorators(context.index, each):
            continue
        options = declarations.class_options(context.index, each)
        if options.get("init") is False:
            return None
        kind = Kind.KEYWORD_ONLY if options.get("kw_only") else Kind.POSITIONAL_OR_KEYWORD
        for name, (binding, *_) in each.names.bindings.items():
            marker = qualifier(context.index, binding)
            if isinstance(binding.value, ast.Call):
                return None
            if marker.endswith("KW_ONLY"):
                kind = Kind.KEYWORD_ONLY
            elif binding.annotation is not None and marker != "ClassVar":
                text = ast.unparse(binding.value) if binding.value else None
                default = Default(text, literal_value(text)) if text else None
                found[name] = Parameter(name, kind, default)
    return Signature(tuple(sorted(found.values(), key=lambda each: each.kind)))
