"""Syntax trees for modules that are only consulted: a top-level definition is parsed when read."""

from __future__ import annotations

import ast
import re

from truestub.index.lazy import UNREADABLE, block_end, can_cut, parse_lazily, parse_outline
from truestub.project.errors import InputError
from truestub.project.source import Source, last_line

_DEFINITION = re.compile(rb"\n(def|class) \w+(?=[(:])")
_CLASS_HEADER = re.compile(rb"class \w+(?:\([^#:]*\))?:(?=[ \t]*[#\n])")
_DEFERRED = ("args", "returns", "body")


def _missing_field(node: ast.FunctionDef | ast.ClassDef, name: str) -> object:
    if name not in _DEFERRED or "whole" not in vars(node):
        raise AttributeError(name)
    parsed = vars(_parse(vars(node).pop("whole"), node))
    vars(node).update((key, parsed[key]) for key in _DEFERRED if key in parsed)
    return getattr(node, name)


class _SkimmedDef(ast.FunctionDef):
    __getattr__ = _missing_field


class _SkimmedClass(ast.ClassDef):
    __getattr__ = _missing_field


def is_unreadable(node: ast.ClassDef) -> bool:
    """Whether the body of a skimmed class has turned out not to parse."""
    return bool(node.body) and UNREADABLE in vars(node)


def skim(source: Source) -> ast.Module:
    """In doubt, as `parse_lazily`. A syntax error inside a definition does not show here."""
    if not can_cut(source):
        return source.parse()
    outline, ends = _cut_definitions(source.data)
    try:
        tree = Source(source.path, outline).parse()
    except InputError:
        return parse_lazily(source, False)
    cut = [node for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    cut = [node for node in cut if node.lineno in ends]
    if len(cut) != len(ends):  # A definition that was cut stood inside a string.
        return parse_lazily(source, False)
    for node in cut:
        node.end_lineno, node.end_col_offset = ends[node.lineno]
        for name in _DEFERRED:
            vars(node).pop(name, None)
        vars(node)["whole"] = source
        kind = _SkimmedClass if isinstance(node, ast.ClassDef) else _SkimmedDef
        object.__setattr__(node, "__class__", kind)
    return tree


def _cut_definitions(data: bytes) -> tuple[bytes, dict[int, tuple[int, int]]]:
    """The text with a stand-in for each, and by its first line where each ends."""
    parts: list[bytes] = []
    ends: dict[int, tuple[int, int]] = {}
    copied = position = 0
    line = 1
    while found := _DEFINITION.search(data, position):
        start, position = found.start() + 1, found.end()
        text = data[start : block_end(data, start, 0)].rstrip()
        header = _CLASS_HEADER.match(text)
        if not text or (found[1] == b"class" and not header):
            continue
        stand_in = header[0] + b"0" if header else found[0][1:] + b"():0"
        line += data.count(b"\n", copied, start)
        length = text.count(b"\n")
        ends[line] = (line + length, len(text) - text.rfind(b"\n") - 1)
        parts += (data[copied:start], stand_in, b"\n" * (length - stand_in.count(b"\n")))
        copied = position = start + len(text)
        line += length
    return b"".join((*parts, data[copied:])), ends


def _parse(source: Source, node: ast.FunctionDef | ast.ClassDef) -> ast.stmt:
    text = source.data[source.line_start(node.lineno) : source.line_start(last_line(node) + 1)]
    alone = Source(source.path, b"\n" * (node.lineno - 1) + text)
    try:
        if isinstance(node, ast.ClassDef) and source.path.suffix != ".pyi":
            return parse_outline(alone, source, False).body[0]
        return alone.parse().body[0]
    except InputError:
        # All that can be said is that its members, or its result, are unknown.
        vars(node)[UNREADABLE] = True
        is_class = isinstance(node, ast.ClassDef)
        unknown = ast.parse("class C: ..." if is_class else f"def f(*_, **__): return {UNREADABLE}")
        for each in ast.walk(unknown):
            ast.copy_location(each, node)
        return unknown.body[0]
