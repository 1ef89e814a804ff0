"""The syntax of a type expression."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence

from truestub.model.types import (
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Named,
    ProtocolType,
    SelfType,
    Signature,
    Special,
    Type,
    TypeVariable,
    Union,
    Unknown,
)


class Printer:
    """Leaves every name bare, as in a message. A subclass finds names that resolve in a file."""

    def text(self, type_: Type) -> str:
        match type_:
            case Special.NONE:
                return "None"
            case Special.ANY:
                return self.typing("Any")
            case Special.NEVER:
                return self.typing("NoReturn")
            case SelfType():
                return self.typing("Self")
            case Union(members):
                return self.union(members)
            case Literal():
                return self._literals([type_])
            case Instance():
                return self.instance(type_)
            case FixedTuple(items):
                return self.builtin("tuple", [*map(self.text, items)] or ["()"])
            case ClassOf(instance):
                return self.builtin("type", [self.text(instance)])
            case Signature(params, result):
                if isinstance(params, tuple):
                    first = f"[{', '.join(map(self.text, params))}]"
                else:
                    first = self.text(params) if params else "..."
                return subscripted(self.typing("Callable"), [first, self.text(result)])
        return self.other(type_)

    def arguments(self, instance: Instance) -> list[str]:
        is_open_tuple = bool(instance.args) and instance.cls.fullname == "builtins.tuple"
        return [*map(self.text, instance.args), *["..."] * is_open_tuple]

    def union(self, members: Sequence[Type]) -> str:
        return " | ".join(self.operands(members))

    def operands(self, members: Sequence[Type]) -> list[str]:
        """A union's members, with all its literals as the first and None as the last."""
        literals = [each for each in members if isinstance(each, Literal)]
        others = [each for each in members if not isinstance(each, Literal)]
        written = [self._literals(literals)] if literals else []
        return [*written, *dict.fromkeys(map(self.text, sorted(others, key=lambda t: t is NONE)))]

    def _literals(self, literals: Sequence[Literal]) -> str:
        values = [
            self.constant(each.text)
            if each.base.cls.module == "builtins"
            else f"{self.instance(each.base)}.{each.text}"
            for each in literals
        ]
        return subscripted(self.typing("Literal"), values)

    def constant(self, text: str) -> str:
        return text

    def typing(self, name: str) -> str:
        return name

    def builtin(self, name: str, args: Sequence[str] = ()) -> str:
        return subscripted(name, args)

    def instance(self, instance: Instance) -> str:
        return subscripted(instance.cls.qualname, self.arguments(instance))

    def other(self, type_: Type) -> str:
        """A type with no syntax of its own: at best it has a name."""
        match type_:
            case TypeVariable(symbol) | Named(symbol):
                return symbol.qualname
            case ProtocolType(name) | Unknown(written=name):
                return name
        return self.typing("Any")


def subscripted(head: str, args: Sequence[str]) -> str:
    return f"{head}[{', '.join(args)}]" if args else head


def double_quoted(literal: str) -> str:
    """The `repr` of a constant in double quotes, unless that would take an escape."""
    is_simple = literal.endswith("'") and literal.count("'") == 2 and '"' not in literal
    return literal.replace("'", '"') if is_simple else literal


class _Quotes(ast.NodeTransformer):
    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        is_text = isinstance(node.value, str | bytes)
        return ast.Name(double_quoted(repr(node.value))) if is_text else node


def expression(node: ast.AST) -> str:
    """As formatters would write it on one line."""
    return ast.unparse(_Quotes().visit(copy.deepcopy(node)))
