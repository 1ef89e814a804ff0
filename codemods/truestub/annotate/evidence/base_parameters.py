"""An override takes what the method that it replaces takes."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.families import twin
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.scopes import Function
from truestub.index.syntax import dotted, own_nodes
from truestub.model.evidence import Evidence
from truestub.model.special_methods import EXITS
from truestub.model.types import (
    ANY,
    ClassOf,
    SelfType,
    Type,
    Unknown,
    alternatives,
    is_definite,
    is_instance_of,
    symbols_in,
    walk,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    for base in evaluator.relatives.overridden(function) if function.name not in EXITS else ():
        if base.fullname.startswith("builtins.object."):
            return
        if type_ := _in_base(subject, base, evaluator):
            if _takes_more(subject, type_, evaluator):
                yield subject.against("the body takes a class that the overridden method does not")
            else:
                yield subject.exactly(type_, f"it overrides `{base.qualname}`")


def _in_base(subject: Parameter, base: Function, evaluator: Evaluator) -> Type | None:
    function = subject.function
    arg = None if evaluator.traits.is_overloaded(base) else twin(function, subject.arg, base)
    declared = evaluator.signatures.parameter(base, arg) if arg else None
    type_ = declared and evaluator.calls.as_inherited(declared, base, function)
    if type_ is None or any(isinstance(part, SelfType | Unknown) for part in walk(type_)):
        return None
    if base.module.origin is not Origin.STDLIB:
        return type_
    if is_instance_of(type_, "object") and function.name == "__contains__":
        return None  # Few take just anything.
    return None if ANY in alternatives(type_) or _is_internal(type_) else type_


def _takes_more(subject: Parameter, declared: Type, evaluator: Evaluator) -> bool:
    """Whether the body tests for a class that has nothing to do with the declared type."""
    if subject.uses.assigned or not is_definite(declared):
        return False
    nodes = _tested_of_items(subject) if subject.is_variadic else subject.uses.tested_classes
    tested = (evaluator.own(subject.function, node) for node in nodes)
    return any(
        isinstance(each, ClassOf) and _is_apart(evaluator.hierarchy, each.instance, declared)
        for each in tested
    )


def _tested_of_items(subject: Parameter) -> Iterator[ast.expr]:
    """The classes for which the body tests an item of `*args`, or a value of `**kwargs`."""
    nodes, name = list(own_nodes(subject.function.node.body)), subject.name
    items = set[str | None]()
    for loop in (each for each in nodes if isinstance(each, ast.For | ast.comprehension)):
        source = ast.unparse(loop.iter)
        is_keys = source == name and subject.arg is subject.function.node.args.kwarg
        if source in (name, f"{name}.values()") and not is_keys:
            items.add(dotted(loop.target))
        elif source in (f"enumerate({name})", f"{name}.items()"):
            items.update(map(dotted, getattr(loop.target, "elts", [])[1:]))
    for node in nodes:
        match node:
            case ast.Call(ast.Name("isinstance"), [value, classes]):
                is_item = isinstance(value, ast.Subscript) and dotted(value.value) == name
                if is_item or dotted(value) in items - {None}:
                    yield from classes.elts if isinstance(classes, ast.Tuple) else [classes]


def _is_apart(hierarchy: Hierarchy, first: Type, second: Type) -> bool:
    """Whether they are plain classes, of which neither derives from the other."""
    own, *others = map(hierarchy.class_of, (first, *alternatives(second)))
    return own is not None and all(
        each is not None
        and not hierarchy.header(each).is_protocol
        and not hierarchy.is_subclass(own, each)
        and not hierarchy.is_subclass(each, own)
        for each in others
    )


def _is_internal(type_: Type) -> bool:
    return any(
        each.name.startswith("_") or each.module.startswith(("_typeshed", "typing_ext"))
        for each in symbols_in(type_)
    )
