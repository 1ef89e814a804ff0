"""Compare a declared function or method with the callable behind it."""

from __future__ import annotations

import ast
from dataclasses import replace

from truestub.check.compare.context import Context
from truestub.check.compare.defaults import compare_defaults
from truestub.check.compare.overloads import Match, Overloads
from truestub.check.compare.parameters import Fault, Refusals
from truestub.check.corrections import (
    HeaderChange,
    Narrow,
    NewOverload,
    RemoveOverload,
    Rename,
    SetDefault,
    SetResult,
)
from truestub.check.findings import Site
from truestub.check.runtime.callables import Dialect, Routine
from truestub.check.signatures import Signature
from truestub.check.stubs.declarations import Declared, signature_of, site_of, takes_receiver
from truestub.check.types.conversions import Acceptance
from truestub.check.types.running import (
    UNKNOWN,
    is_a,
    shown,
)
from truestub.index.scopes import Function
from truestub.index.syntax import parameters
from truestub.model.types import Type, members

CONSTRUCTORS = ("__init__", "__new__")
_TAKE_KEYWORDS = (*CONSTRUCTORS, "__call__", "__init_subclass__", "__post_init__", "__prepare__")
_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and or xor"
COMPARISONS = frozenset(f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge"))
OPERATORS = frozenset(
    f"__{side}{name}__" for name in _ARITHMETIC.split() for side in ("", "r", "i")
)


def compare_function(context: Context, symbol: str, declared: Declared, actual: Routine) -> None:
    first = declared.variants[0]
    context.tally.callables += 1
    whole = actual.implementation
    if whole and len(declared.variants) == 1 and not whole.says_nothing:
        actual = replace(actual, signatures=(whole,))
    actual = context.reader.typed(actual)
    if declared.is_opaque or not actual.is_readable:
        context.tally.unreadable.append(site_of(symbol, first))
    if declared.is_opaque:
        return
    overloads = matched(context, declared, actual) if actual.is_readable else None
    unmatched = [Match([*actual.signatures]) for _ in declared.variants]
    matches = overloads.matches if overloads else unmatched
    for function, match in zip(declared.variants, matches, strict=True):
        site = site_of(symbol, function)
        if overloads and not match.partners:
            own = signature_of(context.index, function, takes_receiver(declared))
            said = f"has an overload `({', '.join(each.label for each in own.parameters)})`"
            found = f"takes only {_listed(actual)}"
            subject = ", ".join(each.label for each in own.parameters)
            removal = RemoveOverload(function) if actual.dialect.is_binding else None
            context.report(site, "extra-overload", said, found, subject, removal)
            continue
        for fault in match.faults:
            is_sure = fault.is_unsound and fault.code != "default-value"
            if is_sure or not _is_overstated(context, function, actual, fault):
                is_doubtful = _is_replaced(context, function, match, fault)
                # The source's annotation may be the wrong one, and a binding's cannot.
                is_doubtful |= isinstance(fault.step, Narrow) and not actual.dialect.is_binding
                step = None if is_doubtful else fault.step
                change = HeaderChange(function, step, match.order) if step else None
                context.report(site, fault.code, fault.stub, fault.runtime, fault.subject, change)
        if function.name not in CONSTRUCTORS:
            _compare_result(context, site, function, actual, match)
    for missing in overloads.missing() if overloads and first.name not in COMPARISONS else ():
        subject = ", ".join(each.label for each in missing.parameters)
        site = site_of(symbol, first)
        added = NewOverload(declared.variants[-1], missing)
        found = f"has `{missing}`"
        context.report(site, "missing-overload", "lacks an overload", found, subject, added)
    compare_defaults(context, symbol, declared, actual.dialect, matches)


def _is_overstated(context: Context, function: Function, actual: Routine, fault: Fault) -> bool:
    """Whether a C signature may allow more than its function does."""
    if actual.is_slot:  # It shows the most that any class takes there.
        return True
    step = fault.step
    if actual.dialect is not Dialect.TEXT or not isinstance(step, SetDefault) or not step.default:
        return False
    # None often stands in for a default that does not exist.
    parts = members(context.bridge.parameter(function, step.name))
    is_optional = any(each == UNKNOWN or is_a(each, "NoneType", "object") for each in parts)
    return step.default.value is None and not is_optional


def _is_replaced(context: Context, function: Function, match: Match, fault: Fault) -> bool:
    """Whether the runtime's default shows that a new name is another parameter altogether."""
    step = fault.step
    if not isinstance(step, Rename):
        return False
    default = next(p.default for p in match.partners[0].parameters if p.name == step.new_name)
    if default is None or not isinstance(default.value, int | float | str | bytes):
        return False
    cls = context.runtime.builtin(type(default.value).__name__)
    return not context.relations.admits(
        context.bridge.parameter(function, step.name), cls, repr(default.value)
    )


def matched(context: Context, declared: Declared, actual: Routine) -> Overloads:
    name = declared.variants[0].name
    is_typed = any(p.annotation for each in actual.signatures for p in each.parameters)
    is_typed |= len(actual.signatures) > 1
    stubs = [_signature(context, each, declared, is_typed) for each in declared.variants]
    is_special = name.startswith("__") and name.endswith("__") and name not in _TAKE_KEYWORDS
    refused: Refusals = Acceptance(context.reader, context.relations, actual.dialect).refused
    # An operator answers NotImplemented to what it does not take, and the other side has a try.
    if name in COMPARISONS or name == "__contains__":
        refused = lambda *_: []  # noqa: E731
    return Overloads(stubs, actual, context.relations, refused, by_position=is_special)


def _signature(context: Context, function: Function, declared: Declared, typed: bool) -> Signature:
    signature = signature_of(context.index, function, takes_receiver(declared))
    if not typed:
        return signature
    nodes = {arg.arg: arg.annotation for arg in parameters(function.node)}
    read = context.bridge.read
    found = tuple(replace(p, type=read(function, nodes[p.name])) for p in signature.parameters)
    return replace(signature, parameters=found, result=read(function, function.node.returns))


def _listed(actual: Routine) -> str:
    return " or ".join(f"`{each}`" for each in actual.signatures)


def _compare_result(
    context: Context, site: Site, function: Function, actual: Routine, match: Match
) -> None:
    is_stated = any(each.returns for each in match.partners)
    is_async = function.is_async and not function.yields
    if not (is_stated or is_async or actual.flow == "async"):
        return
    returns, awaited = function.node.returns, context.relations.awaited
    own: Type | None = context.bridge.read(function, returns)
    stated: Type | None = match.result if is_stated else UNKNOWN
    # Behind a wrapper or in Cython's docstring, `-> T` may be the result of an `async def`.
    is_hidden = actual.flow is None and not actual.dialect.is_binding
    if own and stated and is_hidden:
        own = own if is_async or awaited(stated) else awaited(own) or own
        stated = (awaited(stated) or stated) if is_async else stated
    elif stated and is_async and actual.flow != "async":
        # Without an annotation, only a special method is likely to hand on an awaitable.
        may_hand_on = is_stated or function.name.startswith("__a")
        stated = awaited(stated) if may_hand_on and actual.flow != "async generator" else None
    elif own and not is_async and actual.flow == "async":
        own = awaited(own)
    if own is None or stated is None:
        said = "`async def`" if is_async else _FLOWS["plain"]
        context.report(site, "async-mismatch", said, _FLOWS[actual.flow or "plain"])
    elif returns is not None and not context.relations.agrees(
        own, stated, actual.dialect.is_binding
    ):
        is_certain = match.is_exclusive or len(match.partners) > 1 or actual.dialect.is_binding
        is_certain &= is_async == (actual.flow == "async")
        is_certain &= own == context.bridge.read(function, returns)
        change = HeaderChange(function, SetResult(stated)) if is_certain else None
        said = f"returns `{ast.unparse(returns)}`"
        context.report(site, "return-type", said, f"returns `{shown(stated)}`", correction=change)


_FLOWS = {
    "plain": "a plain function",
    "async": "`async def`",
    "async generator": "an async generator, which a stub declares with a plain `def`",
}
