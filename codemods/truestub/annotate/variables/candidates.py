"""Find the first assignments from which a checker may get no type, or the wrong one."""

from __future__ import annotations

import ast
import re
from collections.abc import Container, Iterator
from typing import NamedTuple

from truestub.annotate.infer.expressions import Facts
from truestub.annotate.infer.slots import Slot
from truestub.annotate.usage.needs import reads_of
from truestub.emit.assignments import Assignment
from truestub.emit.placeholders import Key
from truestub.index.resolve import Variable, full_name
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope
from truestub.index.syntax import dotted, is_constant, position
from truestub.model.sites import Site, SiteKind

_MAKERS = {"list", "set", "dict", "deque", "OrderedDict", "Counter", "frozenset", "tuple"}
_TYPE_MAKERS = {
    *("TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypeAliasType", "TypedDict"),
    *("NamedTuple", "namedtuple", "Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"),
}
_FILLERS = {"append", "add", "extend", "update", "discard", "insert"}
_EQUALS = re.compile(rb"[ \t]*=")


class Candidate(NamedTuple):
    site: Site
    slot: Slot
    write: Binding
    place: Assignment
    is_asked_for: bool = False  # It had a placeholder, or a checker wants an annotation on it.


def candidates(facts: Facts, module: Module, asked: Container[Key] = ()) -> Iterator[Candidate]:
    for scope in (module, *module.descendants()):
        if isinstance(scope, Class):
            found = _attributes(facts, scope)
        else:
            names = scope.names.bindings.keys() - scope.names.globals - scope.names.nonlocals
            slots = (facts.slots.variable(Variable(scope, name)) for name in sorted(names))
            found = ((each, each.writes[0]) for each in slots if each.writes)
        for slot, write in found:
            is_asked = Key(write.node.lineno, slot.name) in asked and not slot.declaration
            if (target := plain_target(write)) and (is_asked or _may_be_wrong(slot, write)):
                if any(_defines_type(facts, each) for each in slot.writes):
                    continue
                site = site_of(scope, slot.name)
                yield Candidate(site, slot, write, Assignment(target, write.scope, scope), is_asked)


def site_of(holder: Scope, name: str) -> Site:
    kind = SiteKind.ATTRIBUTE if isinstance(holder, Class) else SiteKind.VARIABLE
    return Site(holder.ref, kind, name)


def is_empty(value: ast.expr | None) -> bool:
    match value:
        case ast.List([]) | ast.Tuple([]) | ast.Dict([]):
            return True
        case ast.Call(head, arguments, keywords):
            name = (dotted(head) or "").rpartition(".")[2]
            is_default = name == "defaultdict" and len(arguments) <= 1
            is_bare = not arguments and (not keywords or name == "deque")
            return is_default or (is_bare and (name in _MAKERS or name.startswith("Weak")))
    return False


def is_filled_at_once(write: Binding, name: str) -> bool:
    """Whether its next use puts something in, from which mypy takes the type."""
    scope, after = write.scope, position(write.node)
    reads = ((node, parents) for node, parents in reads_of(scope, name) if position(node) > after)
    node, parents = min(reads, key=lambda each: position(each[0]), default=(None, None))
    added = (w.node for w in scope.names.bindings.get(name, ()) if w.kind is Kind.AUGMENTED)
    if any(node is None or position(each) < position(node) for each in added):
        return True
    if node is None or parents is None or scope.module.scope_at(node.lineno) is not scope:
        return False
    match parents[node]:
        case ast.Attribute(attr=method):
            return method in _FILLERS
        case ast.Subscript(ctx=ast.Store()) as item:
            return isinstance(parents[item], ast.Assign)
    return False


def _attributes(facts: Facts, cls: Class) -> Iterator[tuple[Slot, Binding]]:
    """Those that no base class has, each with the write that a checker meets first."""
    firsts = {name: writes[0] for name, writes in cls.names.bindings.items()}
    for method in (each for each in cls.children if isinstance(each, Function)):
        receiver = None if facts.traits(method).takes_class else facts.traits.receiver(method)
        for target, write in method.names.attributes if receiver else ():
            if dotted(target.value) == receiver:
                firsts.setdefault(target.attr, write)
    bases = facts.hierarchy.mro(cls)[1:]
    for name, write in firsts.items():
        slot = facts.slots.attribute(cls, name) if plain_target(write) else None
        if slot and not any(facts.slots.attribute(each, name) for each in bases):
            yield slot, write


def plain_target(write: Binding) -> ast.Name | ast.Attribute | None:
    source = write.scope.module.source
    match write.node:
        case ast.Assign([ast.Name() | ast.Attribute() as target]) if write.kind is Kind.ASSIGNMENT:
            return target if _EQUALS.match(source.data, source.end(target)) else None
    return None


def _defines_type(facts: Facts, write: Binding) -> bool:
    """With an annotation, a type variable or an alias would be a mere variable to a checker."""
    value = write.value
    if isinstance(value, ast.Call):
        return (dotted(value.func) or "").rpartition(".")[2] in _TYPE_MAKERS
    if not isinstance(write.scope, Module) or value is None or is_constant(value, None):
        return False
    while isinstance(value, ast.Subscript | ast.BinOp):
        value = value.value if isinstance(value, ast.Subscript) else value.left
    found = facts.hierarchy.index.resolve(write.scope, value)
    return isinstance(found, Class) or (full_name(found) or "").startswith("typing")


def _may_be_wrong(slot: Slot, write: Binding) -> bool:
    if slot.declaration or slot.name.endswith("__") or slot.name == "_":
        return False
    if any(
        isinstance(w.scope, Class) and w is not write and isinstance(w.value, ast.Call)
        for w in slot.writes
    ):
        return False  # A subclass may put a descriptor in its place.
    if any(each.kind in (Kind.IMPORT, Kind.DEFINITION) for each in slot.writes):
        return False
    scopes: set[Scope] = {each.scope for each in slot.writes}
    if is_empty(write.value):
        return True
    if is_constant(write.value, None):  # A checker waits for another value, within one scope.
        return len(scopes) > 1 or (slot.is_attribute and len(slot.writes) == 1)
    return len(slot.writes) > 1 and not isinstance(slot.home, Function)
