"""Tell from a wrapper's source whether it hands on its arguments and its result untouched."""

from __future__ import annotations

import ast
import inspect
import textwrap
from typing import Any, NamedTuple

_MUTATORS = ("pop", "setdefault", "update")


class Passes(NamedTuple):
    arguments: bool = True
    result: bool = True


def passes(wrapper: Any) -> Passes:
    """With no source to read, `functools.wraps` is taken at its word."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(wrapper.__code__))).body[0]
    except (OSError, SyntaxError, TypeError, IndexError, AttributeError):
        return Passes()
    if not isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        return Passes()
    args, nodes = node.args, [each for line in node.body for each in ast.walk(line)]
    rest, keywords = (each.arg if each else None for each in (args.vararg, args.kwarg))
    own = [each.arg for each in (*args.posonlyargs, *args.args)]
    calls = [each for each in nodes if isinstance(each, ast.Call) and _spreads(each)]
    is_plain = not calls or any(
        [_name(each) for each in call.args] == own + [rest] * bool(rest)
        and all(each.arg is None for each in call.keywords)
        for call in calls
    )
    is_plain &= not args.kwonlyargs and not any(_changes(each, rest, keywords) for each in nodes)
    values = (each.value for each in nodes if isinstance(each, ast.Return) and each.value)
    results = (each.value if isinstance(each, ast.Await) else each for each in values)
    is_kept = all(each in calls or isinstance(each, (ast.Name, ast.Subscript)) for each in results)
    return Passes(is_plain, is_kept)


def _spreads(call: ast.Call) -> bool:
    has_star = any(isinstance(each, ast.Starred) for each in call.args)
    return has_star or any(each.arg is None for each in call.keywords)


def _name(node: ast.AST) -> str:
    node = node.value if isinstance(node, ast.Starred) else node
    return node.id if isinstance(node, ast.Name) else ""


def _changes(node: ast.AST, *names: str | None) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in _MUTATORS and _name(node.value) in names
    if isinstance(node, (ast.Name, ast.Subscript)) and not isinstance(node.ctx, ast.Load):
        return _name(node.value if isinstance(node, ast.Subscript) else node) in names
    return False
