"""An assignment as a place for an annotation."""

from __future__ import annotations

import ast

from truestub.index.scopes import Function, Scope
from truestub.project.source import Splice


class StandIn(Function):
    """A `def` that is not there. Names are found for it as for a header at that line."""

    def __init__(self, name: str, line: int, scope: Scope) -> None:
        [node] = ast.parse("def _(): ...").body
        assert isinstance(node, ast.FunctionDef)
        node.name = name
        super().__init__(ast.increment_lineno(node, line - 1), scope)


class Assignment(StandIn):
    """`holder` is the function, class or module that the variable belongs to."""

    def __init__(self, target: ast.Name | ast.Attribute, scope: Scope, holder: Scope) -> None:
        name = target.id if isinstance(target, ast.Name) else target.attr
        super().__init__(name, target.lineno, scope)
        self.fullname = f"{holder.fullname}.{name}"
        self._target = target

    def splice(self, annotation: str) -> Splice:
        end = self.module.source.end(self._target)
        return Splice(end, end, f": {annotation}")
