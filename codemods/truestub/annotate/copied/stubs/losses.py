"""What a stub says that no annotation in the source can say, and so would be lost with it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.copied.likeness import last_name
from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.infer.evaluator import Evaluator
from truestub.emit.assignments import StandIn
from truestub.index.resolve import Symbol
from truestub.index.scopes import Binding, Class, Function, Module
from truestub.index.syntax import dotted
from truestub.model.codes import Reason

_MARKS = {"final", "deprecated", "abstractmethod"}


def losses(evaluator: Evaluator, stub: Module | Class, holder: Module | Class) -> Iterator[Refusal]:
    for name, declared in stub.names.bindings.items():
        if isinstance(holder, Module):
            own = evaluator.index.own(holder, name)
        else:
            _, own = evaluator.hierarchy.member(holder, name) or (None, None)
        is_set = isinstance(holder, Class) and bool(evaluator.slots.attribute(holder, name))
        writes = holder.names.bindings.get(name, [])
        if message := _loss(declared, writes, own, is_set):
            lines = (each.node.lineno for each in writes)
            place = StandIn(name, next(lines, getattr(holder.node, "lineno", 1)), holder)
            yield Refusal(place, None, Reason("stub-conflict", message), is_final=False)


def _loss(
    declared: list[Binding], writes: list[Binding], own: Symbol | None, is_set: bool
) -> str | None:
    first, values = declared[0], [each.value for each in writes]
    if isinstance(own, Function | Class) and first.defines:
        definitions = (each.defines.node for each in declared if each.defines)
        marks = {last_name(mark) for each in definitions for mark in each.decorator_list}
        lost = sorted(marks & _MARKS - {*map(last_name, own.node.decorator_list)})
        return f"only its stub has `@{lost[0]}`, which is not copied" if lost else None
    if isinstance(first.defines, Function):
        is_property = any("property" in last_name(e) for e in first.defines.node.decorator_list)
        is_made = any(isinstance(each, ast.Call) for each in values)
        if is_made or (own is None and not is_set and not is_property):
            return "its stub declares it, and the source has no such `def`"
    elif first.value and first.annotation and last_name(first.annotation) == "TypeAlias":
        wanted = first.value
        if not dotted(wanted) and any(each and dotted(each) for each in values):
            return f"only its stub makes it an alias of `{ast.unparse(wanted)}`"
    return None
