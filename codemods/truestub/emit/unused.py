"""Remove the imports that an edit has left unused."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Set

from truestub.emit.imports import ImportWriter
from truestub.emit.layout import Layout, margin_of
from truestub.emit.sections import ImportNode, find_guard
from truestub.index.scopes import Module
from truestub.project.source import Source, Splice, last_line


def removals(old: Module, new: Module, layout: Layout) -> Iterator[Splice]:
    """The splices for `new`. An import that `old` did not use either is not ours to remove."""
    source, writer, was_used = new.source, ImportWriter(new, layout), _used(old.node)
    guard, unused = find_guard(new), was_used - _used(new.node)
    changed: dict[ast.stmt, str] = dict(
        _shortened(source, guard.body if guard else [], unused, writer)
    )
    if guard and len(changed) == len(guard.body) and not any(changed.values()):
        is_plain = not guard.orelse and b"#" not in _text(source, guard)
        changed = {guard: ""} if is_plain else {}
        rest = [each for each in new.node.body if each not in changed]
        unused = was_used - _used(ast.Module(rest, []))
    changed.update(_shortened(source, new.node.body, unused, writer))
    gone = {n for e, text in changed.items() if not text for n in range(e.lineno, last_line(e) + 1)}
    for line in gone | (_spare_blanks(source, gone) if guard in changed else set()):
        yield Splice(source.line_start(line), source.line_start(line + 1), "")
    for node in (each for each in changed if changed[each]):
        start = source.line_start(node.lineno)
        yield Splice(start, start + len(_text(source, node)), changed[node])


def _shortened(
    source: Source, block: list[ast.stmt], unused: Set[str], writer: ImportWriter
) -> Iterator[tuple[ast.stmt, str]]:
    for node in (each for each in block if isinstance(each, ImportNode)):
        kept = [a for a in node.names if a.asname == a.name or (a.asname or a.name) not in unused]
        text, margin = _text(source, node), margin_of(source.line(node.lineno))
        if len(kept) == len(node.names) or re.search(rb"[#;:]", text):
            continue
        names = [ast.unparse(alias) for alias in kept]
        if isinstance(node, ast.ImportFrom) and names:
            module = "." * node.level + (node.module or "")
            lines = writer.from_lines(module, names, margin, explode=last_line(node) > node.lineno)
        else:
            lines = [f"{margin}import {', '.join(names)}"] * bool(names)
        yield node, "".join(line + source.newline(node.lineno) for line in lines)


def _spare_blanks(source: Source, gone: Set[int]) -> set[int]:
    """Of the gaps that now follow one another, only the widest stays."""
    lines = range(1, source.line_at(len(source.data)) + 1)
    spare: set[int] = set()
    for _, group in itertools.groupby(lines, lambda n: n in gone or not source.line(n).strip()):
        if gone & {*(run := list(group))}:
            gaps = [[*e] for is_gone, e in itertools.groupby(run, gone.__contains__) if not is_gone]
            spare |= {*run} - {*(max(gaps, key=len, default=[]) if run[0] > 1 else ())}
    return spare


def _text(source: Source, node: ast.stmt) -> bytes:
    return source.data[source.line_start(node.lineno) : source.line_start(last_line(node) + 1)]


def _used(tree: ast.Module) -> set[str]:
    """Any word in a string counts, since that may be a forward reference or in `__all__`."""
    nodes = list(ast.walk(tree))
    strings = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    quoted = {word for text in strings for word in re.findall(r"\w+", text)}
    return quoted | {node.id for node in nodes if isinstance(node, ast.Name)}
