"""Walk a stub and its module side by side, and hand each pair to the comparison for its kind."""

from __future__ import annotations

from dataclasses import replace

from truestub.check.compare import constructors, marks, presence
from truestub.check.compare.attributes import compare_property, compare_variable
from truestub.check.compare.bases import compare_bases, has_unknown_base
from truestub.check.compare.context import Context
from truestub.check.compare.functions import CONSTRUCTORS, compare_function
from truestub.check.compare.traits import compare_traits
from truestub.check.corrections import Export, MarkOptional, NewMember
from truestub.check.findings import Site
from truestub.check.runtime.callables import Routine, constructor, member_routine, routine
from truestub.check.runtime.objects import ROUTINES, Object, Role, RuntimeClass
from truestub.check.stubs.declarations import Declared, declared_function, exported, site_of
from truestub.index.layout import Origin
from truestub.index.resolve import Variable
from truestub.index.scopes import Binding, Class, Function, Kind, Module


def compare_module(context: Context, stub: Module, module: Object) -> None:
    context.reader.module = module
    names = exported(context.index, stub)
    for name, line in names.items():
        symbol = f"{stub.name}.{name}"
        binding = _definition(context, stub, name)
        own = stub.names.bindings.get(name)
        here = Site(symbol, stub.path, line, range(line, line + 1))
        here = site_of(symbol, stub, own[0].node) if own else here
        if binding and presence.is_for_checkers(context, name, binding):
            if binding.defines and binding.scope is stub and name in module.members:
                marks.compare_checker_only(context, here, binding.defines, module.members[name])
            continue
        is_submodule = isinstance(context.index.own(stub, name), Module)
        if module.attribute(name) is None and name not in module.ask("declared"):
            is_helper = binding is not None and presence.is_private_helper(context, name, binding)
            # As by `from typing import *`, for the stub's own use.
            is_helper |= not own and not (binding and _is_kin(binding.scope.module, stub))
            if not (
                is_submodule or is_helper or _is_reported_at_home(context, stub, binding, name)
            ):
                change = (
                    MarkOptional(stub, name, here.line) if own and not own[0].imported else None
                )
                said, found = "declares it", "has no such name"
                context.report(here, "not-at-runtime", said, found, correction=change)
        elif binding and _is_compared_here(context, stub, binding):
            _compare(context, symbol, name, binding, module)
    if "__getattr__" not in stub.names.bindings:  # The mark of a stub that is known to lack names.
        for name in presence.expected_in_module(context, stub.name, module):
            if name not in names and not _may_be_listed(stub, name):
                _report_missing(context, site_of(f"{stub.name}.{name}", stub), stub, name, module)
    _compare_exports(context, stub, module, set(names))


def _may_be_listed(stub: Module, name: str) -> bool:
    """An `__all__` that is put together from others may export any import."""
    return stub.exports is None and {"__all__", name} <= stub.names.bindings.keys()


def _definition(context: Context, stub: Module, name: str) -> Binding | None:
    """What declares the name, in this stub or in the one from which it is imported."""
    own = stub.names.bindings.get(name)
    if own and own[0].kind is not Kind.IMPORT:
        return own[0]
    symbol = context.index.own(stub, name)
    if isinstance(symbol, Class | Function):
        return symbol.parent.names.bindings[symbol.name][0]
    return symbol.bindings[0] if isinstance(symbol, Variable) else None


def _is_compared_here(context: Context, stub: Module, binding: Binding) -> bool:
    """A name from another stub of the package is compared here, unless that stub has its turn."""
    home = binding.scope.module
    return home is stub or (
        home.is_stub and _is_kin(home, stub) and home.path not in context.checked
    )


def _is_kin(home: Module, stub: Module) -> bool:
    packages = {each.name.partition(".")[0].lstrip("_") for each in (home, stub)}
    return len(packages) == 1 or (
        home.origin is stub.origin is Origin.STDLIB and home.name.startswith("_")
    )


def _is_reported_at_home(
    context: Context, stub: Module, binding: Binding | None, name: str
) -> bool:
    home = binding.scope.module if binding else stub
    is_checked = home is not stub and home.path in context.checked
    return is_checked and context.runtime.lookup(home.name, name) is None


def _compare_exports(context: Context, stub: Module, module: Object, names: set[str]) -> None:
    actual = module.ask("module")["exports"]
    if actual is None or stub.exports is None:
        return
    site = site_of(f"{stub.name}.__all__", stub, stub.names.bindings["__all__"][0].node)
    for name in sorted(stub.exports - set(actual)):
        if name not in names or module.attribute(name):  # Otherwise it has a finding already.
            context.report(site, "all-mismatch", f"lists `{name}`", "does not", name)
    for name in sorted(set(actual) - stub.exports):
        change = Export(stub, name) if name in stub.names.bindings or name in names else None
        context.report(site, "all-mismatch", f"does not list `{name}`", "does", name, change)


def _compare(context: Context, symbol: str, name: str, binding: Binding, owner: Object) -> None:
    site, defined = site_of(symbol, binding.scope, binding.node), binding.defines
    member, cls = owner.attribute(name), owner.as_class
    if defined is None:
        if binding.kind is Kind.ASSIGNMENT:
            compare_variable(context, site, name, binding, owner)
    elif member is None:
        return
    elif isinstance(defined, Function):
        declared = declared_function(context.index, defined)
        if cls is None or name in cls.members:
            marks.compare_function_marks(context, site, declared, member)
        if cls and name in CONSTRUCTORS:
            constructors.compare_declared(context, site, declared, cls)
        elif cls and declared.role is Role.PROPERTY and not declared.is_opaque:
            compare_property(context, site, declared, cls, member)
        elif (actual := _callable(context, site, declared, member, cls is not None)) is not None:
            compare_function(context, symbol, declared, actual)
    elif cls and name not in cls.members and cls.owner(name) and member.as_class:
        inherited = f"`{member.as_class.qualname}`, inherited"
        context.report(site, "inherited-class", "a class of its own", inherited)
    elif member.as_class:
        _compare_class(context, site, defined, member.as_class)
    elif member.role is not Role.DESCRIPTOR and member.ask("as_type") == "?":
        context.report(site, "wrong-kind", "a class", _kind(member, cls is not None))


def _callable(
    context: Context, site: Site, declared: Declared, member: Object, in_class: bool
) -> Routine | None:
    """How the member is called, unless it is of another kind than the stub says."""
    role = member.role if in_class or member.role not in ROUTINES else Role.FUNCTION
    if declared.is_opaque or role in (Role.DESCRIPTOR, Role.STATIC_PROPERTY):
        return routine(member) if not in_class else Routine()
    if role is Role.PROPERTY and member.type.name == "member_descriptor":
        return Routine()  # A slot, which may well hold a function.
    if member.type.fullname == "NoneType" and in_class:
        if not presence.is_dunder(declared.variants[0].name):
            return Routine()  # A placeholder for what instances or subclasses provide.
    is_unbound = role not in (Role.METHOD, Role.CLASS_METHOD) and member.is_callable
    is_unbound |= role is Role.STATIC_METHOD
    if presence.is_dunder(declared.variants[0].name) and (role in ROUTINES or is_unbound):
        is_right = declared.role is not Role.CLASS_METHOD or role is not Role.METHOD
    elif declared.role in (Role.FUNCTION, Role.STATIC_METHOD):
        is_right = is_unbound
    else:  # A callable object in a class works through an instance as a method would.
        is_right = role is declared.role or (is_unbound and role not in ROUTINES)
    if not is_right:
        context.report(site, "wrong-kind", f"a {declared.role}", _kind(member, in_class))
        return None
    if member.as_class:
        return constructor(member.as_class)
    return member_routine(member) if in_class else routine(member)


def _kind(member: Object, in_class: bool) -> str:
    if member.role in ROUTINES:
        role = Role.STATIC_METHOD if member.role is Role.FUNCTION else member.role
        return f"a {role if in_class else Role.FUNCTION}"
    is_value = member.role in (Role.VALUE, Role.DESCRIPTOR)
    return f"a `{member.type.qualname}` object" if is_value else f"a {member.role}"


def _compare_class(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    unnamed_bases = compare_bases(context, site, cls, actual)
    compare_traits(context, site, cls, actual)
    marks.compare_class_marks(context, site, cls, actual)
    for name, (binding, *_) in cls.names.bindings.items():
        if binding.kind is Kind.IMPORT or presence.is_for_checkers(context, name, binding):
            continue
        symbol = f"{site.symbol}.{name}"
        if name.startswith("__") and not name.endswith("__") and not actual.has(name):
            name = f"_{cls.name.lstrip('_')}{name}"
        is_on_metaclass = binding.defines is None and actual.metaclass.has(name)
        is_on_metaclass |= actual.metaclass.owner(name) not in (None, *actual.metaclass.mro[-2:])
        if presence.has_member(actual, name):
            _compare(context, symbol, name, binding, actual.as_object)
        elif not is_on_metaclass and not presence.instances_may_have(
            context, actual, name, binding
        ):
            here = site_of(symbol, cls, binding.node)
            context.report(here, "not-at-runtime", "declares it", "has no such member")
    if cls.names.bindings.keys().isdisjoint(CONSTRUCTORS):
        constructors.compare_undeclared(context, site, cls, actual)
    order = context.hierarchy.mro(cls)
    declared = {name for each in order for name in each.names.bindings}
    is_open = "__getattr__" in declared and not actual.has("__getattr__")
    if is_open or has_unknown_base(context, cls):
        return
    # What the stub's own bases stand for is compared there.
    ancestors = filter(None, map(context.bridge.running, order[1:]))
    elsewhere = {each for base in ancestors for each in base.mro if each is not actual}
    for owner in [actual] if actual.is_typed_dict else actual.mro:
        if owner in elsewhere or owner in unnamed_bases or owner.module in _NEVER_EXPECTED:
            continue
        for name in presence.expected_in_class(owner, declared):
            if name not in declared and not _is_generated(context, cls, name):
                declared.add(name)
                here = replace(site, symbol=f"{site.symbol}.{name}")
                _report_missing(context, here, cls, name, actual.as_object)


_NEVER_EXPECTED = ("pybind11_builtins", "typing", "abc")


def _is_generated(context: Context, cls: Class, name: str) -> bool:
    """A class decorator, such as `dataclass` or `total_ordering`, may add special methods."""
    decorated = any(each.node.decorator_list for each in context.hierarchy.mro(cls))
    return decorated and name in presence.ORDERINGS


def _report_missing(
    context: Context, site: Site, scope: Module | Class, name: str, owner: Object
) -> None:
    member = owner.attribute(name)
    found = _kind(member, isinstance(scope, Class)) if member else "an annotated attribute"
    is_hidden = name in scope.names.bindings
    said = "imports it, but does not export it" if is_hidden else "lacks it"
    change = None if is_hidden else NewMember(scope, name, owner)
    context.report(site, "missing-from-stub", said, found, correction=change)
