"""Small questions about `ast` nodes that need no name resolution."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef
Placed = ast.stmt | ast.expr | ast.arg | ast.keyword | ast.alias
Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def blocks(node: ast.stmt) -> Sequence[list[ast.stmt]]:
    """The statement lists directly inside a statement, in the same scope."""
    if isinstance(node, ast.If | ast.For | ast.While | ast.AsyncFor):
        return (node.body, node.orelse)
    if isinstance(node, ast.With | ast.AsyncWith):
        return (node.body,)
    if isinstance(node, ast.Try | ast.TryStar):
        return (node.body, *(each.body for each in node.handlers), node.orelse, node.finalbody)
    if isinstance(node, ast.Match):
        return [case.body for case in node.cases]
    return ()


def statements(block: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of a block at any depth, without entering a nested scope."""
    for node in block:
        yield node
        for inner in blocks(node):
            yield from statements(inner)


def returned_values(node: FunctionNode) -> list[ast.expr | None]:
    """One for each `return` of the function itself, and `None` for a bare one."""
    return [each.value for each in statements(node.body) if isinstance(each, ast.Return)]


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node that runs in the scope of `roots`: of nested scopes, only their headers."""
    stack = list(roots)[::-1]
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, FunctionNode):
            stack += (node.args, *node.decorator_list)
        elif isinstance(node, ast.ClassDef):
            stack += (*node.keywords, *node.bases, *node.decorator_list)
        elif isinstance(node, ast.Lambda):
            stack.append(node.args)
        elif not isinstance(node, ast.Name | ast.Constant):
            stack += reversed(list(ast.iter_child_nodes(node)))


def parameters(node: FunctionNode) -> list[ast.arg]:
    args = node.args
    every = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [arg for arg in every if arg is not None]


def default_of(node: FunctionNode, parameter: ast.AST) -> ast.expr | None:
    args = node.args
    positional = zip([*args.posonlyargs, *args.args][::-1], args.defaults[::-1], strict=False)
    pairs = (*positional, *zip(args.kwonlyargs, args.kw_defaults, strict=True))
    return next((default for arg, default in pairs if arg is parameter), None)


def type_parameters(node: ast.AST) -> dict[str, ast.AST]:
    """The parameters in `def f[T]` or `class C[T]`, which Python 3.11 does not have."""
    return {each.name: each for each in getattr(node, "type_params", ())}


def dotted(node: ast.AST) -> str | None:
    """`a.b.c` for a chain of plain names."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *reversed(parts)]) if isinstance(node, ast.Name) else None


def callee_of(node: ast.expr) -> ast.expr:
    """`f` for `f`, `f(x)` and `f(x)(y)`."""
    while isinstance(node, ast.Call):
        node = node.func
    return node


def subscript_items(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def is_constant(node: ast.AST | None, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is value


def is_docstring(node: ast.stmt) -> bool:
    value = node.value if isinstance(node, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def is_type_checking(test: ast.expr) -> bool:
    return (dotted(test) or "").endswith("TYPE_CHECKING")


def first_line(node: ast.stmt | ast.expr) -> int:
    """That of its first decorator, if it has one."""
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def position(node: Placed) -> tuple[int, int]:
    return (node.lineno, node.col_offset)


def end_position(node: Placed) -> tuple[int, int]:
    return (node.end_lineno or node.lineno, node.end_col_offset or 0)


class Target(NamedTuple):
    """What a stub's conditions ask about. With no platform, both of its branches count."""

    version: tuple[int, ...]
    platform: str | None = None


_COMPARISONS: dict[type[ast.cmpop], Callable[[Any, Any], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def static_test(test: ast.expr, target: Target) -> bool | None:
    """The value of a stub's test of `sys.version_info` or `sys.platform`, or None if unknown."""
    match test:
        case ast.BoolOp(joiner, values):
            results = [static_test(each, target) for each in values]
            decisive = isinstance(joiner, ast.Or)
            return decisive if decisive in results else None if None in results else not decisive
        case ast.UnaryOp(ast.Not(), operand):
            result = static_test(operand, target)
            return None if result is None else not result
        case ast.Compare(
            ast.Attribute(attr="version_info")
            | ast.Subscript(ast.Attribute(attr="version_info"), ast.Slice(lower=None)),
            [comparison],
            [ast.Tuple(items)],
        ) if type(comparison) in _COMPARISONS:
            numbers = [each.value if isinstance(each, ast.Constant) else None for each in items]
            if all(type(number) is int for number in numbers):
                common = min(len(numbers), len(target.version))
                compare = _COMPARISONS[type(comparison)]
                return compare(list(target.version[:common]), numbers[:common])
        case ast.Compare(
            ast.Attribute(attr="platform"), [ast.Eq() | ast.NotEq() as op], [ast.Constant(name)]
        ) if target.platform:
            return _COMPARISONS[type(op)](target.platform, name)
        case ast.Call(
            ast.Attribute(ast.Attribute(attr="platform"), "startswith"), [ast.Constant(str(prefix))]
        ) if target.platform:
            return target.platform.startswith(prefix)
    return None
