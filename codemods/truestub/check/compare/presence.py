"""Which names each side may rightly have alone."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from truestub.check.compare.context import Context
from truestub.check.compare.functions import COMPARISONS, OPERATORS
from truestub.check.runtime.callables import lacks_constructor, member_routine
from truestub.check.runtime.objects import Object, Role, RuntimeClass
from truestub.check.stubs.declarations import is_checker_only, qualifier
from truestub.index.layout import Location, Origin
from truestub.index.resolve import absolute_module
from truestub.index.scopes import Binding, Class, Function, Kind, Module

ORDERINGS = COMPARISONS - {"__eq__", "__ne__"}
_UNARY = "len iter next reversed contains getitem setitem delitem call neg pos abs invert"
_PROTOCOLS = "enter exit aenter aexit aiter anext await fspath int float complex index round"
# The special methods without which a checker refuses code that works.
_SIGNIFICANT = {f"__{name}__" for name in f"{_UNARY} {_PROTOCOLS}".split()} | OPERATORS | ORDERINGS
# Python falls back on the second for the first.
_FALLBACKS = {
    "__iter__": ("__getitem__",),
    "__reversed__": ("__getitem__",),
    "__contains__": ("__iter__", "__getitem__"),
    "__bool__": ("__len__",),
    "__getattr__": ("__getattribute__",),
    "__int__": ("__index__",),
    "__float__": ("__index__",),
    **{name: (name.replace("__i", "__", 1),) for name in OPERATORS if name.startswith("__i")},
}
_NEVER_ON_THE_CLASS = frozenset(
    f"__{name}__"
    for name in (
        *("slots", "dict", "weakref", "annotations", "match_args", "class_getitem", "all", "path"),
        *("buffer", "release_buffer", "dataclass_fields", "file", "getattr"),
    )
)
_VARIABLES = ("TypeVar", "ParamSpec", "TypeVarTuple")
_ASSIGNS_BY_NAME = re.compile(rb"setattr|__dict__|\bvars\(")


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def is_writable(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name)


def has_member(cls: RuntimeClass, name: str) -> bool:
    """The orderings of `object` itself compare nothing."""
    if name in ORDERINGS:
        return any(cls.owner(each) is not cls.mro[-1] for each in ORDERINGS)
    return cls.has(name) or any(name in each.declared for each in cls.mro)


def is_for_checkers(context: Context, name: str, binding: Binding) -> bool:
    """Whether a declaration says nothing about the runtime, even if that has the same name."""
    defined = binding.defines
    if binding.checker_only or binding.kind is Kind.TYPE_PARAMETER or name in _NEVER_ON_THE_CLASS:
        return True
    if isinstance(binding.value, ast.Call):
        return context.index.written_name(binding.scope, binding.value.func).endswith(_VARIABLES)
    return name == "_" or (defined is not None and is_checker_only(context.index, defined))


def is_private_helper(context: Context, name: str, binding: Binding) -> bool:
    """Whether it is there for other declarations to use, and so need not exist."""
    defined = binding.defines
    if not name.startswith("_") or is_dunder(name):
        return False
    if isinstance(defined, Class):
        header = context.hierarchy.header(defined)
        is_record = context.hierarchy.derives_from(defined, "typing.NamedTuple")
        if header.is_protocol or header.has_unknown_base or is_record:
            return True
    if defined:
        uses = binding.scope.module.source.occurrences(defined.name)
        is_helper = isinstance(defined, Class) or defined.owner is None
        return is_helper and len(list(uses)) > len(binding.scope.names.bindings[defined.name])
    return binding.annotation is None or qualifier(context.index, binding) == "TypeAlias"


def instances_may_have(context: Context, cls: RuntimeClass, name: str, binding: Binding) -> bool:
    """Whether a name that the class lacks may still be found through its instances."""
    is_method = isinstance(binding.defines, Function) and not any(
        "property" in ast.unparse(each) for each in binding.defines.node.decorator_list
    )
    if is_dunder(name) and is_method:
        return any(map(cls.has, _FALLBACKS.get(name, ())))
    if is_private_helper(context, name, binding):
        return True
    if isinstance(binding.defines, Class) or (cls.enum is not None and binding.value is not None):
        return False
    if cls.is_typed_dict:
        return False
    if cls.has("__getattr__"):
        return True
    lookup = cls.owner("__getattribute__")
    has_own_lookup = lookup is not None and lookup.module != "builtins" and cls.binder is None
    if not is_method and (cls.is_abc or has_own_lookup):
        return True
    word = re.escape(name).encode()
    assigned = re.compile(rb"\.%s\s*(?::[^=\n]+)?=(?!=)" % word)
    mentioned = re.compile(rb"""[."']%s\b""" % word)
    for each in (each for each in cls.mro if each.module != "builtins" or each is cls):
        text = _source_near(context, each)
        if each.has_dict and assigned.search(text):
            return True
        if each.has_dict and not is_method:
            is_native = not _has_class(text, each.name)
            if is_native or mentioned.search(text) or _ASSIGNS_BY_NAME.search(text):
                return True
    return False


def _source_near(context: Context, cls: RuntimeClass) -> bytes:
    """The Python source of the module that a class claims, and of the one with its `__init__`."""
    init = cls.members.get("__init__")
    homes = dict.fromkeys((member_routine(init).home if init else "", cls.module))
    modules = filter(None, map(context.runtime.module, homes))
    return b"\n".join(_read(module.source) for module in modules if module.source)


@cache
def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def expected_in_class(cls: RuntimeClass, declared: set[str]) -> Iterator[str]:
    """The names in one class's own body that a stub should have. It has `declared` already."""
    if cls.enum is not None and cls.binder:
        yield from filter(is_writable, cls.enum)
        return
    for name in (*cls.members, *cls.declared):
        if not name.startswith("_") and is_writable(name):
            yield name
        elif name in _SIGNIFICANT and cls.members[name].is_callable:
            is_slot = cls.members[name].type.name == "wrapper_descriptor"
            if not is_slot or _is_own_slot(cls, name, declared):
                yield name


def _is_own_slot(cls: RuntimeClass, name: str, declared: set[str]) -> bool:
    """One C function fills several special methods, and may refuse any of them."""
    if name in COMPARISONS or name == "__delitem__" or lacks_constructor(cls):
        return False
    if name in OPERATORS:
        is_reflected = name.replace("__r", "__", 1) in OPERATORS - {name}
        has_twin = name.replace("__", "__r", 1) in declared
        return cls.binder == "cython" and not is_reflected and not has_twin
    return not (name == "__setitem__" and "__delitem__" in declared)


def expected_in_module(
    context: Context, name: str, module: Object, importers: tuple[str, ...] = ()
) -> Iterator[str]:
    """The names that a module offers as its own. `importers` take them from it by `import *`."""
    exports = module.ask("module")["exports"]
    if exports is not None:
        names = (each for each in exports if is_writable(each) and each != "__doc__")
        found = ((each, module.attribute(each)) for each in names)
        yield from (each for each, member in found if member and member.role is not Role.MODULE)
        return
    location = module.source and Location(module.source, name, Origin.THIRD_PARTY)
    source = context.index.load(location) if location else None
    borrowed = _borrowed(context, source, importers) if isinstance(source, Module) else set()
    for each, member in module.members.items():
        if each.startswith("_") or not is_writable(each) or _is_plumbing(each, member):
            continue
        bindings = source.names.bindings.get(each) if isinstance(source, Module) else None
        if bindings and isinstance(source, Module):
            imports = [binding for binding in bindings if binding.imported]  # Beside fallbacks.
            is_defined = any(binding.defines for binding in bindings)
            if is_defined or any(_defines(binding, source) for binding in imports or bindings):
                yield each
        elif each not in borrowed and not is_foreign(name, module, member):
            yield each


def _borrowed(context: Context, source: Module, importers: tuple[str, ...]) -> set[str]:
    """What `import *` brings, but for what a part of this module offers as its own."""
    brought: set[str] = set()
    offered: set[str] = set()
    for origin in (absolute_module(star, source) for star in source.names.stars):
        if origin not in importers and (other := context.runtime.module(origin)):
            brought.update(other.members)
            if origin.startswith(f"{source.name}.") or origin.rpartition(".")[2][:1] == "_":
                offered.update(
                    expected_in_module(context, origin, other, (*importers, source.name))
                )
    return brought - offered


def _is_plumbing(name: str, member: Object) -> bool:
    if member.role is Role.MODULE or name == "TYPE_CHECKING":
        return True
    is_typing = member.type.module in ("typing", "typing_extensions", "__future__")
    return member.role is Role.VALUE and (is_typing or member.type.derives_from("logging.Logger"))


def _defines(binding: Binding, source: Module) -> bool:
    if binding.imported:  # A package's `__init__` imports from its own modules to offer them.
        origin = absolute_module(binding.imported, source)
        return source.is_package and origin.startswith(f"{source.name}.")
    return binding.kind not in (Kind.LOOP, Kind.DELETION)


def is_foreign(module_name: str, module: Object, member: Object) -> bool:
    """Whether it was imported. Within a package, `__module__` is too often rewritten to tell."""
    origin = member.ask("origin") if member.is_callable else ""
    packages = {each.partition(".")[0].lstrip("_") for each in (origin, module_name)}
    # Of the binding libraries, only Cython imports names into a module.
    is_above = f"{module_name}.".startswith(f"{origin}.")
    is_sibling = module.ask("module")["is_cython"] and not is_above
    home = module.runtime.module(origin)
    if home is None or home == module or member not in home.members.values():
        return False
    cls, source = member.as_class, home.source
    is_defined_there = cls and source and _has_class(_read(source), cls.name)
    return len(packages) > 1 or is_sibling or bool(is_defined_there and not module.source)


def _has_class(text: bytes, name: str) -> bool:
    return re.search(rb"class\s+%s\b" % re.escape(name).encode(), text) is not None
