"""Write a type expression from elsewhere, as it stands but for its names, in a header."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from typing import NamedTuple

from truestub.annotate.outcomes import Reason
from truestub.annotate.spell.names import Reference, UnnameableError
from truestub.annotate.spell.speller import Sketch, Speller, Spelling
from truestub.index.scopes import Function
from truestub.index.syntax import dotted, subscript_items

_GENERIC_BUILTINS = ("dict", "frozenset", "list", "set", "tuple", "type")


class Meaning(NamedTuple):
    reference: Reference
    is_standard: bool = False  # From typing or builtins, so sure to work with `[...]` and `|`.


Resolver = Callable[[str, Sketch], Meaning]  # From a dotted name. May raise `UnnameableError`.


def copied(
    speller: Speller, node: ast.expr, place: Function, resolve: Resolver
) -> Spelling | Reason:
    sketch = Sketch(place)
    try:
        text = rewritten(speller, node, sketch, resolve)
    except UnnameableError as error:
        return Reason("unnameable", str(error))
    return speller.finish(text, sketch)


def rewritten(speller: Speller, node: ast.AST, sketch: Sketch, resolve: Resolver) -> str:
    text = ast.unparse(
        _Renamer(speller, sketch, resolve, isinstance(node, ast.expr)).visit(copy.deepcopy(node))
    )
    is_simple = speller.quote == '"' and '"' not in text and "\\" not in text
    return text.replace("'", '"') if is_simple else text


class _Renamer(ast.NodeTransformer):
    def __init__(self, speller: Speller, sketch: Sketch, resolve: Resolver, unquotes: bool) -> None:
        self._target = speller.target
        self._sketch, self._resolve, self._unquotes = sketch, resolve, unquotes
        self._operands = 0  # How many `|` there are around the node.

    def _named(self, node: ast.expr, is_subscripted: bool = False) -> ast.expr:
        meaning = self._resolve(dotted(node) or "", self._sketch)
        if is_subscripted or self._operands:
            self._sketch.is_live &= meaning.is_standard
        if is_subscripted and meaning.reference.text.islower():
            is_generic = meaning.reference.text in _GENERIC_BUILTINS
            self._sketch.is_live &= is_generic and self._target >= (3, 9)
        return ast.Name(self._sketch.use(meaning.reference), ast.Load())

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return self._named(node) if isinstance(node.ctx, ast.Load) else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        return self._named(node) if dotted(node) else self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self._sketch.is_live &= self._target >= (3, 10)
        self._operands += 1
        self.generic_visit(node)
        self._operands -= 1
        return node

    def visit_Starred(self, node: ast.Starred) -> ast.AST:
        raise UnnameableError("an unpacked type is not copied")

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self._sketch.is_live = False
        unquotes, self._unquotes = self._unquotes, False
        self.generic_visit(node)
        self._unquotes = unquotes
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if not (head := dotted(node.value)):
            raise UnnameableError(f"`{ast.unparse(node)}` is not a type")
        node.value, items = self._named(node.value, True), subscript_items(node)
        types = {"Literal": 0, "Annotated": 1}.get(head.rpartition(".")[2], len(items))
        operands, unquotes, self._operands = self._operands, self._unquotes, 0
        for position, item in enumerate(items):
            self._unquotes = unquotes and position < types
            items[position] = self.visit(item)
        self._operands, self._unquotes = operands, unquotes
        node.slice = node.slice if isinstance(node.slice, ast.Tuple) else items[0]
        return node

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if not isinstance(node.value, str) or not self._unquotes:
            return node
        try:
            inner: ast.AST = self.visit(ast.parse(node.value.strip(), mode="eval").body)
        except SyntaxError:
            raise UnnameableError(f"{node.value!r} is not a type") from None
        return inner
