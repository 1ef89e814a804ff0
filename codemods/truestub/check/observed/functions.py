"""Hold a Python function's own annotations, and its stub, against its traces."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Literal

from truestub.check.compare.context import Context
from truestub.check.observed.contradictions import Contradictions, Slot
from truestub.check.runtime.objects import Role
from truestub.check.signatures import NoLiteral, literal_value
from truestub.check.stubs.declarations import (
    declared_function,
    decorators,
    has_unknown_decorator,
    setter_of,
)
from truestub.check.types.running import arguments
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Function, Module
from truestub.index.syntax import default_of, dotted, first_line, parameters
from truestub.model.types import Type
from truestub.observe.tracer.recorder import RETURNS, TAKES, YIELDS
from truestub.project.discovery import is_test_file
from truestub.project.errors import Failure
from truestub.traces.fingerprints import outline
from truestub.traces.reading import STALE, Place, Shape, Traced, Traces


def traced_modules(traces: Traces, package: str) -> dict[str, list[Traced]]:
    """The traced functions of a top-level package, by the name of their module."""
    found: dict[str, list[Traced]] = {}
    for each in sorted(traces.functions):
        parts = PurePosixPath(each.path).with_suffix("").parts
        starts = [i for i, part in enumerate(parts) if part == package]
        # The project's own folder is often named after the package.
        for start in starts:
            if not is_test_file(PurePosixPath(*PurePosixPath(each.path).parts[start:])):
                found.setdefault(".".join(parts[start:]).removesuffix(".__init__"), []).append(each)
    return found


class FunctionTraces:
    def __init__(self, context: Context, found: Contradictions, source: Module) -> None:
        self._context, self._found, self._source = context, found, source
        self._values = found.values

    def compare(self, versions: list[Traced], stub: Module | None) -> Iterator[Failure]:
        """Yields a warning for each function that has changed since."""
        lines = {(qualname, mark): line for line, _, qualname, mark in outline(self._source.source)}
        functions = {first_line(each.node): each for each in self._source.functions}
        current = set()
        for each in versions:
            function = functions.get(lines.get((each.qualname, each.fingerprint), 0))
            if function and function.qualname == each.qualname:
                current.add(each.qualname)
                self._compare(each, function, stub)
        stale = {each.qualname for each in versions} - current
        for function in {f.qualname: f for f in functions.values() if f.qualname in stale}.values():
            message = f"`{function.qualname}` has changed {STALE}"
            yield Failure(self._source.path, "stale-trace", message, function.node.lineno)

    def _compare(self, traced: Traced, function: Function, stub: Module | None) -> None:
        index = self._context.index
        is_checked = "no_type_check" not in decorators(index, function)
        groups = [[function]] * is_checked
        # A stub describes what the decorators make of the function.
        symbol = None if has_unknown_decorator(index, function) else self._in_stub(function, stub)
        if isinstance(symbol, Function):
            groups.append(self._variants(function, symbol))
        for (event, name), shapes in sorted(self._values.traces.functions[traced].items()):
            for shape in sorted(shapes, key=repr) if event in (TAKES, RETURNS, YIELDS) else ():
                seen, place = self._values.type_of(shape), self._place(traced, event, name, shape)
                if place is False or (
                    event == TAKES and self._may_be_default(function, name, seen)
                ):
                    continue
                for group in groups:
                    slots = [self._slot(function, each, event, name) for each in group]
                    self._found.hold(slots, seen, place)
                if isinstance(symbol, Variable) and event == RETURNS:
                    if decorators(index, function) & {"property", "cached_property"}:
                        slot = self._found.variable(symbol.bindings[0], symbol.name, False)
                        self._found.hold([slot] * (not function.yields), seen, place)

    def _place(
        self, traced: Traced, event: str, name: str, shape: Shape
    ) -> Place | Literal[False] | None:
        """False for a result that came only from calls with a test double."""
        sightings = self._values.traces.sightings[traced, event, name, shape]
        real = [
            e for e in sightings if event == TAKES or not any(map(self._values.is_double, e.given))
        ]
        return min((each.place for each in real if each.place), default=None) if real else False

    def _in_stub(self, function: Function, stub: Module | None) -> Symbol | None:
        symbol: Symbol | None = stub
        for name in function.qualname.split("."):
            symbol = (
                None
                if isinstance(symbol, Function)
                else self._context.index.attribute(symbol, name)
            )
        is_own = (
            isinstance(symbol, Function | Variable) and symbol.module.path in self._context.checked
        )
        return symbol if is_own else None

    def _variants(self, function: Function, symbol: Function) -> list[Function]:
        index = self._context.index
        declared, marks = declared_function(index, symbol), decorators(index, function)
        if declared.is_opaque or "deleter" in marks or "overload" in marks:
            return []
        if "setter" in marks:
            return list(filter(None, [setter_of(index, symbol)]))
        is_property = bool(marks & {"property", "cached_property"})
        return declared.variants if is_property == (declared.role is Role.PROPERTY) else []

    def _slot(self, function: Function, declared: Function, event: str, name: str) -> Slot | None:
        if event == TAKES:
            own, others = ([a.arg for a in parameters(f.node)] for f in (function, declared))
            is_renamed = name not in others and name in own and len(own) == len(others)
            return self._found.parameter(declared, others[own.index(name)] if is_renamed else name)
        slot = self._found.result(declared)
        if slot is None or not function.yields:
            return slot if event == RETURNS and function.is_async == declared.is_async else None
        cls = self._context.relations.class_of(slot.type)
        is_iterable = cls is not None and cls.module == "collections.abc" and arguments(slot.type)
        if event != YIELDS or not is_iterable:
            return None
        return slot._replace(type=arguments(slot.type)[0], verb="yielded")

    def _may_be_default(self, function: Function, name: str, seen: Type) -> bool:
        """A trace cannot tell a default, which may be a mere sentinel, from an argument."""
        arg = next((each for each in parameters(function.node) if each.arg == name), None)
        node = default_of(function.node, arg) if arg else None
        if node is None:
            return False
        runtime, value = self._context.runtime, literal_value(ast.unparse(node))
        if not isinstance(value, NoLiteral):
            return self._context.relations.class_of(seen) is runtime.builtin(type(value).__name__)
        named = runtime.lookup(self._source.name, dotted(node) or "")
        return (
            named is None
            or named.is_callable
            or self._context.relations.class_of(seen) is named.type
        )
