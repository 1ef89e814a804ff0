"""What inference expects of an engine that knows the types of arbitrary expressions."""

from __future__ import annotations

import ast
from typing import Protocol

from truestub.index.scopes import Scope
from truestub.model.types import Type, Unknown

PENDING = Unknown("the type checker has not answered yet")


class Oracle(Protocol):
    def ask(self, scope: Scope, node: ast.expr) -> Type | None:
        """The expression's type, `PENDING`, or None if there will be no answer."""
        ...
