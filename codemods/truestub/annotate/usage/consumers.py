"""What the callers of a function do with the dict that it returns."""

from __future__ import annotations

import ast

from truestub.annotate.guards.readers.places import places
from truestub.annotate.usage.needs import reads_of
from truestub.index.resolve import Index
from truestub.index.scopes import Function, Module
from truestub.index.syntax import dotted

_MOST_FILES = 30
_READ = {"get", "items", "keys", "values"}
_ONLY_LOOK = {"print", "str", "repr", "dict", "len", "list", "sorted", "dumps", "dump", "format"}


def is_only_read(index: Index, function: Function) -> bool:
    """Whether each call of that name in the project leaves its result as it is, and where it is."""
    paths = list(index.survey.files_with(function.name.encode()))
    modules = [index.load_file(each) for each in paths[:_MOST_FILES]]
    for module in (each for each in modules if isinstance(each, Module)):
        for place in places(module, function.name):
            is_call = getattr(place.parent.node, "func", None) is place.node
            use = (place.parent.parent if is_call else place.parent).node
            if isinstance(use, ast.Assign) and isinstance(use.targets[0], ast.Name):
                reads = reads_of(place.scope, use.targets[0].id)
                if not all(_reads(parents[node]) for node, parents in reads):
                    return False
            elif not _reads(use):
                return False
    return len(paths) <= _MOST_FILES


def _reads(use: ast.AST) -> bool:
    match use:
        case ast.Subscript(_, key, context):
            return isinstance(context, ast.Load) and isinstance(key, ast.Constant)
        case ast.Attribute(attr=method):
            return method in _READ
        case ast.Call(head):
            return (dotted(head) or "").rpartition(".")[2] in _ONLY_LOOK
        case ast.keyword(name):
            return name is None
    return isinstance(
        use, ast.Compare | ast.Return | ast.Expr | ast.FormattedValue | ast.ImportFrom
    )
