"""What the source text says of a call: its words, and the branches and loops around it."""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

_BY_KEY = re.compile(r"\.items\(\)|\.named_\w+\(")
_OF_SETS = re.compile(r"\b(frozen)?set\(| [|&^] |\.keys\(\) - ")
_VALUES = re.compile(r"([\w.]+)\.values\(\)")
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Source(NamedTuple):
    text: str
    where: str
    branches: tuple[int, ...] = ()
    keys: tuple[str, ...] = ()  # The loop variables that choose a value.
    loops: tuple[tuple[str, str], ...] = ()  # The others, each with the name that it goes over.
    values: tuple[tuple[str, str], ...] = ()  # Those in the call that go over a dict's values.
    is_over_set: bool = False
    is_conditional: bool = False


def number_of(text: str) -> int:
    return zlib.crc32(text.encode(errors="backslashreplace")) + 1


@functools.lru_cache(maxsize=64)
def _tree(file: str) -> ast.AST | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # The file has been edited since.
        return None


def source_of(code: CodeType, instruction: int) -> Source:
    line, last_line, column, last_column = next(
        itertools.islice(code.co_positions(), instruction // 2, None)
    )
    end = last_line or 0, last_column or 0
    path = list(_around(_tree(code.co_filename), (line or 0, column or 0), end))
    call = next((each for each in reversed(path) if isinstance(each, ast.Call)), None)
    where = f" at {os.path.basename(code.co_filename)}:{line}"
    if call is None:
        return Source(f"line {line} of {code.co_name}", where)
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    path = path[max((i for i, each in enumerate(path) if isinstance(each, functions)), default=0) :]
    branches, keys, loops = list[int](), list[str](), list[tuple[str, str]]()
    values, is_over_set = list[tuple[str, str]](), False
    for outer, inner in itertools.pairwise(path):
        for test, is_body in _tests(outer, inner):
            number = number_of(f"{code.co_filename}:{test.lineno}")
            branches.append(number if is_body else -number)
        for loop in _loops_of(outer):
            over = ast.unparse(loop.iter)
            is_over_set |= _is_set(loop.iter)
            for name in _names(loop.target):
                if _chooses(name, loop, outer, call):
                    keys.append(name)
                elif isinstance(loop.iter, ast.Name | ast.Attribute):
                    loops.append((name, over))
                elif (held := _VALUES.fullmatch(over)) and name in _names(call):
                    values.append((name, held[1]))
    found = tuple(branches), tuple(keys), tuple(loops), tuple(values)
    return Source(ast.unparse(call)[:120], where, *found, is_over_set, _is_conditional(call, path))


def _names(node: ast.AST) -> list[str]:
    return [each.id for each in ast.walk(node) if isinstance(each, ast.Name)]


def _tests(outer: ast.AST, inner: ast.AST) -> Iterator[tuple[ast.If | ast.IfExp, bool]]:
    """Each `if` on which it depends that `inner` runs, and whether that is in its body."""
    if isinstance(outer, ast.If | ast.IfExp) and inner is not outer.test:
        yield outer, inner in (outer.body if isinstance(outer.body, list) else [outer.body])
    for block in (getattr(outer, name, None) for name in ("body", "orelse")):
        for each in (
            block[: block.index(inner)] if isinstance(block, list) and inner in block else ()
        ):
            if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return | ast.Continue):
                yield each, False


def _is_conditional(call: ast.Call, path: list[ast.AST]) -> bool:
    """Whether a condition chooses one of its arguments, as when ranks take turns."""
    given = {name for each in call.args for name in _names(each)}

    def sets_one(node: ast.AST) -> bool:
        targets = node.targets if isinstance(node, ast.Assign) else ()
        return any(isinstance(each, ast.Name) and each.id in given for each in targets)

    return any(isinstance(each, ast.IfExp) for each in call.args) or any(
        (isinstance(node, ast.If) and any(map(sets_one, node.body)))
        or (isinstance(node, ast.Assign) and sets_one(node) and isinstance(node.value, ast.IfExp))
        for node in ast.walk(path[0])
    )


def _around(node: ast.AST | None, start: tuple[int, int], end: tuple[int, int]) -> Iterator[Any]:
    """The nodes that hold this stretch of text, from the outermost."""
    child: Any
    for child in ast.iter_child_nodes(node) if node else ():
        if not hasattr(child, "lineno"):
            yield from _around(child, start, end)
        elif (child.lineno, child.col_offset) <= start and end <= (
            child.end_lineno,
            child.end_col_offset,
        ):
            yield child
            yield from _around(child, start, end)


def _loops_of(node: ast.AST) -> list[ast.For] | list[ast.comprehension]:
    if isinstance(node, _COMPREHENSIONS):
        return node.generators
    return [node] if isinstance(node, ast.For) else []


def _is_set(node: ast.expr) -> bool:
    return isinstance(node, ast.Set | ast.SetComp) or bool(_OF_SETS.search(ast.unparse(node)))


def _chooses(name: str, loop: ast.For | ast.comprehension, whole: ast.AST, call: ast.Call) -> bool:
    """As a metric's name does. Ranks may rightly go through other strings, such as files, apart."""
    if _BY_KEY.search(ast.unparse(loop.iter)) or _is_set(loop.iter):
        return True
    given = set(_names(call))
    assignments = (each for each in ast.walk(whole) if isinstance(each, ast.Assign))
    feeding = [each.value for each in assignments if given.intersection(_names(each.targets[0]))]
    for node in (node for each in (call, *feeding) for node in ast.walk(each)):
        if isinstance(node, ast.Subscript) and ast.unparse(node.slice) == name:
            return True
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("getattr", ".get")):
            if name in map(ast.unparse, node.args):
                return True
    return False
