"""Gather what the calls contradict in each declaration, and report it once."""

from __future__ import annotations

import ast
from collections import defaultdict
from typing import NamedTuple

from truestub.check.compare.context import Context
from truestub.check.corrections import HeaderChange, Widen
from truestub.check.findings import Site
from truestub.check.observed.values import Values, merged
from truestub.check.stubs.declarations import declared_function, site_of
from truestub.check.types.running import shown
from truestub.index.scopes import Binding, Function, Scope
from truestub.index.syntax import parameters
from truestub.model.types import Type
from truestub.traces.reading import Place


class Slot(NamedTuple):
    """One annotation, or the part of it that `type` stands for."""

    declaration: Function | Binding
    symbol: str
    parameter: str | None  # None for a result.
    node: ast.expr
    type: Type
    verb: str = "returned"


class Contradictions:
    def __init__(self, context: Context, values: Values) -> None:
        self._context, self.values = context, values
        self._seen: dict[Slot, list[tuple[Type, Place | None]]] = defaultdict(list)
        self._refused: dict[Site, str] = {}
        self.compared: set[str] = set()

    def parameter(self, function: Function, name: str) -> Slot | None:
        node = next((a.annotation for a in parameters(function.node) if a.arg == name), None)
        type_ = self._context.bridge.read(function, node)
        return Slot(function, function.fullname, name, node, type_, "passed") if node else None

    def result(self, function: Function) -> Slot | None:
        node = function.node.returns
        type_ = self._context.bridge.read(function, node)
        return Slot(function, function.fullname, None, node, type_) if node else None

    def variable(self, binding: Binding, name: str, is_set: bool) -> Slot | None:
        node, symbol = binding.annotation, f"{binding.scope.fullname}.{name}"
        type_, verb = self._context.bridge.read(binding.scope, node), "set" if is_set else "read"
        return Slot(binding, symbol, name if is_set else None, node, type_, verb) if node else None

    def admits(self, slot: Slot | None, seen: Type) -> bool:
        return slot is None or self.values.fits(seen, slot.type)

    def hold(self, slots: list[Slot | None], seen: Type, place: Place | None) -> None:
        """It is enough if one of them, as in one of several overloads, admits the value."""
        self.compared.update(each.symbol for each in slots if each)
        if slots and slots[0] and not any(self.admits(each, seen) for each in slots):
            self._seen[slots[0]].append((seen, place))

    def refuse(self, site: Site, call: str) -> None:
        """For a call that worked, and that no signature takes."""
        self._refused.setdefault(site, call)

    def report(self) -> None:
        for site, call in self._refused.items():
            self._context.report(site, "observed-argument", "has no such signature", call)
        for slot, sightings in self._seen.items():
            seen, place = sightings[0]
            text, name = ast.unparse(slot.node), slot.parameter
            said = f"`{name}` is `{text}`" if name else f"returns `{text}`"
            said = said if isinstance(slot.declaration, Function) else f"it is `{text}`"
            found = f"{call_at(place)} {slot.verb} `{shown(seen)}`"
            code = "observed-argument" if name else "observed-result"
            change = self._widening(slot, merged(each for each, _ in sightings))
            self._context.report(_site(slot), code, said, found, name or "", change)

    def _widening(self, slot: Slot, seen: Type) -> HeaderChange | None:
        """Source files are left alone. So are overloads, since any might be the wrong one."""
        function = slot.declaration
        if not isinstance(function, Function) or not function.module.is_stub:
            return None
        is_single = len(declared_function(self._context.index, function).variants) == 1
        added = self.values.addition(seen, slot.type) if is_single else None
        is_whole = slot.verb != "yielded"
        return HeaderChange(function, Widen(slot.parameter, added)) if added and is_whole else None


def call_at(place: Place | None) -> str:
    return f"the call at {place.path}:{place.line}" if place else "a call"


def _site(slot: Slot) -> Site:
    own = slot.declaration
    scope: Scope = own if isinstance(own, Function) else own.scope
    return site_of(slot.symbol, scope, own.node)
