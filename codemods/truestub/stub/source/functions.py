"""Copy the header of a `def`, if that is what runs under its name."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from truestub.check.fix.functions import FunctionWriter
from truestub.check.runtime.callables import member_routine, routine
from truestub.check.runtime.objects import ROUTINES, Object, Role
from truestub.check.signatures import Parameter, with_markers
from truestub.check.stubs.declarations import (
    declared_function,
    decorators,
    is_known_decorator,
    kinds_of,
    signature_of,
    takes_receiver,
)
from truestub.emit.blocks import Block
from truestub.emit.printer import expression
from truestub.index.resolve import definitions
from truestub.index.scopes import Class, Function
from truestub.index.syntax import callee_of, default_of, parameters
from truestub.stub.objects import ObjectWriter
from truestub.stub.source.expressions import Expressions, simple_value


class FunctionCopier:
    def __init__(self, objects: ObjectWriter, writer: FunctionWriter, types: Expressions) -> None:
        self._objects, self._writer, self._types = objects, writer, types
        self._index = objects.printer.bridge.index

    def block(self, function: Function, member: Object | None) -> Block | None:
        """None if a decorator or an assignment has made something else of it."""
        declared, group = declared_function(self._index, function), definitions(function)
        is_rebound = len(function.parent.names.bindings[function.name]) > len(group)
        if "overload" in declared.marks:
            doc, group = self._doc(group[-1]), declared.variants
            return [n for f in group for n in self._lines(f, doc=doc * (f is group[0]))]
        if member is None or not (declared.is_opaque or is_rebound):
            accessors = {frozenset(decorators(self._index, e) & _ACCESSORS): e for e in group}
            chosen = accessors.values() if declared.role is Role.PROPERTY else group[-1:]
            return [line for each in chosen for line in self._lines(each, doc=self._doc(each))]
        if declared.role is Role.PROPERTY and member.role is Role.PROPERTY:
            return self._lines(function, doc=self._doc(function))
        return self._wrapped(group, member, takes_receiver(declared), declared.role)

    def _wrapped(
        self, group: list[Function], member: Object, has_receiver: bool, role: Role
    ) -> Block | None:
        actual = member_routine(member) if group[0].owner else routine(member)
        is_same_kind = member.role is role or (not group[0].owner and member.role in ROUTINES)
        for each in group if is_same_kind and actual.signatures else ():
            own = signature_of(self._index, each, has_receiver).parameters
            if _labels(own) == _labels(actual.signatures[0].parameters):
                is_changed = actual.flow is not None and (actual.flow != "plain") != each.is_async
                if not is_changed:
                    hides_result = bool(member.ask("call").get("hides_result"))
                    is_known = decorators(self._index, each) & _TYPED_DECORATORS
                    return self._lines(each, hides_result and not is_known, self._doc(each))
        return None

    def _doc(self, function: Function) -> str:
        return (ast.get_docstring(function.node) or "") * self._objects.sources.keeps_docstrings

    def _lines(self, function: Function, hides_result: bool = False, doc: str = "") -> list[str]:
        node, index, types = function.node, self._index, self._types
        names = (
            (each, index.written_name(function.parent, callee_of(each)))
            for each in node.decorator_list
        )
        kept = [
            expression(types.visible(each) if isinstance(each, ast.Name) else each)
            for each, name in names
            if _is_kept(name, each)
        ]
        has_receiver = function.owner and "staticmethod" not in decorators(index, function)
        kinds, parts = list(kinds_of(node)), []
        for position, (arg, kind) in enumerate(zip(parameters(node), kinds, strict=True)):
            is_bare = has_receiver and not position and not kind.stars and not arg.annotation
            default = default_of(node, arg)
            text = kind.stars + arg.arg + ("" if is_bare else f": {types.type(arg.annotation)}")
            parts.append(text + (f" = {simple_value(default)}" if default else ""))
        is_procedure = isinstance(function.parent, Class) and function.name == "__init__"
        result = "None" if is_procedure else types.type(None if hides_result else node.returns)
        head = f"{'async ' * (function.is_async and not function.yields)}def {function.name}"
        marked = with_markers(kinds, parts)
        return self._writer.definition(kept, head + generics(node), marked, result, doc)


_ACCESSORS = {"setter", "deleter"}
_TYPED_DECORATORS = {"contextmanager", "asynccontextmanager", "singledispatch"}


def _labels(parameters: Sequence[Parameter]) -> list[str]:
    """In a class, Python puts its name before a parameter such as `__value`."""
    return [each.kind.stars + each.name.rpartition("__")[2] for each in parameters]


def _is_kept(name: str, node: ast.expr) -> bool:
    last = name.rpartition(".")[2]
    is_plain = all(not isinstance(each, ast.Lambda | ast.JoinedStr) for each in ast.walk(node))
    is_known = is_known_decorator(last) or last in _TYPED_DECORATORS
    return is_plain and last != "no_type_check" and is_known


def generics(node: ast.AST) -> str:
    """The brackets of `def f[T]` or `class C[T]`."""
    listed = ", ".join(expression(each) for each in getattr(node, "type_params", ()))
    return f"[{listed}]" * bool(listed)
