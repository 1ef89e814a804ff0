"""Hold a stub against the traced calls of its extension module."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.check.compare.context import Context
from truestub.check.compare.functions import CONSTRUCTORS
from truestub.check.observed.contradictions import Contradictions, call_at
from truestub.check.observed.natives import Call
from truestub.check.runtime.objects import Role
from truestub.check.stubs.declarations import (
    Declared,
    declared_function,
    setter_of,
    signature_of,
    site_of,
    takes_receiver,
)
from truestub.check.types.running import shown
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function, Module
from truestub.index.syntax import parameters
from truestub.observe.tracer.operations import CALL, GET, SET


def compare_call(context: Context, found: Contradictions, stubs: list[Module], call: Call) -> None:
    for symbol in dict.fromkeys(_declarations(context, stubs, call)):
        if not isinstance(symbol, Function | Variable) or symbol.module.path not in context.checked:
            continue
        value = call.arguments[0] if call.use == SET and call.arguments else call.result
        if isinstance(symbol, Variable):
            if call.use != CALL:
                slot = found.variable(symbol.bindings[0], symbol.name, call.use == SET)
                found.hold([slot], value, call.place)
            continue
        declared = declared_function(context.index, symbol)
        if declared.is_opaque or (declared.role is Role.PROPERTY) == (call.use == CALL):
            continue
        if call.use == GET:
            found.hold([found.result(declared.variants[0])], value, call.place)
        elif call.use == CALL:
            _compare_arguments(context, found, declared, call)
        elif setter := setter_of(context.index, symbol):
            slot = found.parameter(setter, parameters(setter.node)[-1].arg)
            found.hold([slot], value, call.place)


def _declarations(context: Context, stubs: list[Module], call: Call) -> Iterator[Symbol | None]:
    """A method is sought as a checker would seek it, from the class of the receiver."""
    cls = call.owner.as_class
    if cls is None:
        member = call.owner.members.get(call.name)
        modules = ((stub, context.runtime.module(stub.name)) for stub in stubs)
        for stub, module in modules:
            for name, each in module.members.items() if module else ():
                yield context.index.own(stub, name) if each == member else None
        return
    is_inherited = call.receiver and call.receiver.member(call.name) == cls.member(call.name)
    order = (call.receiver if call.receiver and is_inherited else cls).mro
    named = (context.bridge.declared(each, stub) for each in order for stub in stubs)
    declared = next((each for each in named if isinstance(each, Class)), None)
    names = CONSTRUCTORS if call.name == "__init__" else (call.name,)
    for base in context.hierarchy.mro(declared) if declared else ():
        if own := [context.index.own(base, name) for name in names if name in base.names.bindings]:
            yield from own
            return


def _compare_arguments(
    context: Context, found: Contradictions, declared: Declared, call: Call
) -> None:
    options = []
    for function in declared.variants:
        signature = signature_of(context.index, function, takes_receiver(declared))
        if (bound := call.bind(signature)) is not None:
            slots = [(found.parameter(function, name), seen) for name, seen in bound]
            options.append((function, slots, sum(not found.admits(*each) for each in slots)))
    first = declared.variants[0]
    if not options:
        given = [
            *map(shown, call.arguments),
            *(f"{k}={shown(t)}" for k, t in call.keywords.items()),
        ]
        passed = f"{call_at(call.place)} passed `({', '.join(given)})`"
        found.refuse(site_of(first.fullname, first), passed)
        return
    fewest = min(misfits for *_, misfits in options)
    best = [each for each in options if each[2] == fewest]
    for slot, seen in best[0][1]:
        found.hold([slot], seen, call.place)
    # What a coroutine gives is not seen.
    if first.name not in CONSTRUCTORS and not first.is_async:
        found.hold([found.result(function) for function, *_ in best], call.result, call.place)
