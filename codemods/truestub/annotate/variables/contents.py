"""What the code is seen to put into an empty container, as far as that has a known type."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.general.merging import blanked
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.joins import definite
from truestub.annotate.variables.candidates import Candidate
from truestub.index.scopes import Class, Scope
from truestub.model.types import NEVER, ClassOf, Instance, Type, union


def contents(candidate: Candidate, evaluator: Evaluator) -> tuple[list[Type], bool]:
    """The container with each such item, and whether nothing else can get into it."""
    slot, write = candidate.slot, candidate.write
    value, containers = write.value, evaluator.variables.containers
    made = evaluator.index.resolve(write.scope, value.func) if isinstance(value, ast.Call) else None
    cls = (
        made
        if isinstance(made, Class)
        else value and evaluator.hierarchy.class_of(evaluator.own(write.scope, value))
    )
    width = len(evaluator.hierarchy.header(cls).params) if cls else 0
    if not cls or width not in (1, 2) or cls.name in ("tuple", "Counter"):
        return [], False
    if isinstance(value, ast.Call) and value.args:
        rows = [*_with_factory(candidate, value.args[0], evaluator)]
    else:
        rows = [row or (NEVER,) * width for row in containers.additions(slot, width)]
    detach = evaluator.joins.detached
    known = [tuple(blanked(definite(detach(each))) for each in row) for row in rows]
    found: list[Type] = [Instance(cls.ref, row) for row in known if len(row) == width]
    return found, bool(found) and len(slot.writes) == 1 and not any(NEVER in row for row in known)


def _with_factory(
    candidate: Candidate, factory: ast.expr, evaluator: Evaluator
) -> Iterator[tuple[Type, ...]]:
    """The keys and values of a `defaultdict`."""
    made = evaluator.own(candidate.write.scope, factory)
    default = made.instance if isinstance(made, ClassOf) else NEVER
    for scope, node, parents in evaluator.variables.containers.uses(candidate.slot):
        if isinstance(item := parents[node], ast.Subscript) and item.value is node:
            value = _value(scope, default, parents[item], parents.get(parents[item]), evaluator)
            yield from [(evaluator.type_of(scope, item.slice), value)] if value else ()


def _value(
    scope: Scope, default: Type, use: ast.AST, outer: ast.AST | None, evaluator: Evaluator
) -> Type | None:
    """None for a use that only reads a list or a set."""
    cls = evaluator.hierarchy.class_of(default)
    is_generic = cls is not None and bool(evaluator.hierarchy.header(cls).params)
    match use, outer:
        case ast.Attribute(attr="append" | "add"), ast.Call(_, [added]) if cls and is_generic:
            item = blanked(evaluator.type_of(scope, added))
            return NEVER if item is NEVER else Instance(cls.ref, (item,))
        case ast.Assign(value=value) | ast.AugAssign(value=value), _ if not is_generic:
            return union((default, evaluator.type_of(scope, value)))
        case ast.Assign() | ast.AugAssign() | ast.Attribute() | ast.Subscript(), _ if is_generic:
            return NEVER
    return None if is_generic else default
