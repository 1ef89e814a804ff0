"""Python fixes what it passes to some special methods, and what they return."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter, Result
from truestub.index.annotations import Annotations
from truestub.model.evidence import Evidence
from truestub.model.special_methods import ENFORCED, EXITS, NAMING, PROCEDURES
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    Recursive,
    Type,
    Unknown,
    members,
    union,
    without,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function, name = subject.function, subject.function.name
    traits = evaluator.traits(function)
    if function.owner is None or function.yields:
        return
    # None also suits a body that is empty or only raises.
    if (name in PROCEDURES or traits.is_accessor) and subject.returned in (NEVER, NONE):
        yield subject.exactly(NONE, "the result of such a method is not used")
    elif name in ENFORCED and not function.is_async and traits.keeps_result:
        enforced = evaluator.annotations.instance(ENFORCED[name])
        known = (e for e in members(subject.returned) if not isinstance(e, Unknown | Recursive))
        if evaluator.hierarchy.fits(without(union(known), ANY), enforced):
            yield subject.exactly(enforced, f"Python requires {ENFORCED[name]} from `{name}`")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    if subject.position is not None and (type_ := _passed(subject, evaluator.annotations)):
        yield subject.exactly(type_, f"Python passes this to `{subject.function.name}`")


def _passed(subject: Parameter, annotations: Annotations) -> Type | None:
    function, place, uses = subject.function, subject.position, subject.uses
    instance, name = annotations.instance, function.name
    if function.owner is None:
        return instance("str") if name == "__getattr__" and not function.parent.parent else None
    if (name in NAMING and place == 1) or (name == "__set_name__" and place == 2):
        return instance("str")
    if name in ("__eq__", "__ne__") and place == 1:
        takes_any = uses.is_type_tested or not (uses.members or uses.combined)
        return instance("object") if takes_any else None
    if name == "__deepcopy__" and place == 1:
        return instance("dict", instance("int"), ANY)
    args = function.node.args
    if name in EXITS and len(args.posonlyargs) + len(args.args) == 4 and place:
        error = instance("BaseException")
        return union(((ClassOf(error), error, instance("types.TracebackType"))[place - 1], NONE))
    return None
