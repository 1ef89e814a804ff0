"""The checks with which a function refuses an argument."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.index.scopes import Function
from truestub.index.syntax import dotted, own_nodes, statements


def requirements(function: Function, name: str) -> Iterator[list[ast.expr]]:
    """Each is a list of tests, one of which must hold if the function is to go on.

    Only checks count that every call meets, before the name gets another value.
    """
    for node in function.node.body:
        if isinstance(node, ast.Assert):
            yield _options(node.test, True)
        elif isinstance(node, ast.If) and (tests := _passing(node)):
            yield tests
        stores = (e for e in own_nodes([node]) if isinstance(getattr(e, "ctx", None), ast.Store))
        if any(dotted(each) == name for each in stores):
            return
        if any(isinstance(each, ast.Return) for each in statements([node])):
            return


def _passing(node: ast.If) -> list[ast.expr]:
    """For `if not ...: raise`, and for a chain of `elif` that ends in `else: raise`."""
    if isinstance(node.body[-1], ast.Raise):
        return _options(node.test, False)
    match node.orelse:
        case [ast.If() as inner]:
            rest = _passing(inner)
            return [*_options(node.test, True), *rest] if rest else []
        case [*_, ast.Raise()]:
            return _options(node.test, True)
    return []


def _options(test: ast.expr, holds: bool) -> list[ast.expr]:
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return _options(operand, not holds)
        case ast.BoolOp(operator, values) if isinstance(operator, ast.Or) == holds:
            return [option for each in values for option in _options(each, holds)]
        case ast.Compare(left, [operator], others) if not holds and type(operator) in _OPPOSITES:
            return [ast.Compare(left, [_OPPOSITES[type(operator)]], others)]
    return [test if holds else ast.UnaryOp(ast.Not(), test)]


_OPPOSITES: dict[type, ast.cmpop] = {ast.NotIn: ast.In(), ast.IsNot: ast.Is(), ast.NotEq: ast.Eq()}
