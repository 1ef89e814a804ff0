"""Tell where an error in a changed file stood in the original, and what code is there."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Callable, Sequence

from truestub.emit.header import find_header
from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import FunctionNode, blocks, statements
from truestub.project.source import Splice, last_line

_NEWLINE = re.compile(rb"\r\n|\r|\n")


def original_lines(module: Module, splices: Sequence[Splice]) -> Callable[[int], int]:
    """From a line of the changed file. A new line counts as the one at which it was put in."""
    source, shift = module.source, 0
    # From this new line on: the old line of the splice, and the shift after it.
    marks = [(0, 0, 0)]
    for start, end, text in sorted(splices, key=lambda each: each[:2]):
        added, removed = (
            len(_NEWLINE.findall(each)) for each in (text.encode(), source.data[start:end])
        )
        if added != removed:
            line = source.line_at(start)
            is_whole_lines = start == source.line_start(line) and not added
            marks.append(
                (
                    line + shift + (not is_whole_lines),
                    line + removed * is_whole_lines,
                    shift + added - removed,
                )
            )
            shift += added - removed

    def original(line: int) -> int:
        _, least, shift = marks[bisect.bisect_right(marks, line, key=lambda mark: mark[0]) - 1]
        return max(least, line - shift)

    return original


def is_in_header(function: Function, line: int) -> bool:
    source = function.module.source
    return line <= source.line_at(find_header(source, function.node).colon)


def header_start(module: Module, line: int) -> int:
    """Wrapping moves errors about within a header."""
    scope = module.scope_at(line)
    return scope.node.lineno if isinstance(scope, Function) and is_in_header(scope, line) else line


def parts_on(scope: Scope, line: int) -> list[ast.AST]:
    """The expressions of the statement on a line, without the blocks below it."""
    covering = [e for e in statements(scope.node.body) if e.lineno <= line <= last_line(e)]
    if not covering:  # On a decorator.
        defined = (
            e for e in statements(scope.node.body) if isinstance(e, FunctionNode | ast.ClassDef)
        )
        return [
            d for each in defined for d in each.decorator_list if d.lineno <= line <= last_line(d)
        ]
    inner = {id(each) for block in blocks(covering[-1]) for each in block}
    parts = (each for each in ast.iter_child_nodes(covering[-1]) if id(each) not in inner)
    return [each for each in parts if not isinstance(each, ast.ExceptHandler | ast.match_case)]
