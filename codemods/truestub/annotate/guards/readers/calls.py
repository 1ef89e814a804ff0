"""Where an argument goes: to a parameter, to a field, or to code that cannot be followed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from truestub.annotate.guards.readers import known, standard
from truestub.annotate.guards.readers.objects import (
    UNKNOWN,
    Callee,
    Foreign,
    Home,
    Object,
    Objects,
    Value,
    Values,
)
from truestub.annotate.guards.readers.taint import (
    ANY_MEMBER,
    PUBLIC_MEMBER,
    Effect,
    Form,
    Read,
    Slot,
    Taint,
)
from truestub.annotate.guards.readers.uses import Uses
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import callee_of, dotted
from truestub.project.settings import Settings


class Handed(NamedTuple):
    """A value that is given to what `head` stands for. `call` is None for a decorator."""

    scope: Scope
    head: ast.expr
    call: ast.Call | None
    slot: Slot
    taint: Taint


class Binds(NamedTuple):
    """The value becomes that of a function's parameter, or of a class's field."""

    scope: Function | Class
    name: str
    taint: Taint


Step = Binds | Read | Taint  # A taint is that of the call's result.


class Calls:
    def __init__(
        self, hierarchy: Hierarchy, objects: Objects, uses: Uses, settings: Settings
    ) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self._objects, self._uses, self._settings = objects, uses, settings

    def steps(self, handed: Handed) -> Iterator[Step]:
        scope, head, _, _, taint = handed
        callee, values = callee_of(head), self._objects.of(scope, head)
        names = {_name(each) for each in (*values, *self._objects.of(scope, callee))}
        names.add(self._index.written_name(scope, callee))
        written = dotted(callee) or ast.unparse(callee)
        if known.matches({*names, written}, self._settings.safe_decorators):
            return
        is_told = known.matches({*names, written}, self._settings.runtime_decorators)
        if is_told or known.matches(names, known.COMPILERS + known.TYPE_CHECKERS + known.BY_PROXY):
            yield from _whole(written, taint, ANY_MEMBER, "forward")
            return
        for value in values:
            yield from self._into(value, handed, written)
        if known.matches([self._index.written_name(scope, callee)], known.HARMLESS):
            return
        if isinstance(head, ast.Attribute) and all(isinstance(v, Foreign) for v in values):
            if not values or UNKNOWN in values:
                yield from self._into_any_method(head, handed, written)
        elif UNKNOWN in values or (not values and self._is_unknown(scope, callee)):
            yield from _unseen(written, handed)

    def _into(self, value: Value, handed: Handed, written: str) -> Iterator[Step]:
        _, _, call, slot, taint = handed
        if isinstance(value, Callee):
            yield from binds(value, slot, taint)
        elif isinstance(value, Class):
            yield from self._into_class(value, handed, written)
        elif isinstance(value, Object):
            for each in self._objects.member(value, "__call__"):
                yield from () if isinstance(each, Object) else self._into(each, handed, written)
        elif isinstance(value, Foreign) and value.home is Home.STDLIB:
            for done in standard.of_call(value.name, call, slot, taint):
                yield done if isinstance(done, Taint) else Read(written, taint.member, done)
        elif isinstance(value, Foreign) and value is not UNKNOWN:
            yield from _into_absent(value, handed, written)

    def _into_class(self, cls: Class, handed: Handed, written: str) -> Iterator[Step]:
        makers = [
            each
            for name in ("__init__", "__new__")
            for each in self._objects.member(Object(cls), name)
        ]
        own = [each.function for each in makers if isinstance(each, Callee)]
        for function in own:
            yield from binds(Callee(function, 1), handed.slot, handed.taint)
        if own:
            return
        lineage = self._objects.lineage(cls)[::-1]
        fields = {n: c for c in lineage for n, b in c.names.bindings.items() if b[0].annotation}
        name = (
            handed.slot
            if isinstance(handed.slot, str)
            else dict(enumerate(fields)).get(handed.slot)
        )
        if name in fields:  # As in a dataclass.
            yield Binds(fields[name], name, handed.taint)
        for each in makers:
            if isinstance(each, Foreign) and each.home is Home.MISSING:
                yield from _into_absent(each, handed, written)

    def _into_any_method(self, head: ast.Attribute, handed: Handed, written: str) -> Iterator[Step]:
        if head.attr in known.REGISTERS:
            yield from _whole(written, handed.taint, "__init__", "__call__")
        elif head.attr in ("getter", "setter", "deleter"):
            return
        elif handed.call is None or head.attr not in self._plain_methods:
            receivers: Values = self._objects.of(handed.scope, head.value)
            for each in self._uses.namesakes(head.attr, receivers):
                yield from binds(each, handed.slot, handed.taint)
            yield from _unseen(written, handed)

    def _is_unknown(self, scope: Scope, node: ast.expr) -> bool:
        values = self._objects.of(scope, node)
        return not values or UNKNOWN in values

    @cached_property
    def _plain_methods(self) -> set[str]:
        classes = map(self._index.stdlib_class, known.PLAIN_CLASSES)
        lineages = (each for cls in classes for each in self._hierarchy.mro(cls))
        return {name for each in lineages for name in each.names.bindings}


def binds(callee: Callee, slot: Slot, taint: Taint) -> Iterator[Binds]:
    function = callee.function
    args = function.node.args
    positional = [each.arg for each in (*args.posonlyargs, *args.args)]
    if isinstance(slot, str):
        if any(each.arg == slot for each in (*args.args, *args.kwonlyargs)):
            yield Binds(function, slot, taint)
        elif args.kwarg:
            yield Binds(function, args.kwarg.arg, taint.contained(slot))
    elif (position := slot + callee.filled) < len(positional):
        yield Binds(function, positional[position], taint)
    elif args.vararg:
        yield Binds(function, args.vararg.arg, taint.contained(position - len(positional)))


def _into_absent(value: Foreign, handed: Handed, written: str) -> Iterator[Read]:
    names, taint = [value.name], handed.taint
    if known.matches(names, known.COMMAND_LINES):
        for member in ("__init__", PUBLIC_MEMBER) if taint.has_members else (taint.member,):
            yield Read(written, member, Effect.PARAMETERS)
    elif known.matches(names, known.READERS):
        yield from _whole(written, taint, "__init__", "__call__")
    elif not known.matches(names, known.HARMLESS):
        if value.home is Home.MISSING or handed.call is None:
            yield from _unseen(written, handed)


def _whole(reader: str, taint: Taint, of_class: str, of_instance: str) -> Iterator[Read]:
    """It acts on all annotations of a function, or of these members."""
    member = {Form.CLASS: of_class, Form.INSTANCE: of_instance}.get(taint.form, taint.member)
    if not taint.calls:
        is_signature = member in ("__init__", "__call__")
        yield Read(reader, member, Effect.PARAMETERS if is_signature else Effect.BOTH)


def _unseen(reader: str, handed: Handed) -> Iterator[Read]:
    taint = handed.taint
    if taint.form is Form.HINTS:
        yield Read(reader, taint.member, Effect.BOTH)
    elif taint.form is Form.FUNCTION and not taint.calls and taint.slot is None:
        yield Read(reader, taint.member, Effect.UNSEEN if handed.call else Effect.UNSEEN_DECORATOR)


def _name(value: Value) -> str:
    if isinstance(value, Class | Module):
        return value.fullname
    if isinstance(value, Foreign):
        return value.name
    return (value.cls if isinstance(value, Object) else value.function).fullname
