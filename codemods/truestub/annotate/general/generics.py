"""A type variable for a parameter that the function gives back, whole or an item of it."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from truestub.annotate.general.containers import by_interface
from truestub.annotate.general.words import ANY_VALUE
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.needs import Needs
from truestub.index.scopes import Function, Kind
from truestub.index.syntax import dotted, returned_values
from truestub.model.types import ANY, NONE, ClassOf, Instance, Signature, Type


def as_generic(
    subject: Parameter, samples: Sequence[Type], needs: Needs, evaluator: Evaluator
) -> Type | None:
    function, name = subject.function, subject.name
    if subject.uses.assigned or subject.default or subject.is_variadic or function.yields:
        return None
    values = returned_values(function.node)
    if not values or NONE in samples or evaluator.relatives.overridden(function):
        return None
    if all(each and dotted(each) == name for each in values):
        return _itself(subject, samples, needs)
    if all(_is_item(function, name, each) for each in values):
        return _container(subject, samples, needs, evaluator)
    return None


def _itself(subject: Parameter, samples: Sequence[Type], needs: Needs) -> Type | None:
    aliases, function = subject.context.aliases, subject.function
    classes = [each.instance for each in samples if isinstance(each, ClassOf)]
    is_class = len(classes) == len(samples)
    variable = aliases.bounded_variable(classes if is_class else samples, function)
    is_varied = len(samples) > 1 or isinstance(samples[0], Signature) or subject.name in ANY_VALUE
    if not variable and is_varied and not needs.members and not needs.declared:
        variable = aliases.plain_variable(function)
    return ClassOf(variable) if variable and is_class else variable


def _container(
    subject: Parameter, samples: Sequence[Type], needs: Needs, evaluator: Evaluator
) -> Type | None:
    merged = subject.context.merger.merge(by_interface(evaluator, samples, needs, False))
    if not isinstance(merged, Instance) or merged.args != (ANY,) or needs.declared:
        return None
    variable = subject.context.aliases.plain_variable(subject.function)
    return Instance(merged.cls, (variable,)) if variable else None


def _is_item(function: Function, name: str, value: ast.expr | None) -> bool:
    match value:
        case ast.Subscript(ast.Name(holder), key):
            return holder == name and not isinstance(key, ast.Slice)
        case ast.Call(ast.Attribute(ast.Name(holder), "pop")):
            return holder == name
        case ast.Name(other):
            writes = function.names.bindings.get(other, ())
            loops = [
                w for w in writes if w.kind is Kind.LOOP and w.value and dotted(w.value) == name
            ]
            return bool(loops) and len(loops) == len(writes)
    return False
