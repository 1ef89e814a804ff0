"""Whether `from __future__ import annotations` would change what a module does."""

from __future__ import annotations

import ast
import re

from truestub.annotate.guards.readers import Readers
from truestub.annotate.guards.torchscript import TorchScript
from truestub.index.scopes import Class, Module
from truestub.index.syntax import parameters, statements

_INTROSPECTS = re.compile(rb"__annotations__|get_type_hints|get_annotations|signature\(|\bjit\b")


def can_defer(module: Module, readers: Readers, torchscript: TorchScript) -> bool:
    """The import turns every annotation of the module into a string, for any reader to trip on."""
    if _INTROSPECTS.search(module.source.data):
        return False
    for scope in module.descendants():
        node = scope.node
        if isinstance(scope, Class):
            has_fields = any(isinstance(each, ast.AnnAssign) for each in statements(node.body))
            is_special = scope.node.bases or scope.node.keywords or node.decorator_list
            if has_fields and is_special:
                return False
        elif scope.node.returns or any(arg.annotation for arg in parameters(scope.node)):
            torchscript.search_callers(scope)
            if readers.objects(scope) or torchscript.has_reached(scope):
                return False
    return True
