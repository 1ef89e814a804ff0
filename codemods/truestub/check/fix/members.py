"""Write the declaration of a member that a stub lacks."""

from __future__ import annotations

import ast
import builtins
import keyword
from collections.abc import Iterator

from truestub.check.compare.attributes import stated_type
from truestub.check.compare.functions import CONSTRUCTORS
from truestub.check.corrections import NewMember
from truestub.check.fix.classes import body_margin, enum_accessors, getter
from truestub.check.fix.printer import Place, StubPrinter
from truestub.check.runtime.callables import Routine, constructor, member_routine, routine
from truestub.check.runtime.objects import ROUTINES, Object, Role, RuntimeClass
from truestub.check.signatures import Kind, Parameter, Signature, with_markers
from truestub.check.types.reading import Reader
from truestub.check.types.relations import Relations
from truestub.check.types.running import (
    UNKNOWN,
    instance,
    is_a,
)
from truestub.emit.imports import Need
from truestub.emit.layout import Layout
from truestub.emit.printer import double_quoted, subscripted
from truestub.index.scopes import Class, Function, Module
from truestub.model.types import NONE, Type, union

_ANY_CALL = Signature(
    (Parameter("args", Kind.VAR_POSITIONAL), Parameter("kwargs", Kind.VAR_KEYWORD))
)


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

    def lines(self, new: NewMember) -> list[str]:
        """Without margins. There are none for a re-export, or where it is better left out."""
        place, name, cls = new.scope, new.name, new.owner.as_class
        member = new.owner.attribute(name)
        if keyword.iskeyword(name) or _would_hide(place, name) or _is_field(new):
            return []
        if cls and name in CONSTRUCTORS:
            return self._function(new, constructor(cls, name), Role.METHOD)
        if member and (member.as_class or member.role in ROUTINES):
            if (other := self._declared_elsewhere(new, member)) is not None:
                return other
        if member and _is_type_construct(member):
            return []
        if member and member.as_class:
            return self._class(new, member)
        if member and cls and member.role in ROUTINES:
            return self._function(new, member_routine(member), member.role)
        if member and not cls and (member.role in ROUTINES or member.is_callable):
            if member.role in ROUTINES or routine(member).is_readable:
                return self._function(new, routine(member), Role.FUNCTION)
        return self._variable(new, member)

    def _class(self, new: NewMember, member: Object) -> list[str]:
        """Later rounds find its bases and members missing, and make any other name an alias."""
        cls, is_first = member.as_class, member not in self._new_classes
        self._new_classes.add(member)
        if is_first and cls and cls.enum is not None and cls.binder:
            body = enum_accessors(self._printer)
            return ["", f"class {new.name}:", *self._layout.indented(body), ""]
        return ["", f"class {new.name}: ...", ""] if is_first else []

    def _declared_elsewhere(self, new: NewMember, member: Object) -> list[str] | None:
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
        place, name, cls = new.scope, new.name, new.owner.as_class
        if cls and cls.enum and name in cls.enum and isinstance(place, Class):
            if self._bridge.hierarchy.derives_from(place, "enum.Enum"):
                return [f"{name} = {double_quoted(cls.enum[name] or '...')}"]
        type_ = stated_type(self._reader, name, new.owner, member)
        is_known = member and member.role is Role.VALUE and member.type.fullname != "NoneType"
        type_ = instance(member.type) if member and is_known and type_ == UNKNOWN else type_
        text = self._printer.text(_result(type_))
        if member and member.role is Role.PROPERTY:
            if member.ask("accessors")["is_settable"] is False:
                return getter(self._printer, name, text)
        elif cls and member and not cls.has_dict and member.role is not Role.DESCRIPTOR:
            text = subscripted(self._printer.typing("ClassVar"), [text])
        return [f"{name}: {text}"]

    def _function(self, new: NewMember, actual: Routine, role: Role) -> list[str]:
        place, name = new.scope, new.name
        actual = self._reader.typed(actual)
        signatures = (
            list(_distinct(actual, self._bridge.relations)) if actual.is_readable else [_ANY_CALL]
        )
        marks = [self._printer.typing("overload")] if len(signatures) > 1 else []
        receiver = "cls" if role is Role.CLASS_METHOD or name == "__new__" else "self"
        if role is Role.CLASS_METHOD:
            marks.append(self._printer.builtin("classmethod"))
        elif role is not Role.METHOD:
            receiver = ""
            marks += [self._printer.builtin("staticmethod")] if isinstance(place, Class) else []
        head = f"{'async ' * (actual.flow == 'async')}def {name}"
        lines: list[str] = []
        for signature in signatures:
            lines += (f"@{mark}" for mark in marks)
            parts = self._parameters(signature, receiver)
            tail = f" -> {self._result(new, signature)}: ..."
            lines += self._layout.signature(head, parts, tail)
        return lines

    def _result(self, new: NewMember, signature: Signature) -> str:
        if new.name == "__init__":
            return "None"
        if new.name == "__new__":
            return self._printer.typing("Self")
        return self._printer.text(_result(signature.result))

    def _parameters(self, signature: Signature, receiver: str) -> list[str]:
        kinds, parts = [each.kind for each in signature.parameters], []
        for each in signature.parameters:
            name = each.label + "_" * (keyword.iskeyword(each.name) or each.name == receiver)
            type_ = each.type
            if each.default and each.default.value is None and type_ != UNKNOWN:
                type_ = union((type_, NONE))
            default = f" = {self._printer.default(each.default, type_)}" if each.default else ""
            parts.append(f"{name}: {self._printer.text(type_)}{default}")
        # Bindings allow a required parameter after an optional one, and Python does not.
        required = [i for i, each in enumerate(signature.positional) if each.is_required]
        for position in range(max(required, default=0)):
            parts[position] = parts[position].partition(" = ")[0]
        if receiver:
            is_closed = Kind.POSITIONAL_ONLY in kinds
            kinds.insert(0, Kind.POSITIONAL_ONLY if is_closed else Kind.POSITIONAL_OR_KEYWORD)
            parts.insert(0, receiver)
        return with_markers(kinds, parts)


def _is_record(cls: RuntimeClass) -> bool:
    is_named_tuple = cls.derives_from("tuple") and cls.has("_fields")
    return is_named_tuple or cls.is_typed_dict or cls.has("__dataclass_fields__")


def _is_field(new: NewMember) -> bool:
    """Its place and its default make the constructor, so a line at the end would mislead."""
    cls = new.owner.as_class
    if cls is None or not _is_record(cls):
        return False
    member = cls.member(new.name)
    is_item = member is not None and member.type.name == "_tuplegetter"
    return is_item or any(new.name in each.declared for each in cls.mro)


def _is_type_construct(member: Object) -> bool:
    """A plain class or variable would say something else than these do."""
    if cls := member.as_class:
        return _is_record(cls) or cls.is_protocol or cls.derives_from("typing.Generic")
    return member.role is Role.VALUE and member.ask("as_type") != "?"


def _result(type_: Type) -> Type:
    """A native `object` is a result that nobody described."""
    return UNKNOWN if is_a(type_, "object") else type_


def _distinct(actual: Routine, relations: Relations) -> Iterator[Signature]:
    """The overloads, narrowest first where a checker would never get past a wider one."""

    def hides(first: Signature, second: Signature) -> bool:
        pairs = list(zip(first.parameters, second.parameters, strict=False))
        has_rest = all(not each.is_required for each in first.parameters[len(pairs) :])
        return (
            has_rest
            and len(pairs) == len(second.parameters)
            and all(
                relations.fits(narrow.type, wide.type)
                and (narrow.is_required or not wide.is_required)
                and (narrow.name == wide.name or narrow.kind is Kind.POSITIONAL_ONLY)
                for wide, narrow in pairs
            )
        )

    ordered: list[Signature] = []
    for signature in actual.signatures:
        wider = next((i for i, each in enumerate(ordered) if hides(each, signature)), len(ordered))
        if wider == len(ordered) or not hides(signature, ordered[wider]):
            ordered.insert(wider, signature)
    return iter(ordered)


def _would_hide(place: Place, name: str) -> bool:
    """Whether the stub uses the name there for something else, such as the builtin `list`."""
    if name.encode() not in place.module.source.data:
        return False
    uses = (node for node in ast.walk(place.node) if isinstance(node, ast.Name))
    is_resolved = hasattr(builtins, name) or name in place.module.names.bindings
    return is_resolved and any(n.id == name and isinstance(n.ctx, ast.Load) for n in uses)
