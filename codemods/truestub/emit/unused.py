"""Remove the imports that an edit has left unused."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from truestub.emit.imports import ImportWriter
from truestub.emit.layout import Layout
from truestub.emit.sections import ImportNode
from truestub.index.scopes import Module
from truestub.project.source import Splice, last_line


def removals(old: Module, new: Module, layout: Layout) -> Iterator[Splice]:
    """The splices for `new`. An import that `old` did not use either is not ours to remove."""
    source, unused, writer = new.source, _used(old) - _used(new), ImportWriter(new, layout)
    for node in (each for each in new.node.body if isinstance(each, ImportNode)):
        kept = [a for a in node.names if a.asname == a.name or (a.asname or a.name) not in unused]
        start, end = source.line_start(node.lineno), source.line_start(last_line(node) + 1)
        text = source.data[start:end]
        if len(kept) == len(node.names) or b"#" in text or b";" in text:
            continue
        names = [ast.unparse(alias) for alias in kept]
        if isinstance(node, ast.ImportFrom) and names:
            module = "." * node.level + (node.module or "")
            lines = writer.from_lines(module, names, "", explode=last_line(node) > node.lineno)
        else:
            lines = [f"import {', '.join(names)}"] * bool(names)
        yield Splice(start, end, "".join(line + source.newline(node.lineno) for line in lines))


def _used(module: Module) -> set[str]:
    """Any word in a string counts, since that may be a forward reference or in `__all__`."""
    nodes = list(ast.walk(module.node))
    strings = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    quoted = {word for text in strings for word in re.findall(r"\w+", text)}
    return quoted | {node.id for node in nodes if isinstance(node, ast.Name)}
