"""Copy the annotations and values of a source file into its stub."""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
from collections.abc import Container

from truestub.check.fix.printer import StubPrinter
from truestub.check.signatures import NoLiteral, literal_value
from truestub.emit.printer import expression, subscripted
from truestub.index.resolve import Missing, Symbol
from truestub.index.scopes import Class, enclosing
from truestub.index.syntax import dotted, type_parameters

_LONGEST_VALUE = 50
_TYPE_NODES = (
    *(ast.Name, ast.Attribute, ast.Subscript, ast.Constant, ast.Tuple, ast.List, ast.Starred),
    *(ast.BinOp, ast.BitOr, ast.UnaryOp, ast.USub, ast.Load),
)


class Expressions(ast.NodeTransformer):
    """For one class or module. `hidden` are the members that would hide a type of their name."""

    def __init__(
        self, printer: StubPrinter, hidden: Container[str], aliases: dict[str, str]
    ) -> None:
        self._printer, self._hidden = printer, hidden
        self._aliases = aliases  # Shared by the module, which declares them.
        nodes: list[ast.AST] = [
            e.node for e in (*enclosing(printer.place), *printer.place.children)
        ]
        nodes += (b.node for group in printer.place.names.bindings.values() for b in group)
        self._type_parameters = {name for node in nodes for name in type_parameters(node)}

    def type(self, node: ast.expr | None) -> str:
        """With no quotes, which a stub does not need."""
        found = self.visit(copy.deepcopy(node)) if node else None
        is_type = found is not None and all(isinstance(n, _TYPE_NODES) for n in ast.walk(found))
        return expression(found) if found and is_type else self._printer.gap()

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str):
            return node
        with contextlib.suppress(SyntaxError, ValueError):
            found: ast.AST = self.visit(ast.parse(f"({node.value}\n)", mode="eval").body)
            return found
        return ast.Name(self._printer.gap())

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        head = self._printer.bridge.index.written_name(self._printer.place, node.value)
        if head == "typing.Annotated" and isinstance(node.slice, ast.Tuple):
            found: ast.AST = self.visit(node.slice.elts[0])
            return found
        if self._is_lost(node.value):
            return ast.Name(self._printer.gap())
        if not head.endswith("Literal"):
            node.value, node.slice = self.visible(node.value), self.visit(node.slice)
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return self._with_arguments(node, self.visible(node))

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._with_arguments(node, self.visible(node))

    def _with_arguments(self, node: ast.expr, written: ast.expr) -> ast.expr:
        """A generic class with none means `Any` for each, which a strict checker refuses."""
        if self._is_lost(node):
            return ast.Name(self._printer.gap())
        symbol = self._resolve(node)
        is_generic = isinstance(symbol, Class) and symbol.fullname != "builtins.type"
        gaps = self._printer.gaps_for(symbol) if isinstance(symbol, Class) and is_generic else []
        return ast.Name(subscripted(ast.unparse(written), gaps)) if gaps else written

    def _resolve(self, node: ast.expr) -> Symbol | None:
        is_hidden = (dotted(node) or "").partition(".")[0] in self._hidden
        place = self._printer.place
        return self._printer.bridge.index.resolve(place.module if is_hidden else place, node)

    def _is_lost(self, node: ast.expr) -> bool:
        """Whether no stub will have the name, as for a class that is local or hidden."""
        symbol, head = self._resolve(node), (dotted(node) or "").partition(".")[0]
        if isinstance(symbol, Missing):
            return symbol.fullname.partition(".")[0] == self._printer.place.module.package
        if isinstance(node, ast.Attribute) and node.attr in ("args", "kwargs"):
            return False
        return symbol is None and head not in self._type_parameters

    def visible(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Attribute):
            return ast.Attribute(self.visible(node.value), node.attr)
        if not isinstance(node, ast.Name):
            return node
        name, stub = node.id, self._printer.place.module
        if name not in self._hidden:
            return node
        if name in stub.names.bindings:
            return ast.Name(self._aliases.setdefault(name, _free(f"_{name}", stub.names.bindings)))
        return ast.Name(self._printer.builtin_by_module(name)) if hasattr(builtins, name) else node


def _free(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def simple_value(node: ast.expr) -> str:
    """A short constant as it is, and anything else as `...`."""
    text = expression(node)
    value = literal_value(text)
    is_scalar = not isinstance(value, NoLiteral | tuple | list | set | dict) or value in (
        (),
        [],
        {},
    )
    is_literal = not dotted(node) and not isinstance(node, ast.Call)
    return text if is_scalar and is_literal and len(text) <= _LONGEST_VALUE else "..."
