"""Syntax trees whose function bodies are parsed only when they are read.

Few bodies ever matter, yet they are most of a tree. Leaving them out cuts memory to a third, and
the time to load a module that is only consulted to a quarter.
"""

from __future__ import annotations

import ast
import re
import symtable
import warnings
from collections.abc import Iterator

from truestub.index.syntax import FunctionNode, statements
from truestub.project.errors import InputError
from truestub.project.source import Source, last_line

UNREADABLE = "__unreadable__"
_DEF = re.compile(rb"\n((?: {4})?)(?:async )?def ")
_HEADER_END = re.compile(rb":[ \t]*(?:#[^\n]*)?\n")
_ONE_LINER = re.compile(rb"\) *(?:->[^:\n]*)?:")
# Each starts with a literal, which lets `re` skip ahead at the speed of a plain search.
_BODY_END = {0: re.compile(rb"\n[^\s#)\]}]"), 4: re.compile(rb"\n {0,4}+[^\s#)\]}]")}


def _missing_attribute(node: FunctionNode, name: str) -> list[ast.stmt]:
    if name != "body":
        raise AttributeError(name)
    node.body = _parse_body(vars(node)["source"], node)
    return node.body


class _LazyDef(ast.FunctionDef):
    __getattr__ = _missing_attribute


class _LazyAsyncDef(ast.AsyncFunctionDef):
    __getattr__ = _missing_attribute


def parse_lazily(source: Source, keeps_unannotated: bool) -> ast.Module:
    """Cut bodies out by their indentation, and parse the rest. In doubt, parse it all.

    A syntax error inside a body that was cut does not show here.
    """
    return parse_outline(source, source, keeps_unannotated) if can_cut(source) else source.parse()


def can_cut(source: Source) -> bool:
    return source.encoding == "utf-8" and b"\r" not in source.data and b"\n\t" not in source.data


def parse_outline(source: Source, whole: Source, keeps_unannotated: bool) -> ast.Module:
    """`source` is a part of `whole`, on the same lines."""
    outline, ends = _cut_bodies(source.data, keeps_unannotated)
    try:
        tree = Source(source.path, outline).parse()
    except InputError:
        return source.parse()
    cut = [node for node in _outer_functions(tree.body) if node.lineno in ends]
    if len(cut) != len(ends):  # A `def` that was cut stood inside a string.
        return source.parse()
    for node in cut:
        node.end_col_offset = ends[node.lineno]
        _forget_body(node, whole)
    return tree


def check_bodies(source: Source, tree: ast.Module) -> None:
    """Raise what parsing the whole file would. Only the bodies that were never read are left."""
    lazy = [vars(each) for each in _outer_functions(tree.body) if "source" in vars(each)]
    parts = [
        b"if 1:\n" * bool(each["col_offset"])
        + source.data[source.line_start(each["lineno"]) : source.line_start(each["end_lineno"] + 1)]
        for each in lazy
        if "body" not in each or UNREADABLE in each
    ]
    try:
        # Building a symbol table skips the costly tree of objects.
        with warnings.catch_warnings(action="ignore"):
            symtable.symtable(b"\n".join(parts).decode(), "<file>", "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        source.parse()


def _cut_bodies(data: bytes, keeps_unannotated: bool) -> tuple[bytes, dict[int, int]]:
    """The text with `pass` on the last line of each body, and each one's end column by line."""
    parts: list[bytes] = []
    ends: dict[int, int] = {}
    copied = position = counted = 0
    line = 1
    while found := _DEF.search(data, position):
        position = found.end()
        header = _HEADER_END.search(data, position)
        if header is None:
            break
        text = data[position : header.start()]
        if text.count(b"(") != text.count(b")") or _ONE_LINER.search(text):
            continue
        start, end = header.end(), block_end(data, header.end() - 1, len(found[1]))
        body = data[start:end].rstrip()
        if not body or (keeps_unannotated and (b"->" not in text or b" def " in body)):
            position = start + len(body)
            continue
        line += data.count(b"\n", counted, found.start() + 1)
        counted = found.start() + 1
        last = body.rpartition(b"\n")[2]
        ends[line] = len(last)
        # Pad the line, so that an enclosing class ends where it did.
        parts += (data[copied:start], b"\n" * body.count(b"\n"), b"pass".rjust(max(len(last), 9)))
        copied = position = start + len(body)
    return b"".join((*parts, data[copied:])), ends


def block_end(data: bytes, start: int, margin: int) -> int:
    """Where the indentation drops; `start` if that may be inside a string."""
    found = _BODY_END[margin].search(data, start)
    end = found.start() if found else len(data)
    is_closed = data.count(b'"""', start, end) % 2 == data.count(b"'''", start, end) % 2 == 0
    return end if is_closed else start


def _outer_functions(block: list[ast.stmt]) -> Iterator[FunctionNode]:
    for node in statements(block):
        if isinstance(node, FunctionNode):
            yield node
        elif isinstance(node, ast.ClassDef):
            yield from _outer_functions(node.body)


def _forget_body(node: FunctionNode, source: Source) -> None:
    del node.body
    vars(node)["source"] = source
    if isinstance(node, ast.FunctionDef):
        node.__class__ = _LazyDef
    else:
        node.__class__ = _LazyAsyncDef


def _parse_body(source: Source, node: FunctionNode) -> list[ast.stmt]:
    text = source.data[source.line_start(node.lineno) : source.line_start(last_line(node) + 1)]
    lead = ("if 1:" if node.col_offset else "") + "\n" * (node.lineno - 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            [parsed] = ast.parse(lead + text.decode()).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        # All that can be said is that the result is unknown. A file to be changed is checked whole.
        unknown = ast.Return(ast.Name(UNREADABLE, ast.Load()))
        vars(node)[UNREADABLE] = True
        return [ast.fix_missing_locations(ast.copy_location(unknown, node))]
    function = parsed.body[0] if isinstance(parsed, ast.If) else parsed
    assert isinstance(function, FunctionNode)
    return function.body
