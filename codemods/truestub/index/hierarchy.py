"""Classes in relation to each other: bases, members, subclasses and subtypes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from truestub.index.annotations import Annotations
from truestub.index.layout import Origin
from truestub.index.resolve import Missing, Symbol, Variable, full_name
from truestub.index.scopes import Class, Function, Module
from truestub.index.skim import is_unreadable
from truestub.index.syntax import subscript_items, type_parameters
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Named,
    SelfType,
    Signature,
    Type,
    TypeVariable,
    alternatives,
    expand,
    first_unknown,
    is_instance_of,
    substitute,
    union,
    walk,
)
from truestub.project.source import occurrences

_AFTER_TARGET = re.compile(rb"[ \t]*(?:=(?!=)|[:,])")
_PROMOTIONS = {"float": ("int", "bool"), "complex": ("float", "int", "bool")}


@dataclass(frozen=True)
class Header:
    """What a class statement declares."""

    bases: tuple[Instance, ...] = ()
    params: tuple[Type, ...] = ()
    is_protocol: bool = False
    has_unknown_base: bool = False


class Hierarchy:
    def __init__(self, annotations: Annotations) -> None:
        self.annotations = annotations
        self.index = annotations.index
        self._headers: dict[Class, Header] = {}
        self._orders: dict[Class, list[Class]] = {}
        self._by_name: dict[Class, dict[str, list[Class]]] = {}
        self._classes: dict[tuple[Module, bytes], list[Class]] = {}

    def header(self, cls: Class) -> Header:
        if cls not in self._headers:
            self._headers[cls] = Header()
            self._headers[cls] = self._read_header(cls)
        return self._headers[cls]

    def _read_header(self, cls: Class) -> Header:
        bases: list[Instance] = []
        params: list[Type] = [TypeVariable(Variable(cls, n).ref) for n in type_parameters(cls.node)]
        is_protocol = has_unknown_base = False
        for node in cls.node.bases:
            head = node.value if isinstance(node, ast.Subscript) else node
            symbol = self.index.resolve(cls.parent, head, before=cls.node.lineno)
            if full_name(symbol) in ("typing.Generic", "typing.Protocol"):
                is_protocol |= full_name(symbol) == "typing.Protocol"
                if isinstance(node, ast.Subscript):
                    params = [self.annotations.read(cls, n, True) for n in subscript_items(node)]
                continue
            if isinstance(symbol, Class) and head is node:
                base = self.annotations.of_symbol(symbol, cls)
            else:
                base = self.annotations.read(cls, node, in_header=True)
            if instance := self.nominal(expand(base)):
                bases.append(instance)
            else:
                has_unknown_base = True
        if not params:
            parts = (part for base in bases for part in walk(base))
            params = list(dict.fromkeys(p for p in parts if isinstance(p, TypeVariable)))
        if not bases and cls.fullname != "builtins.object":
            bases.append(self.annotations.instance("object"))
        return Header(tuple(bases), tuple(params), is_protocol, has_unknown_base)

    def mro(self, cls: Class) -> list[Class]:
        if cls not in self._orders:
            self._orders[cls] = [cls]
            bases = [self.index.cls(base.cls) for base in self.header(cls).bases]
            merged = _linearize([*(self.mro(base) for base in bases), bases])
            self._orders[cls] = [cls, *(each for each in merged if each is not cls)]
        return self._orders[cls]

    def _ancestors(self, cls: Class) -> dict[str, list[Class]]:
        """The MRO by qualified name, so that a question about one base need not read it all."""
        if cls not in self._by_name:
            found: dict[str, list[Class]] = {}
            for each in self.mro(cls):
                found.setdefault(each.qualname, []).append(each)
            self._by_name[cls] = found
        return self._by_name[cls]

    def derives_from(self, cls: Class, *names: str) -> bool:
        ancestors = self._ancestors(cls)
        namesakes = (each for name in names for each in ancestors.get(name.rpartition(".")[2], ()))
        return any(each.fullname in names for each in namesakes)

    def is_subclass(self, cls: Class, base: Class) -> bool:
        return any(map(base.is_same, self._ancestors(cls).get(base.qualname, ())))

    def member(self, cls: Class, name: str, start: int = 0) -> tuple[Class, Symbol] | None:
        """The first class body along the MRO that binds `name`, unless an unseen base may."""
        for each in self.mro(cls)[start:]:
            if name in each.names.bindings:
                symbol = self.index.own(each, name)
                return (each, symbol) if symbol else None
            if self.header(each).has_unknown_base or is_unreadable(each.node):
                break
        return None

    def subclasses(self, cls: Class, name: str) -> tuple[list[Class], list[Path]]:
        """The project's subclasses that may redefine `name`, and files that hide the answer."""
        found: list[Class] = []
        unreadable: list[Path] = []
        if cls.module.origin is not Origin.PROJECT:
            return found, unreadable
        survey = self.index.survey
        word = name.encode()
        mentions: dict[Path, bool] = {}
        for subclass in survey.descendants(cls.name):
            if subclass.path not in mentions:
                mentions[subclass.path] = _may_bind(survey.texts[subclass.path], word)
            # A class with several bases can take the name from a mixin in another file.
            if not mentions[subclass.path] and not subclass.has_several_bases:
                continue
            module = self.index.load_file(subclass.path)
            if isinstance(module, Module):
                candidates = self._classes_named(module, subclass.name)
                derived = [e for e in candidates if e is not cls and self._may_derive(e, cls)]
                found += derived
                if mentions[subclass.path] and any(is_unreadable(each.node) for each in derived):
                    unreadable.append(subclass.path)
            elif mentions[subclass.path]:
                unreadable.append(subclass.path)
        return list(dict.fromkeys(found)), unreadable

    def _may_derive(self, subclass: Class, cls: Class) -> bool:
        """A computed base, such as `with_metaclass(Meta, Base)`, may be the class that it names."""
        if self.is_subclass(subclass, cls):
            return True
        computed = (each for each in self.mro(subclass) if self.header(each).has_unknown_base)
        return any(
            not isinstance(self.index.resolve(each.parent, base), Class | Missing)
            for each in computed
            for base in each.node.bases
        )

    def _classes_named(self, module: Module, name: bytes) -> list[Class]:
        if (module, name) not in self._classes:
            data = module.source.data
            ends = (
                end
                for end in occurrences(data, name)
                if data[max(0, end - len(name) - 20) : end - len(name)].rstrip().endswith(b"class")
            )
            scopes = module.scopes_at(ends)
            self._classes[module, name] = [each for each in scopes if isinstance(each, Class)]
        return self._classes[module, name]

    def enum_members(self, cls: Class) -> list[str]:
        if not self.derives_from(cls, "enum.Enum"):
            return []
        bindings = cls.names.bindings.items()
        assigned = (name for name, (first, *_) in bindings if first.value is not None)
        return [name for name in assigned if not name.startswith("_")]

    def is_protocol(self, type_: Type) -> bool:
        return isinstance(type_, Instance) and self.header(self.index.cls(type_.cls)).is_protocol

    def own_instance(self, cls: Class) -> Instance:
        """The class applied to its own type parameters."""
        return Instance(cls.ref, self.header(cls).params)

    def nominal(self, type_: Type) -> Instance | None:
        """The class instance whose members a value of this type has."""
        match type_:
            case Instance():
                return type_
            case Literal(_, base):
                return base
            case SelfType(cls):
                return self.own_instance(self.index.cls(cls))
            case FixedTuple(items):
                return self.annotations.instance("tuple", union(items))
            case Named(_, target):
                return self.nominal(target)
        return None

    def class_of(self, type_: Type) -> Class | None:
        nominal = self.nominal(type_)
        return self.index.cls(nominal.cls) if nominal else None

    def arguments(self, instance: Instance) -> dict[Type, Type]:
        """Each type parameter's value. A missing argument is `Any`."""
        params = self.header(self.index.cls(instance.cls)).params
        return dict(zip(params, (*instance.args, *[ANY] * len(params)), strict=False))

    def ancestors(self, instance: Instance) -> Iterator[Instance]:
        """The instance as each class along its MRO."""
        return filter(
            None, (self.as_base(instance, cls) for cls in self.mro(self.index.cls(instance.cls)))
        )

    def as_iterator(self, instance: Instance) -> Instance | None:
        """`Iterator[T]` for a class such as `map`, which has `__next__` but not that base."""
        owner, method = self.member(self.index.cls(instance.cls), "__next__") or (None, None)
        item = self.annotations.returns(method) if isinstance(method, Function) else None
        view = self.as_base(instance, owner) if owner else None
        if item is None or view is None:
            return None
        return self.annotations.instance("typing.Iterator", substitute(item, self.arguments(view)))

    def as_base(self, instance: Instance, base: Class) -> Instance | None:
        if instance.cls.is_same(base.ref):
            return instance
        cls = self.index.cls
        if not self.is_subclass(cls(instance.cls), base):
            return None
        if not self.header(base).params:
            return Instance(base.ref)
        seen = set()
        while not instance.cls.is_same(base.ref):
            seen.add(instance.cls)
            parents = (p for p in self.header(cls(instance.cls)).bases if p.cls not in seen)
            parent = next((p for p in parents if self.is_subclass(cls(p.cls), base)), None)
            if parent is None:
                return None
            values = self.arguments(instance)
            instance = Instance(parent.cls, tuple(substitute(arg, values) for arg in parent.args))
        return instance

    def fits(self, value: Type, declared: Type) -> bool:
        """Whether every value of one type is known to be of the other.

        This is about values, not variables: a fresh `list[bool]` fits `list[int]`.
        """
        if value == declared or declared is ANY or value is NEVER:
            return first_unknown(value) is None or declared is ANY
        options = alternatives(declared)
        return all(
            any(self._fits_one(each, option) for option in options) for each in alternatives(value)
        )

    def _fits_one(self, value: Type, declared: Type) -> bool:
        if declared is ANY or is_instance_of(declared, "object"):
            return True
        if value == declared:
            return first_unknown(value) is None
        match value, declared:
            case SelfType(), SelfType():
                return True
            case Named(_, target), _:
                return self.fits(target, declared)
            case FixedTuple(items), FixedTuple(wanted):
                return len(items) == len(wanted) and all(map(self.fits, items, wanted))
            case ClassOf(instance), ClassOf(wanted_instance):
                return self.fits(instance, wanted_instance)
            case ClassOf(), Instance():
                return is_instance_of(declared, "type")
            case Signature(params, result), Signature(wanted_params, wanted_result):
                return wanted_params in (None, params) and self.fits(result, wanted_result)
            case _, Instance() as wanted_class:
                nominal = self.nominal(value)
                return nominal is not None and self._fits_class(nominal, wanted_class)
        return False

    def _has_members_of(self, cls: Class, protocol: Class) -> bool:
        """Whether a class has every member of a Protocol. Their types are not compared."""
        if not self.header(protocol).is_protocol:
            return False
        parts = (each for each in self.mro(protocol) if self.header(each).is_protocol)
        names = {name for each in parts for name in each.names.bindings} - {"__slots__"}
        return bool(names) and "__call__" not in names and all(self.member(cls, n) for n in names)

    def _fits_class(self, value: Instance, declared: Instance) -> bool:
        for wide, narrow in _PROMOTIONS.items():
            if is_instance_of(declared, wide) and is_instance_of(value, *narrow):
                return True
        base = self.as_base(value, self.index.cls(declared.cls))
        if base is None:
            return not declared.args and self._has_members_of(
                self.index.cls(value.cls), self.index.cls(declared.cls)
            )
        for (param, have), want in zip(self.arguments(base).items(), declared.args, strict=False):
            if isinstance(param, TypeVariable) and param.is_contravariant:
                agrees = have in (ANY, NONE) or want is ANY or self.fits(want, have)
            else:
                agrees = self.fits(have, want)
            if not agrees:
                return False
        return True


def _may_bind(text: bytes, word: bytes) -> bool:
    return any(
        _AFTER_TARGET.match(text, end)
        or text[max(0, end - len(word) - 20) : end - len(word)].rstrip().endswith(b"def")
        for end in occurrences(text, word)
    )


def _linearize(orders: list[list[Class]]) -> list[Class]:
    """C3 linearization. Where the bases admit no order, the first candidate is taken."""
    if len(orders) == 2:  # One base, whose order stands as it is.
        return orders[0]
    merged: list[Class] = []
    orders = [order for order in orders if order]
    while orders:
        heads = (order[0] for order in orders)
        free = (head for head in heads if not any(head in order[1:] for order in orders))
        merged.append(next(free, orders[0][0]))
        remaining = ([cls for cls in order if cls is not merged[-1]] for order in orders)
        orders = [order for order in remaining if order]
    return merged
