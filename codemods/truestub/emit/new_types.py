"""Write the declaration of a TypedDict or a type variable."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from truestub.emit.assignments import StandIn
from truestub.emit.names import Reference, UnnameableError
from truestub.emit.sections import leading_imports
from truestub.emit.speller import Declaration, Sketch, Speller, Spelling
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.model.types import Type
from truestub.project.source import last_line


def with_record(
    speller: Speller,
    spelling: Spelling,
    module: Module,
    name: str,
    fields: Mapping[str, Type],
    is_total: bool,
) -> Spelling | Reason:
    place = _below_imports(module)
    if isinstance(base := _maker(speller, "TypedDict", place), Reason):
        return base
    lines = [f"class {name}({base.text}{'' if is_total else ', total=False'}):"]
    names, needs, guard = {base.text}, {*spelling.needs, *filter(None, [base.need])}, spelling.guard
    for key, type_ in fields.items():
        if isinstance(field := speller.spell(type_, place, True), Reason):
            return field
        lines.append(f"    {key}: {field.text}")
        names, needs, guard = names | field.names, needs | field.needs, guard or field.guard
    declarations = (
        *spelling.declarations,
        Declaration(name, "\n".join(lines), frozenset(names), False),
    )
    return replace(spelling, needs=frozenset(needs), guard=guard, declarations=declarations)


def with_variable(
    speller: Speller, spelling: Spelling, module: Module, name: str
) -> Spelling | Reason:
    if isinstance(maker := _maker(speller, "TypeVar", _below_imports(module)), Reason):
        return maker
    text = f"{name} = {maker.text}({speller.quote}{name}{speller.quote})"
    declarations = (*spelling.declarations, Declaration(name, text, frozenset({maker.text}), False))
    needs = spelling.needs.union(filter(None, [maker.need]))
    return replace(spelling, needs=needs, declarations=declarations)


def _below_imports(module: Module) -> StandIn:
    """A declaration may come to stand anywhere below them, so it relies on them alone."""
    return StandIn("_", max(map(last_line, leading_imports(module)), default=0) + 1, module)


def _maker(speller: Speller, name: str, place: Function) -> Reference | Reason:
    try:
        found = speller.names.typing(name, place)
    except UnnameableError as error:
        return Reason("unnameable", str(error))
    return found if found.is_live else Reason("unnameable", f"`{name}` cannot be imported here")


def unpacked(speller: Speller, name: str, place: Function) -> Spelling | Reason:
    sketch = Sketch(place, {name})
    try:
        head = sketch.use(speller.names.typing("Unpack", place))
    except UnnameableError as error:
        return Reason("unnameable", str(error))
    return speller.finish(f"{head}[{name}]", sketch)
