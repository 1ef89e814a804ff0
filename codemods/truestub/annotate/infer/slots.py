"""Find every place that sets a variable or an attribute."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from truestub.annotate.infer.fields import rewriters
from truestub.annotate.infer.traits import TraitReader
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol, Variable, definitions
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import dotted
from truestub.model.sites import Site, SiteKind
from truestub.project.source import Source

_MAKERS = {"list", "set", "dict", "deque", "defaultdict", "OrderedDict", "Counter"}
SETS_ANY = re.compile(rb"setattr_*\(self, *\w|(?:self\.__dict__|vars\(self\))\.update\(")
# What can follow the target of an assignment, a loop or a `with`.
_TARGET_END = re.compile(rb"[ \t]*(?:[-+*/%&|^@<>]{0,2}=(?!=)|[,:)\]\\]|in\b)")


@dataclass(frozen=True, eq=False)
class Slot:
    """A variable, or an attribute of a class's instances, with all that writes to it."""

    name: str
    home: Scope
    writes: tuple[Binding, ...]
    is_attribute: bool = False
    is_complete: bool = True  # False if there may be writes that cannot be seen.
    declaration: Binding | None = None  # By the author.
    rewriters: frozenset[str] = frozenset()  # See `fields`.
    is_set_by_holder: bool = False  # Each write is of the form `self.name = ...`.

    @cached_property
    def owner(self) -> Function | Site:
        """What the memo files it under: a local variable is a part of its function."""
        kind = SiteKind.ATTRIBUTE if self.is_attribute else SiteKind.VARIABLE
        return self.home.outermost or Site(self.home.ref, kind, self.name)

    @cached_property
    def is_fresh_container(self) -> bool:
        return any(_is_fresh_container(write.value) for write in self.writes)

    @cached_property
    def is_set_in_class(self) -> bool:
        return any(isinstance(write.scope, Class) for write in self.writes)

    @cached_property
    def may_be_descriptor(self) -> bool:
        calls = (write for write in self.writes if isinstance(write.value, ast.Call))
        return any(isinstance(write.scope, Class) for write in calls)

    @cached_property
    def by_scope(self) -> dict[Scope, list[Binding]]:
        found: dict[Scope, list[Binding]] = {}
        for write in self.writes:
            found.setdefault(write.scope, []).append(write)
        return found


class Slots:
    def __init__(self, hierarchy: Hierarchy, traits: TraitReader) -> None:
        self._hierarchy = hierarchy
        self._traits = traits
        self._variables: dict[Variable, Slot] = {}
        self._attributes: dict[tuple[Class, str], Slot | None] = {}
        self._stores: dict[tuple[Module, str], dict[Class | None, list[Binding]]] = {}
        self._sets_any = cache(_sets_any_attribute)
        self._declaring: dict[Module, list[Scope]] = {}

    def variable(self, variable: Variable) -> Slot:
        if variable not in self._variables:
            writes = [*variable.bindings, *self._from_inner_scopes(variable)]
            kept = tuple(each for each in writes if each.kind is not Kind.DELETION)
            self._variables[variable] = Slot(
                variable.name, variable.scope, kept, declaration=_declaration(kept)
            )
        return self._variables[variable]

    def _from_inner_scopes(self, variable: Variable) -> list[Binding]:
        module, home = variable.module, variable.scope
        if module not in self._declaring:
            source = module.source
            ends = (end for word in ("global", "nonlocal") for end in source.occurrences(word))
            found = module.scopes_at(end for end in ends if _starts_statement(source, end))
            self._declaring[module] = found
        writes: list[Binding] = []
        for scope in self._declaring[module]:
            declared = scope.names.globals if home is module else scope.names.nonlocals
            if variable.name in declared and scope is not home and home in enclosing(scope):
                writes += scope.names.bindings.get(variable.name, ())
        return writes

    def attribute(self, cls: Class, name: str) -> Slot | None:
        if (cls, name) not in self._attributes:
            self._attributes[cls, name] = self._find_attribute(cls, name)
        return self._attributes[cls, name]

    def _find_attribute(self, cls: Class, name: str) -> Slot | None:
        mro = self._hierarchy.mro(cls)
        writes: list[Binding] = []
        for each in mro:
            own = self._writes_in(each, name)
            if declared := _declaration(own):
                packages = rewriters(self._hierarchy, mro if declared.value else ())
                return Slot(name, each, (declared,), True, True, declared, packages)
            writes += own
        if not writes:
            return None
        subclasses, unreadable = self._hierarchy.subclasses(cls, name)
        others = dict.fromkeys(
            a for e in subclasses for a in self._hierarchy.mro(e) if a not in mro
        )
        writes += (write for each in others for write in self._writes_in(each, name))
        own_count = len(writes)
        modules = dict.fromkeys((cls.module, *(write.scope.module for write in writes)))
        writes += (write for each in modules for write in self._stores_in(each, name).get(None, ()))
        is_hidden = any(
            self._hierarchy.header(each).has_unknown_base or self._sets_any(each)
            for each in mro
            if each.module in modules
        )
        kept = tuple(dict.fromkeys(each for each in writes if each.kind is not Kind.DELETION))
        is_in_class = any(isinstance(each.scope, Class) for each in kept)
        packages = rewriters(self._hierarchy, (*mro, *others) if is_in_class else ())
        methods = (each.scope for each in kept if isinstance(each.scope, Function))
        is_own = len(writes) == own_count and not any(self._traits(m).takes_class for m in methods)
        return Slot(name, cls, kept, True, not unreadable and not is_hidden, None, packages, is_own)

    def is_shadowed(self, cls: Class, member: Symbol) -> bool:
        """Whether instances put something else in the place of a method or a cached property."""
        if not isinstance(member, Function) or member.owner is None:
            return False
        if any(self._traits(each).is_accessor for each in definitions(member)):
            return False
        return any(self._sets_on_instances(each, member.name) for each in {cls, member.owner})

    def _sets_on_instances(self, cls: Class, name: str) -> bool:
        stores = self._stores_in(cls.module, name).get(cls, ())
        return any(write.kind is not Kind.DELETION for write in stores)

    def _writes_in(self, cls: Class, name: str) -> list[Binding]:
        return [*cls.names.bindings.get(name, ()), *self._stores_in(cls.module, name).get(cls, ())]

    def _stores_in(self, module: Module, name: str) -> dict[Class | None, list[Binding]]:
        """Each `x.name = ...` in a module, under the class if `x` is a method's receiver."""
        if (module, name) not in self._stores:
            ends = () if module.is_stub else module.source.occurrences(name, b".")
            scopes = module.scopes_at(e for e in ends if _TARGET_END.match(module.source.data, e))
            found: dict[Class | None, list[Binding]] = {}
            for scope in scopes:
                for target, binding in scope.names.attributes:
                    if target.attr == name:
                        found.setdefault(self._owner(scope, target.value), []).append(binding)
            self._stores[module, name] = found
        return self._stores[module, name]

    def _owner(self, scope: Scope, receiver: ast.expr) -> Class | None:
        name = dotted(receiver)
        for each in enclosing(scope):
            if isinstance(each, Function) and name in each.names.bindings:
                return each.owner if self._traits.receiver(each) == name else None
        return None


def _is_fresh_container(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Call):
        return (dotted(value.func) or "").rpartition(".")[2] in _MAKERS
    if isinstance(value, ast.BinOp):
        return _is_fresh_container(value.left) or _is_fresh_container(value.right)
    if isinstance(value, ast.IfExp):
        return _is_fresh_container(value.body) or _is_fresh_container(value.orelse)
    displays = ast.List | ast.Set | ast.Dict | ast.ListComp | ast.SetComp | ast.DictComp
    return isinstance(value, displays)


def _declaration(writes: Sequence[Binding]) -> Binding | None:
    return next((each for each in writes if each.annotation is not None), None)


def _starts_statement(source: Source, end: int) -> bool:
    *before, _ = source.data[source.line_start(source.line_at(end)) : end].split()
    return not before or before[-1].endswith((b":", b";"))


def _sets_any_attribute(cls: Class) -> bool:
    # `__setstate__` only restores what was there.
    methods = (each for each in cls.children if each.name not in ("__setstate__", "__setattr__"))
    return any(SETS_ANY.search(cls.module.source.segment(each.node)) for each in methods)
