"""Whether `from __future__ import annotations` would change what a module does."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from functools import cached_property

from truestub.index.scopes import Class, Function, Module
from truestub.index.survey import Survey, words
from truestub.index.syntax import is_docstring, parameters, statements
from truestub.project.source import last_line

_INTROSPECTS = re.compile(rb"__annotations__|get_type_hints|get_annotations|signature\(|\bjit\b")


class FutureImport:
    """The import turns every annotation of a module into a string, for any reader to trip on."""

    def __init__(self, survey: Survey, is_read: Callable[[Function], bool]) -> None:
        self._survey = survey
        self._is_read = is_read

    def is_safe(self, module: Module) -> bool:
        first, *rest = module.node.body
        if rest and is_docstring(first) and rest[0].lineno == last_line(first):
            return False  # `"doc"; import os` leaves it no line to go on.
        if _INTROSPECTS.search(module.source.data):
            return False
        stem = module.name.rpartition(".")[2].encode(errors="replace")
        inspected = set[bytes]().union(*(used for used in self._inspectors if stem in used))
        for scope in filter(_has_annotations, module.descendants()):
            if scope.name.encode() in inspected:
                return False
            if isinstance(scope, Class):
                is_special = scope.node.bases or scope.node.keywords or scope.node.decorator_list
                if is_special or any(module.source.occurrences(scope.name, b"(")):
                    return False
            elif self._is_read(scope):
                return False
        return True

    @cached_property
    def _inspectors(self) -> list[set[bytes]]:
        """The words of each file of the project that looks at annotations."""
        return [words(text) for text in self._survey.texts.values() if _INTROSPECTS.search(text)]


def _has_annotations(scope: Class | Function) -> bool:
    if isinstance(scope, Class):
        return any(isinstance(each, ast.AnnAssign) for each in statements(scope.node.body))
    return bool(scope.node.returns) or any(arg.annotation for arg in parameters(scope.node))
