"""Where a file keeps its imports."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left

from truestub.index.scopes import Module
from truestub.index.syntax import is_docstring, is_type_checking
from truestub.project.source import last_line

ImportNode = ast.Import | ast.ImportFrom

_FILE_COMMENT = re.compile(
    r"(?i)#!|coding[:=]|copyright|licen[cs]e|spdx"
    r"|# *(mypy|pyright|pyre|ruff|flake8|pylint|type|isort|fmt)\b"
)


def leading_imports(module: Module) -> list[ImportNode]:
    """The first run of imports, if no code but a docstring or a dunder constant precedes it."""
    found: list[ImportNode] = []
    for position, node in enumerate(module.node.body):
        if isinstance(node, ImportNode):
            found.append(node)
        elif (found and not all(map(is_future, found))) or (
            not (position == 0 and is_docstring(node)) and not _is_metadata(node)
        ):
            break
    return found


def is_future(node: ast.stmt) -> bool:
    return isinstance(node, ast.ImportFrom) and node.module == "__future__"


def _is_metadata(node: ast.stmt) -> bool:
    match node:
        case ast.Assign([ast.Name(name)]):
            return name.startswith("__") and name.endswith("__")
    return False


def find_guard(module: Module) -> ast.If | None:
    """The file's own block of imports under `if TYPE_CHECKING:`."""
    for node in module.node.body:
        if isinstance(node, ast.If) and is_type_checking(node.test):
            first = node.body[0]
            if isinstance(first, ImportNode) and first.lineno > last_line(node.test):
                return node
    return None


def line_above(module: Module, node: ast.stmt) -> int:
    """The first line of a statement, with its decorators and the comments that belong to it."""
    source = module.source
    line = own = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    while own > 1 and not source.line(own).lstrip().startswith("@") and own != node.lineno:
        line = own = own - 1  # A decorator's expression may start below its `@`.
    above = bisect_left(module.node.body, own, key=last_line)
    floor = last_line(module.node.body[above - 1]) if above else 0
    while line - 1 > floor and source.line(line - 1).lstrip().startswith("#"):
        line -= 1
    comments = (source.line(each) for each in range(line, own))
    is_header = floor == 0 and any(
        _FILE_COMMENT.search(each) and "-next" not in each for each in comments
    )
    return own if is_header else line
