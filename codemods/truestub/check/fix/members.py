"""Write the declaration of a member that a stub lacks."""

from __future__ import annotations

import ast
import builtins
import keyword
from dataclasses import replace

from truestub.check.compare.attributes import stated_type
from truestub.check.compare.functions import CONSTRUCTORS
from truestub.check.compare.presence import is_dunder
from truestub.check.corrections import NewMember
from truestub.check.fix.classes import body_margin, enum_accessors
from truestub.check.fix.functions import FunctionWriter, as_result
from truestub.check.fix.printer import Place, StubPrinter
from truestub.check.runtime.callables import Routine, constructor, member_routine, routine
from truestub.check.runtime.objects import ROUTINES, Object, Role, RuntimeClass
from truestub.check.signatures import ANY_CALL, NoLiteral, literal_value
from truestub.check.types.reading import Reader
from truestub.check.types.running import (
    UNKNOWN,
    instance,
    of_value,
    unknown,
)
from truestub.check.types.special import with_conventions
from truestub.emit.imports import Need
from truestub.emit.layout import Layout
from truestub.emit.printer import expression, subscripted
from truestub.index.scopes import Class, Function, Module
from truestub.model.types import Type, union

_LONGEST_VALUE = 50


class MemberWriter:
    """Writes for one class or module, which is the printer's place."""

    def __init__(
        self, reader: Reader, printer: StubPrinter, layout: Layout, new_classes: set[Object]
    ) -> None:
        self._bridge = printer.bridge
        self._reader = reader
        self._printer = printer
        self._layout = layout.at(body_margin(printer.place, layout))
        self._new_classes = new_classes  # Shared by all the stub's writers.
        self.functions = FunctionWriter(printer, self._layout)

    def lines(self, new: NewMember) -> list[str]:
        """Without margins. There are none for a re-export, or where it is better left out."""
        member = new.owner.attribute(new.name)
        if keyword.iskeyword(new.name) or _would_hide(new.scope, new.name) or _is_field(new):
            return []
        if member and (member.as_class or member.role in ROUTINES) and new.name not in CONSTRUCTORS:
            if (other := self.declared_elsewhere(new, member)) is not None:
                return other
        if member and _is_type_construct(member):
            return []
        return self._class(new, member) if member and member.as_class else self.declaration(new)

    def declaration(self, new: NewMember) -> list[str]:
        """Of anything but a class."""
        name, cls, member = new.name, new.owner.as_class, new.owner.attribute(new.name)
        if cls and (name in (*CONSTRUCTORS, "__buffer__") or (member and member.role in ROUTINES)):
            is_special = member is None or (
                is_dunder(name) and member.role is not Role.CLASS_METHOD
            )
            return self._function(
                new, member, Role.METHOD if is_special or not member else member.role
            )
        if member and not cls and member.is_callable:
            if member.role in ROUTINES or routine(member).is_readable:
                return self._function(new, member, Role.FUNCTION)
        return self._variable(new, member)

    def routine(self, new: NewMember, member: Object | None) -> Routine:
        """With its types."""
        cls = new.owner.as_class
        if cls and new.name in CONSTRUCTORS:
            return self._reader.typed(constructor(cls, new.name))
        found = Routine() if member is None else member_routine(member) if cls else routine(member)
        found = self._reader.typed(found)
        return with_conventions(found, cls, new.name) if cls else found

    def type_of(self, new: NewMember, member: Object | None) -> Type:
        """Of a variable or a property."""
        stated, cls = stated_type(self._reader, new.name, new.owner, member), new.owner.as_class
        if cls and cls.enum and new.name == "__members__":
            names = instance(cls.runtime.builtin("str"))
            return instance(cls.runtime.builtin("dict"), (names, instance(cls)))
        is_value = member and (
            member.role is Role.VALUE or (member.role is Role.DESCRIPTOR and not cls)
        )
        if stated is UNKNOWN and member and is_value:
            return UNKNOWN if member.type.fullname == "NoneType" else of_value(member)
        return as_result(stated)

    def doc(self, member: Object | None) -> str:
        return ""

    def _class(self, new: NewMember, member: Object) -> list[str]:
        """Later rounds find its bases and members missing, and make any other name an alias."""
        cls, is_first = member.as_class, member not in self._new_classes
        self._new_classes.add(member)
        if is_first and cls and cls.enum is not None and cls.binder:
            body = enum_accessors(self._printer, self._layout)
            return [f"class {new.name}:", *self._layout.indented(body)]
        return [f"class {new.name}: ...", ""] if is_first else []

    def declared_elsewhere(self, new: NewMember, member: Object) -> list[str] | None:
        place, stub = new.scope, new.scope.module
        for name in (
            each for each in place.names.bindings if new.owner.members.get(each) == member
        ):
            if isinstance(self._bridge.index.own(place, name), Class | Function):
                return [f"{new.name} = {name}"]
        if isinstance(place, Module):
            for symbol in self._bridge.declarations(member, new.name):
                is_definition = isinstance(symbol, Class | Function) and symbol.name == new.name
                if isinstance(symbol, Class | Function) and is_definition:
                    home = symbol.module.name
                    if symbol.module is not stub and self._runs_as(home, new.name, member):
                        self._printer.names.needs.add(Need(home, f"{new.name} as {new.name}"))
                        return []
        cls = member.as_class
        declared = cls and self._bridge.declared(cls, stub)
        if cls and declared and declared.qualname.rpartition(".")[2] != new.name:
            text = self._printer.class_name(cls)
            return [f"{new.name} = {text}"] if text else []
        return None

    def _runs_as(self, module: str, name: str, member: Object) -> bool:
        return self._bridge.runtime.lookup(module, name) == member

    def _variable(self, new: NewMember, member: Object | None) -> list[str]:
        place, name, cls, printer = new.scope, new.name, new.owner.as_class, self._printer
        if cls and cls.enum and name in cls.enum and isinstance(place, Class):
            if self._bridge.hierarchy.derives_from(place, "enum.Enum"):
                return [enum_member(cls, name)]
        if cls and name == "__match_args__" and (names := cls.listed(name)) is not None:
            return self._layout.statement(
                f"{name} = {expression(ast.parse(repr(names), mode='eval').body)}"
            )
        is_unhashable = name == "__hash__" and member and member.type.fullname == "NoneType"
        text = "None" if is_unhashable else printer.text(self.type_of(new, member))
        if member and member.role is Role.PROPERTY:
            facts = member.ask("accessors")
            if facts["is_settable"] is False or facts["setter"]:
                setter = self.setter(name, member, text) if facts["setter"] else []
                return [*self.functions.getter(name, text, self.doc(member)), *setter]
        elif cls and member and member.role is not Role.DESCRIPTOR:
            if not cls.has_dict or cls.binder or is_unhashable:
                text = subscripted(printer.typing("ClassVar"), [text])
        return self._layout.statement(f"{name}: {text}")

    def setter(self, name: str, member: Object, otherwise: str) -> list[str]:
        """`otherwise` is the type to write if the runtime states none."""
        values = (each.parameters[0].type for each in self._reader.setter(member).signatures)
        value = as_result(next(values, UNKNOWN))
        return self.functions.setter(
            name, otherwise if value is UNKNOWN else self._printer.text(value)
        )

    def _function(self, new: NewMember, member: Object | None, role: Role) -> list[str]:
        actual = self.routine(new, member)
        if not actual.is_readable:
            results = union(each.result for each in actual.signatures or [ANY_CALL])
            actual = replace(actual, signatures=(replace(ANY_CALL, result=results),))
        if new.name == "__new__" and (cls := new.owner.as_class):  # A metaclass has no `Self`.
            made = instance(cls) if cls.derives_from("type") else unknown("Self")
            actual = replace(
                actual, signatures=tuple(replace(e, result=made) for e in actual.signatures)
            )
        marks = [each for each in (member.ask("marks") if member else ()) if each != "deprecated"]
        return self.functions.function(new.name, actual, role, marks, self.doc(member))


def enum_member(cls: RuntimeClass, name: str) -> str:
    value = (cls.enum or {}).get(name) or "..."
    is_plain = len(value) <= _LONGEST_VALUE and literal_value(value) is not NoLiteral.UNSTATED
    return f"{name} = {expression(ast.parse(value, mode='eval').body) if is_plain else '...'}"


def _is_field(new: NewMember) -> bool:
    """Its place and its default make the constructor, so a line at the end would mislead."""
    cls = new.owner.as_class
    if cls is None or not cls.is_record:
        return False
    member = cls.member(new.name)
    is_item = member is not None and member.type.name == "_tuplegetter"
    return is_item or any(new.name in each.declared for each in cls.mro)


def _is_type_construct(member: Object) -> bool:
    """A plain class or variable would say something else than these do."""
    if cls := member.as_class:
        return cls.is_record or cls.is_protocol or cls.derives_from("typing.Generic")
    return member.role is Role.VALUE and member.ask("as_type") != "?"


def _would_hide(place: Place, name: str) -> bool:
    """Whether the stub uses the name there for something else, such as the builtin `list`."""
    if name.encode() not in place.module.source.data:
        return False
    uses = (node for node in ast.walk(place.node) if isinstance(node, ast.Name))
    is_resolved = hasattr(builtins, name) or name in place.module.names.bindings
    return is_resolved and any(n.id == name and isinstance(n.ctx, ast.Load) for n in uses)
