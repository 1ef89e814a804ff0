"""Whether a name is certain to evaluate at the moment when a `def` runs."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cached_property

from truestub.emit.forms import GENERIC_BUILTINS, SINCE
from truestub.emit.namespace import visible_bindings
from truestub.index.scopes import Function, Module
from truestub.index.syntax import FunctionNode, parameters
from truestub.project.settings import OLDEST_TARGET, Version
from truestub.project.source import last_line


class Liveness:
    def __init__(self, module: Module) -> None:
        self._module = module

    def is_bound(self, name: str, place: Function) -> bool:
        """Whether the name is certain to be bound, and to one thing."""
        bindings, line = visible_bindings(name, place.parent), place.node.lineno
        if len({(each.kind, each.imported) for each in bindings}) != 1:
            return False
        return any(
            not each.checker_only
            and each.block
            and last_line(each.node) < line <= last_line(each.block[-1])
            for each in bindings
        )

    def is_loaded(self, prefix: str, place: Function) -> bool:
        """Whether `a.b` has been imported as a whole, given that `a` is bound."""
        bound = prefix.partition(".")[0]
        bindings = visible_bindings(bound, place.parent)
        nodes = (each.node for each in bindings if each.block is each.scope.node.body)
        earlier = (n for n in nodes if isinstance(n, ast.Import) and n.lineno < place.node.lineno)
        return prefix == bound or any(
            alias.name == prefix for node in earlier for alias in node.names
        )

    def is_evaluated_earlier(self, dotted: str, place: Function) -> bool:
        """Whether an annotation that has run by now already spells this dotted name."""
        if self._module.defers_annotations:
            return False
        return dotted in self._first_lines and self._first_lines[dotted] <= place.node.lineno

    @cached_property
    def _first_lines(self) -> dict[str, int]:
        found: dict[str, int] = {}
        for line, part in _evaluated(self._module):
            if isinstance(part, ast.Attribute):
                found.setdefault(ast.unparse(part), line)
        return found


def version_needed(module: Module) -> Version:
    """The oldest Python on which the module can be imported, as far as its annotations show."""
    found = OLDEST_TARGET
    for _, part in () if module.defers_annotations else _evaluated(module):
        match part:
            case ast.BinOp(op=ast.BitOr()):
                found = max(found, (3, 10))
            case ast.Subscript(ast.Name(name)) if name in GENERIC_BUILTINS:
                found = max(found, (3, 9))
    for node in module.node.body:
        if isinstance(node, ast.ImportFrom) and node.module == "typing":
            found = max(found, *(SINCE.get(each.name, found) for each in node.names))
    return found


def _evaluated(module: Module) -> Iterator[tuple[int, ast.AST]]:
    """The parts of the annotations of the functions that are sure to be defined, by line."""
    for top in module.node.body:
        for node in top.body if isinstance(top, ast.ClassDef) else [top]:
            if isinstance(node, FunctionNode):
                written = (node.returns, *(arg.annotation for arg in parameters(node)))
                for each in filter(None, written):
                    yield from ((node.lineno, part) for part in ast.walk(each))
