"""What one function's own body returns, whatever overrides it."""

from __future__ import annotations

import ast

from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.flow import Chance, exits
from truestub.annotate.infer.judge import TypedJudge
from truestub.annotate.infer.tidy import definite
from truestub.index.scopes import Function
from truestub.index.syntax import statements
from truestub.model.types import (
    NEVER,
    NONE,
    Recursive,
    Type,
    Unknown,
    alternatives,
    members,
    union,
)


def body_type(evaluator: Evaluator, function: Function) -> Type:
    """The annotation that the body alone calls for."""
    ending = exits(function.node.body, TypedJudge(evaluator, function))
    values = [node.value for node in ending.returns]
    returned = union(evaluator.type_of(function, value) if value else NONE for value in values)
    if ending.falls is Chance.UNKNOWN and any(values) and NONE not in alternatives(returned):
        detail = "a context manager may swallow an error, so it may also return None"
        returned = union((returned, Unknown(detail, "unknown-flow")))
    elif ending.falls is not Chance.NO:
        returned = union((returned, NONE))
    return _generator(evaluator, function, returned) if function.yields else returned


def _generator(evaluator: Evaluator, function: Function, returned: Type) -> Type:
    discarded = {n.value for n in statements(function.node.body) if isinstance(n, ast.Expr)}
    yielded = []
    for node in function.yields:
        if isinstance(node, ast.Yield):
            if node not in discarded:
                return Unknown("what is sent into the generator is unknown")
            yielded.append(evaluator.type_of(function, node.value) if node.value else NONE)
            continue
        # A generator that delegates to itself yields nothing new there.
        for source in members(evaluator.type_of(function, node.value)):
            if not (isinstance(source, Recursive) and source.function == function.ref):
                yielded.append(
                    evaluator.item_of(source) or evaluator.items_in(function, node.value)
                )
    instance = evaluator.annotations.instance
    item = definite(union(yielded))
    if function.is_async:
        return instance("typing.AsyncGenerator", item, NONE)
    return instance("typing.Generator", item, NONE, NONE if returned is NEVER else returned)
