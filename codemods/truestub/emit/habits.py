"""How a file's authors write strings and annotations, so that new ones look the same."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from functools import cache, cached_property

from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import dotted


class Habits:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._data = module.source.data
        self._copied: set[str] = set()
        self._is_written, self._forms_in = cache(self._find), cache(_forms_in)

    def adopt(self, annotation: ast.expr) -> None:
        """Count an annotation that is copied from a comment or a stub as the authors' own."""
        self._copied |= _forms(annotation)

    @cached_property
    def quote(self) -> str:
        doubles = self._data.count(b'"') - 3 * self._data.count(b'"""')
        singles = len(re.findall(rb"[ (\[=]'", self._data)) * 2
        return "'" if singles > doubles else '"'

    def prefers_alias(self, alias: str, name: str) -> bool:
        """Whether it writes `List[int]`, say, and never `list[int]`."""
        if alias == name or self._writes(name):
            return False
        return any(map(self._writes, ("List", "Dict", "Tuple", alias)))

    @property
    def avoids_pipe(self) -> bool:
        """Whether it writes `Optional` or `Union`, and never `|`."""
        return (self._writes("Optional") or self._writes("Union")) and not self._writes("|")

    def _writes(self, form: str) -> bool:
        return form in self._copied or self._is_written(form)

    def _find(self, form: str) -> bool:
        """Only where the text has it, because to list a body's annotations is to parse it."""
        mark = form.encode() if form == "|" else f"{form}[".encode()
        lines = (
            self._module.source.line_at(m.start()) for m in re.finditer(re.escape(mark), self._data)
        )
        return any(form in self._forms_in(self._module.scope_at(line)) for line in lines)


def _forms_in(scope: Scope) -> set[str]:
    written = [each.annotation for group in scope.names.bindings.values() for each in group]
    written += [scope.node.returns] if isinstance(scope, Function) else []
    return {form for each in written if each for form in _forms(each)}


def _forms(annotation: ast.expr) -> set[str]:
    """The last names of what it subscripts, and `|` if it has that."""
    parts = list(_parts(annotation))
    heads = (dotted(each.value) or "" for each in parts if isinstance(each, ast.Subscript))
    pipes = ("|" for each in parts if isinstance(each, ast.BitOr))
    return {*(each.rpartition(".")[2] for each in heads), *pipes}


def _parts(annotation: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, and those of the forward references in it."""
    for node in ast.walk(annotation):
        yield node
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                with warnings.catch_warnings(action="ignore"):
                    inner = ast.parse(f"({node.value}\n)", mode="eval")
                yield from ast.walk(inner)
