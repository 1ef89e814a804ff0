"""What a function's body has against a type for its parameter."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.index.hierarchy import Hierarchy
from truestub.index.syntax import dotted
from truestub.model.types import (
    NONE,
    SCALARS,
    Type,
    alternatives,
    is_definite,
    is_instance_of,
    union,
    without,
)


def objections(subject: Parameter, type_: Type, evaluator: Evaluator) -> Iterator[str]:
    function, uses, options = subject.function, subject.uses, alternatives(without(type_, NONE))
    if uses.is_type_tested and len(options) == 1:
        yield "the body tests its type, so it may be something else too"
    for option, member in ((o, m) for o in options for m in sorted(uses.members)):
        if not uses.is_type_tested and not _may_have(evaluator.hierarchy, option, member):
            yield f"the body uses `{member}`, which that type lacks"
    for node in filter(None, (*uses.assigned, *(uses.compared if is_scalar(type_) else ()))):
        value = evaluator.own(function, node)
        if not is_definite(value) and node in uses.assigned and _converts(node, subject.name):
            yield "the body converts it to a value of unknown type"
        if not is_definite(value) and is_scalar(type_):
            value = union(subject.arrivals.sources(function, node, reach=0))
        elif not is_definite(value):
            continue
        if not evaluator.hierarchy.fits(value, type_):
            yield "the body gives it, or compares it with, a value of another type"


def _may_have(hierarchy: Hierarchy, type_: Type, member: str) -> bool:
    cls = hierarchy.class_of(type_)
    names = (member, "__getattr__", *(["__iter__"] if member == "__contains__" else ()))
    if cls is None or any(hierarchy.member(cls, each) for each in names):
        return True
    assigned = re.compile(rb"\.%s\s*[:=]" % re.escape(member).encode())
    return any(
        hierarchy.header(each).has_unknown_base or assigned.search(each.module.source.data)
        for each in hierarchy.mro(cls)
        if not each.module.is_stub
    )


def _converts(node: ast.expr, name: str) -> bool:
    """A checker would take the result for the declared type, and so would our own inference."""
    if not isinstance(node, ast.Call) or dotted(node.func) in ("min", "max", "abs"):
        return False
    return any(getattr(part, "id", None) == name for each in node.args for part in ast.walk(each))


def is_scalar(type_: Type) -> bool:
    return all(is_instance_of(each, *SCALARS) for each in alternatives(without(type_, NONE)))
