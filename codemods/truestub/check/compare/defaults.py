"""Hold the types of a stub's parameters against the runtime's default values."""

from __future__ import annotations

from collections.abc import Sequence

from truestub.check.compare.context import Context
from truestub.check.compare.overloads import Match
from truestub.check.corrections import HeaderChange, Widen
from truestub.check.runtime.callables import Dialect
from truestub.check.signatures import Default, Kind, NoLiteral, Parameter
from truestub.check.stubs.declarations import Declared, site_of
from truestub.check.types.running import instance, literal
from truestub.index.scopes import Function
from truestub.model.types import Literal, Type, members


def compare_defaults(
    context: Context, symbol: str, declared: Declared, dialect: Dialect, matches: Sequence[Match]
) -> None:
    """It is enough if one overload admits the value."""
    uses: dict[tuple[str, str], list[tuple[Function, Parameter, Default]]] = {}
    for function, match in zip(declared.variants, matches, strict=True):
        for own, actual in match.pairs if match.partners else ():
            # Under another name, it may be another parameter.
            is_same = own.name == actual.name or Kind.POSITIONAL_ONLY in (own.kind, actual.kind)
            is_same &= own.name.isidentifier()  # Otherwise it is a part of `*args`.
            if (
                is_same
                and actual.default
                and _can_be_passed(context, actual, actual.default, dialect)
            ):
                use = (function, own, actual.default)
                uses.setdefault((actual.name, actual.default.text), []).append(use)
    for group in uses.values():
        function, own, default = group[0]
        types = [context.bridge.parameter(each, parameter.name) for each, parameter, _ in group]
        values = [default.value]
        if dialect is not Dialect.PYTHON and default.value in (0, 1):  # C's booleans.
            values += [bool(default.value), int(bool(default.value))]
        if any(context.relations.admits_constant(t, repr(v)) for t in types for v in values):
            continue
        # A default that the stub lacks or misstates has a finding already.
        if own.default and not own.default.contradicts(default):
            added = _type_of(context, default.value, types[0]) if len(group) == 1 else None
            change = HeaderChange(function, Widen(own.name, added)) if added else None
            said = f"`{own.label}` is `{own.annotation}`"
            found = f"it defaults to `{default.text[:80]}`"
            context.report(site_of(symbol, function), "default-type", said, found, own.name, change)


def _can_be_passed(context: Context, actual: Parameter, default: Default, dialect: Dialect) -> bool:
    """In a signature that is only text, a value may stand in for the lack of one."""
    if default.member or isinstance(default.value, NoLiteral):
        return False
    if dialect is not Dialect.PYTHON and default.value is not None:  # It is shown as converted.
        if not context.relations.admits_constant(actual.type, repr(default.value)):
            return False
    return dialect is not Dialect.TEXT or default.value not in (None, -1, (), [], {}, "", b"")


def _type_of(context: Context, value: object, declared: Type) -> Type | None:
    """What to add to the declared type, unless the value is a collection of unknown items."""
    if isinstance(value, tuple | list | set | dict):
        return None
    cls = context.runtime.builtin(type(value).__name__)
    is_choice = any(isinstance(e, Literal) and e.base.cls == cls.ref for e in members(declared))
    return literal(repr(value), cls) if is_choice else instance(cls)
