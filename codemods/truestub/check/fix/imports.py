"""Add the imports that corrections need, and drop those that they made useless."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from truestub.check.fix.classes import appended
from truestub.check.fix.layout import Style
from truestub.emit.imports import ImportWriter, Need
from truestub.index.scopes import Module
from truestub.index.syntax import is_docstring
from truestub.project.source import Source, Splice, last_line


def tidy_imports(old: Module, source: Source, needs: set[Need], style: Style) -> Source:
    def spliced(splices: list[Splice]) -> Module:
        new = Source(old.path, source.encode(source.spliced(splices)))
        return Module(old.location, new, new.parse(), old.target)

    stub = spliced([])
    if needs:
        writer = ImportWriter(stub, style.line_length, style.indent, ())
        if all(map(is_docstring, stub.node.body)):
            stub = spliced(list(appended(stub, style, writer.lines(needs, ""))))
        else:
            stub = spliced(writer.splices(needs, None))
        source = stub.source
    return spliced(list(_removals(stub, _used(old) - _used(stub), style))).source


def _used(stub: Module) -> set[str]:
    nodes = list(ast.walk(stub.node))
    strings = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    quoted = {word for text in strings for word in re.findall(r"\w+", text)}
    return quoted | {node.id for node in nodes if isinstance(node, ast.Name)}


def _removals(stub: Module, unused: set[str], style: Style) -> Iterator[Splice]:
    source = stub.source
    for node in (each for each in stub.node.body if isinstance(each, ast.Import | ast.ImportFrom)):
        kept = [a for a in node.names if a.asname == a.name or (a.asname or a.name) not in unused]
        start, end = source.line_start(node.lineno), source.line_start(last_line(node) + 1)
        text = source.data[start:end]
        if len(kept) == len(node.names) or b"#" in text or b";" in text:
            continue
        names = [ast.unparse(alias) for alias in kept]
        if isinstance(node, ast.ImportFrom) and names:
            writer = ImportWriter(stub, style.line_length, style.indent, ())
            module = "." * node.level + (node.module or "")
            lines = writer.from_lines(module, names, "", explode=last_line(node) > node.lineno)
        else:
            lines = [f"import {', '.join(names)}"] * bool(names)
        yield Splice(start, end, "".join(line + source.newline(node.lineno) for line in lines))
