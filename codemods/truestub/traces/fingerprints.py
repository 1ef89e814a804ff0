"""Tell whether a function is still the one that was traced.

Its place in the file, layout, comments, docstring, decorators and annotations do not count.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.index.syntax import FunctionNode, first_line, is_docstring
from truestub.observe.tracer.recorder import digest
from truestub.project.source import Source

Code = FunctionNode | ast.Lambda | ast.GeneratorExp
Entry = tuple[int, str, str, str]  # The line and name that Python gives it, qualname, fingerprint.

_IGNORED = {"annotation", "returns", "type_comment", "type_params", "ctx", "kind", "simple"}
_NAMES: dict[type, str] = {ast.Lambda: "<lambda>", ast.GeneratorExp: "<genexpr>"}


def outline(source: Source) -> list[Entry]:
    """Each function of a file. Raises `InputError` if it does not parse."""
    found: list[Entry] = []
    pending: list[tuple[ast.AST, str]] = [(source.parse(), "")]
    for node, prefix in pending:
        if isinstance(node, Code | ast.ClassDef):
            name = _NAMES.get(type(node)) or vars(node)["name"]
            if isinstance(node, Code):
                found.append((first_line(node), name, prefix + name, fingerprint(node)))
            prefix += f"{name}."
        pending += ((child, prefix) for child in ast.iter_child_nodes(node))
    return found


def fingerprint(node: Code) -> str:
    parts: list[object] = [node.args, node.body] if isinstance(node, FunctionNode) else [node]
    return digest(" ".join(filter(None, _words(parts))).encode(errors="backslashreplace"))


def _words(pending: list[object]) -> Iterator[str]:
    """Not `ast.dump`, whose text differs between versions of Python."""
    while pending:
        match item := pending.pop():
            case ast.AnnAssign(target, _, value):
                pending += [ast.Assign([target], value)] if value else ()
            case ast.Constant(value):
                yield hex(value) if isinstance(value, int) else ascii(value) * (value != "")
            case ast.stmt() if is_docstring(item):
                pass
            case ast.AST():
                yield type(item).__name__
                pending += (value for name, value in ast.iter_fields(item) if name not in _IGNORED)
            case list():
                yield "]" * bool(item)
                pending += item
            case _:
                yield str(item)
