"""How many of a file's sites have a type. A placeholder is none."""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator

from truestub.emit.ignores import count_ignores
from truestub.emit.placeholders import find_placeholders, is_placeholder
from truestub.index.scopes import Function, Module
from truestub.index.syntax import dotted, parameters, statements
from truestub.model.coverage import Coverage
from truestub.project.source import Source


def signature_sites(function: Function) -> Iterator[tuple[str | None, ast.expr | None]]:
    """Each parameter but `self` and `cls`, and last the result, with their annotations."""
    node, every = function.node, parameters(function.node)
    is_static = any(dotted(each) == "staticmethod" for each in node.decorator_list)
    is_bound = bool(function.owner) and not is_static and every[:1] != [node.args.vararg]
    yield from ((each.arg, each.annotation) for each in every[is_bound:])
    yield None, node.returns


def is_typed(module: Module, annotation: ast.expr | None) -> bool:
    return annotation is not None and not is_placeholder(module.source, annotation)


def of_signatures(module: Module, added: Container[tuple[Function, str | None]] = ()) -> Coverage:
    whole = results = total = typed = 0
    for function in module.functions:
        sites = signature_sites(function)
        *own, result = (is_typed(module, node) or (function, n) in added for n, node in sites)
        whole, results = whole + (result and all(own)), results + result
        total, typed = total + len(own), typed + sum(own)
    return Coverage(len(module.functions), whole, results, total, typed)


def of_variables(module: Module) -> Coverage:
    """Those that have an annotation."""
    nodes = (e for scope in (module, *module.descendants()) for e in statements(scope.node.body))
    typed = [is_typed(module, e.annotation) for e in nodes if isinstance(e, ast.AnnAssign)]
    return Coverage(variables=len(typed), typed_variables=sum(typed))


def of_marks(source: Source) -> Coverage:
    """The placeholders and the ignore comments."""
    placeholders = find_placeholders(source, source.parse())
    return Coverage(placeholders=len(placeholders), ignores=count_ignores(source))
