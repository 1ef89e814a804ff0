"""What a typed API passes to the function that it is given."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.guards.readers.places import places
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callers import bind, target_of
from truestub.index.scopes import Function, Scope
from truestub.index.syntax import parameters
from truestub.model.evidence import Evidence
from truestub.model.types import (
    NEVER,
    Signature,
    alternatives,
    is_definite,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    own = evaluator.traits.own_parameters(function)
    number = own.index(subject.arg)
    found = set()
    for signature in _expected(function, evaluator) if subject.position is not None else ():
        if isinstance(signature.params, tuple) and number < len(signature.params):
            found.add(evaluator.joins.detached(signature.params[number]))
    for type_ in found if len(found) == 1 else ():
        if is_definite(type_):
            yield subject.exactly(type_, "the function is a callback that is given this")


def _expected(function: Function, evaluator: Evaluator) -> Iterator[Signature]:
    for scope, call, value in _handed(function, evaluator):
        target = target_of(evaluator, scope, call)
        if target is None or evaluator.traits.is_overloaded(target.function):
            continue
        bound = bind(call, target.function, target.is_bound)
        for arg in (e for e in parameters(target.function.node) if bound.get(e.arg) is value):
            declared = evaluator.signatures.parameter(target.function, arg)
            yield from (e for e in alternatives(declared or NEVER) if isinstance(e, Signature))


def _handed(function: Function, evaluator: Evaluator) -> Iterator[tuple[Scope, ast.Call, ast.expr]]:
    """The calls in its own file that get it as an argument. A decorator is such a call."""
    itself = ast.Name(function.name)
    for decorator in function.node.decorator_list[-1:] if not function.owner else ():
        yield function.parent, ast.Call(decorator, [itself], []), itself
    for place in places(function.module, function.name, called=False):
        node, above = place.node, place.parent
        call = above.parent.node if isinstance(above.node, ast.keyword) else above.node
        if isinstance(call, ast.Call) and isinstance(node, ast.expr) and node is not call.func:
            callee = evaluator.calls.callee(place.scope, node)
            if callee and callee.function is function:
                yield place.scope, call, node
