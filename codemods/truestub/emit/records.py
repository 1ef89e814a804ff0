"""Write the declaration of a TypedDict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from truestub.emit.assignments import StandIn
from truestub.emit.names import UnnameableError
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
    """The class may come to stand anywhere below the imports, so it relies on those alone."""
    line = max((last_line(each) for each in leading_imports(module)), default=0) + 1
    place = StandIn(name, line, module)
    try:
        base = speller.names.typing("TypedDict", place)
    except UnnameableError as error:
        return Reason("unnameable", str(error))
    if not base.is_live:
        return Reason("unnameable", "`TypedDict` is not sure to be imported at the top")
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


def unpacked(speller: Speller, name: str, place: Function) -> Spelling | Reason:
    sketch = Sketch(place, {name})
    try:
        head = sketch.use(speller.names.typing("Unpack", place))
    except UnnameableError as error:
        return Reason("unnameable", str(error))
    return speller.finish(f"{head}[{name}]", sketch)
