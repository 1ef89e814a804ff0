"""How a file's authors write strings and annotations, so that new ones look the same."""

from __future__ import annotations

import ast
import contextlib
import re
import warnings
from collections.abc import Iterator
from functools import cache, cached_property

from truestub.index.scopes import Module
from truestub.index.syntax import dotted


class Habits:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._data = module.source.data
        self._copied: list[ast.expr] = []
        self._subscripts = cache(self._has_subscript)

    def adopt(self, annotation: ast.expr) -> None:
        """Count an annotation that is copied from a comment or a stub as the authors' own."""
        self._copied.append(annotation)
        self._subscripts.cache_clear()
        for name in ("avoids_pipe", "_generics", "_annotation_parts"):
            vars(self).pop(name, None)

    @cached_property
    def quote(self) -> str:
        doubles = self._data.count(b'"') - 3 * self._data.count(b'"""')
        singles = len(re.findall(rb"[ (\[=]'", self._data)) * 2
        return "'" if singles > doubles else '"'

    def prefers_alias(self, alias: str, name: str) -> bool:
        """Whether it writes `List[int]`, say, and never `list[int]`."""
        if alias == name or self._subscripts(name):
            return False
        return any(map(self._subscripts, ("List", "Dict", "Tuple", alias)))

    @cached_property
    def avoids_pipe(self) -> bool:
        """Whether it writes `Optional` or `Union`, and never `|`."""
        if not self._subscripts("Optional") and not self._subscripts("Union"):
            return False
        return not any(isinstance(node, ast.BitOr) for node in self._annotation_parts)

    def _has_subscript(self, name: str) -> bool:
        # The bytes come first, because to list the annotations is to visit every scope.
        return (bool(self._copied) or f"{name}[".encode() in self._data) and name in self._generics

    @cached_property
    def _generics(self) -> set[str]:
        heads = (node.value for node in self._annotation_parts if isinstance(node, ast.Subscript))
        return {(dotted(each) or "").rpartition(".")[2] for each in heads}

    @cached_property
    def _annotation_parts(self) -> list[ast.AST]:
        module = self._module
        written = [
            each.annotation
            for scope in (module, *module.descendants())
            for group in scope.names.bindings.values()
            for each in group
        ]
        written += (function.node.returns for function in module.functions)
        return [part for each in (*written, *self._copied) if each for part in _parts(each)]


def _parts(annotation: ast.AST) -> Iterator[ast.AST]:
    """Its nodes, and those of the forward references in it."""
    for node in ast.walk(annotation):
        yield node
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            with contextlib.suppress(SyntaxError, ValueError, RecursionError, MemoryError):
                with warnings.catch_warnings(action="ignore"):
                    inner = ast.parse(f"({node.value}\n)", mode="eval")
                yield from ast.walk(inner)
