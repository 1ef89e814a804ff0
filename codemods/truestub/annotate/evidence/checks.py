"""The values or classes that the body insists on, by raising for any other."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.checks import requirements
from truestub.index.resolve import Variable
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NONE,
    ClassOf,
    Instance,
    Literal,
    Type,
    union,
    without,
)


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    is_checked = b"raise" in function.text or b"assert" in function.text
    for tests in (
        requirements(function, subject.name) if is_checked and not subject.is_variadic else ()
    ):
        found = [each for test in tests for each in _allowed(subject, test, evaluator) or [ANY]]
        type_ = evaluator.joins.collapse(union(found))
        is_one_value = isinstance(without(type_, NONE), Literal)
        if ANY not in found and type_ is not NONE and not is_one_value:
            yield subject.exactly(type_, "the body raises for anything else")


def _allowed(subject: Parameter, test: ast.expr, evaluator: Evaluator) -> list[Type]:
    function = subject.function
    match test:
        case ast.Call(ast.Name("isinstance"), [ast.Name(subject.name), classes]):
            tested = (
                evaluator.own(function, each) for each in _items(function, classes, evaluator)
            )
            return [_instance(each, evaluator) for each in tested]
        case ast.Compare(ast.Name(subject.name), [ast.Is() | ast.Eq()], [value]):
            nodes = [value]
        case ast.Compare(ast.Name(subject.name), [ast.In()], [values]):
            nodes = _items(function, values, evaluator)
            nodes = [] if nodes == [values] else nodes
        case _:
            return []
    values_ = [each.value if isinstance(each, ast.Constant) else ... for each in nodes]
    # A number equals those of other types, so only strings make a `Literal`.
    return [
        evaluator.annotations.constant(each) if each is None or isinstance(each, str) else ANY
        for each in values_
    ]


def _items(function: Function, node: ast.expr, evaluator: Evaluator) -> list[ast.expr]:
    """Of a display, or of a constant of the module that is a tuple."""
    symbol = evaluator.index.resolve(function, node)
    if isinstance(symbol, Variable) and symbol.scope is function.module:
        match symbol.bindings:
            case [binding] if isinstance(binding.value, ast.Tuple):
                node = binding.value
    return node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]


def _instance(tested: Type, evaluator: Evaluator) -> Type:
    cls = evaluator.hierarchy.class_of(tested.instance) if isinstance(tested, ClassOf) else None
    if cls is None or cls.module.name == "numbers":  # No checker takes an `int` for one of those.
        return ANY
    return Instance(cls.ref, (ANY,) * len(evaluator.hierarchy.header(cls).params))
