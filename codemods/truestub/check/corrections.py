"""Changes that would make a stub right, as plain values. A finding carries at most one."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from truestub.check.runtime.objects import Object, RuntimeClass
from truestub.check.signatures import Default, Kind, Parameter, Signature
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.model.types import Type


@dataclass(frozen=True)
class Rename:
    name: str
    new_name: str


@dataclass(frozen=True)
class SetKind:
    names: tuple[str, ...]
    kind: Kind


@dataclass(frozen=True)
class SetDefault:
    name: str
    default: Default | None


@dataclass(frozen=True)
class Add:
    parameter: Parameter


@dataclass(frozen=True)
class Remove:
    name: str


@dataclass(frozen=True)
class Reorder:
    """Take the order of `HeaderChange.order`."""


@dataclass(frozen=True)
class SetResult:
    type: Type


@dataclass(frozen=True)
class Narrow:
    """Take parts out of a parameter's type. If none would be left, it becomes `actual`."""

    name: str
    refused: tuple[Type, ...]
    actual: Type


@dataclass(frozen=True)
class Widen:
    name: str | None  # Of a parameter, or None for the result.
    added: Type


Step = Rename | SetKind | SetDefault | Add | Remove | Reorder | SetResult | Narrow | Widen


@dataclass(frozen=True)
class HeaderChange:
    scope: Function
    step: Step
    order: tuple[str, ...] = ()  # The runtime's parameters, by their names in the stub if any.


@dataclass(frozen=True)
class BaseChange:
    scope: Class
    remove: tuple[ast.expr, ...]
    add: tuple[RuntimeClass, ...]
    members: tuple[NewMember, ...] = ()  # What works, and would be lost with the removed bases.


@dataclass(frozen=True)
class NoEnum:
    """Declare a pybind11 enumeration as the plain class that it is."""

    scope: Class
    base: ast.expr


@dataclass(frozen=True)
class NewMember:
    scope: Module | Class
    name: str
    owner: Object


@dataclass(frozen=True)
class Export:
    scope: Module
    name: str


@dataclass(frozen=True)
class NewOverload:
    scope: Function  # The last of those that the stub has.
    signature: Signature


@dataclass(frozen=True)
class RemoveOverload:
    scope: Function


@dataclass(frozen=True)
class NewSetter:
    scope: Function  # The getter.
    member: Object


@dataclass(frozen=True)
class ToProperty:
    scope: Scope
    name: str
    node: ast.AST


@dataclass(frozen=True)
class MarkOptional:
    """Say that some builds lack a name, if the package's own code expects that."""

    scope: Module
    name: str
    line: int


DeclarationChange = NewOverload | RemoveOverload | NewSetter | ToProperty
Correction = (
    HeaderChange | BaseChange | NoEnum | NewMember | Export | DeclarationChange | MarkOptional
)
