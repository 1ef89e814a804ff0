"""Find the calls to which a function, or the class that it serves, is passed as a value."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from truestub.annotate.guards.candidates import Alias, Files, aliases
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import definitions
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import (
    FunctionNode,
    default_of,
    dotted,
    own_nodes,
    parameters,
    subscript_items,
)

CALLED = ("__init__", "__new__", "__call__")  # They give a class or an instance its signature.
_VALUE_END = re.compile(rb"\s*[,)\]}=]|\.__\w+__")


class Reference(NamedTuple):
    scope: Scope
    taker: ast.Call | ast.Attribute  # A call, or `f.__annotations__`.
    value: ast.expr
    is_instance: bool = False  # What is passed is the result of calling `value`.


class References:
    """With `in_headers`, those in defaults, annotations and decorators count too."""

    def __init__(self, hierarchy: Hierarchy, files: Files, in_headers: bool) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self._files, self._in_headers = files, in_headers
        self._in_scope = cache(self._read)
        self._aliases = cache(lambda module: aliases(module.source.data) if in_headers else {})

    def of_function(self, function: Function) -> Iterator[Reference]:
        for each, is_alias in self._named(function.module, function.name, False):
            if is_alias or self._is(function, each.scope, each.value):
                yield each

    def of_class(self, cls: Class, as_instance: bool) -> Iterator[Reference]:
        """Of the class or of one that derives from it."""
        subclasses = (each.name for each in self._index.survey.descendants(cls.name))
        for name in {cls.name, *(each.decode() for each in subclasses if each in self._files)}:
            for each, is_alias in self._named(cls.module, name, as_instance):
                found = self._index.resolve(each.scope, each.value)
                if is_alias or (isinstance(found, Class) and cls in self._hierarchy.mro(found)):
                    yield each

    def _named(
        self, home: Module, name: str, as_instance: bool
    ) -> Iterator[tuple[Reference, bool]]:
        """Each with whether it goes by an alias, which is taken on trust."""

        def renamed(module: Module) -> set[Alias]:
            found = self._aliases(module).get(name.encode(), ())
            return {each for each in found if as_instance or not each.is_instance}

        exported = {Alias(name, False), *renamed(home)}
        paths = {path for each in exported for path in self._files.get(each.name.encode(), ())}
        for module in dict.fromkeys((home, *map(self._index.load_file, sorted(paths)))):
            if not isinstance(module, Module):
                continue
            for word, is_instance in sorted(exported | renamed(module)):
                for scope in self._scopes(module, word, as_instance):
                    for each in self._in_scope(scope).get(word, ()):
                        if (is_instance or each.is_instance) == as_instance:
                            yield each, word != name

    def _scopes(self, module: Module, word: str, may_be_called: bool) -> list[Scope]:
        source = module.source
        ends = source.occurrences(word)
        found = module.scopes_at(
            end for end in ends if may_be_called or _VALUE_END.match(source.data, end)
        )
        # A header runs in the scope around it.
        around = [each.parent for each in found if each.parent and self._in_headers]
        return list(dict.fromkeys((*found, *around)))

    def _read(self, scope: Scope) -> dict[str, list[Reference]]:
        body = (
            node
            for node in scope.node.body
            if self._in_headers or not isinstance(node, FunctionNode | ast.ClassDef)
        )
        found = defaultdict(list)
        for taker, given in (pair for node in own_nodes(body) for pair in _given(node)):
            for value in _parts(given):
                head = value.func if isinstance(value, ast.Call) else value
                is_instance = head is not value
                while isinstance(head, ast.Attribute) and head.attr in CALLED:
                    head = head.value  # `C.__init__` stands for `C`.
                word = (dotted(head) or "").rpartition(".")[2]
                found[word].append(Reference(scope, taker, head, is_instance))
        return found

    def _is(self, function: Function, scope: Scope, node: ast.expr) -> bool:
        if isinstance(node, ast.Attribute) and function.owner:
            return True  # Perhaps bound to an instance, which would take inference to tell.
        if isinstance(node, ast.Attribute) and scope.module is function.module:
            return False
        symbol = self._index.resolve(scope, node)
        return isinstance(symbol, Function) and function in definitions(symbol)


def _given(node: ast.AST) -> Iterator[tuple[ast.Call | ast.Attribute, ast.expr]]:
    if isinstance(node, ast.Call):
        yield from ((node, each) for each in (*node.args, *(k.value for k in node.keywords)))
    elif isinstance(node, ast.Attribute) and node.attr == "__annotations__":
        yield node, node.value
    # `Depends()` with no argument takes the class that it annotates.
    elif isinstance(node, FunctionNode):
        for arg in parameters(node):
            if arg.annotation and (marker := _bare_call(default_of(node, arg))):
                yield marker, arg.annotation
    elif isinstance(node, ast.Subscript) and (dotted(node.value) or "").endswith("Annotated"):
        items = subscript_items(node)
        yield from ((marker, items[0]) for marker in map(_bare_call, items[1:]) if marker)


def _bare_call(node: ast.expr | None) -> ast.Call | None:
    return node if isinstance(node, ast.Call) and not node.args else None


def _parts(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items) | ast.Dict(_, items):
            for item in items:
                yield from _parts(item)
        case ast.Call(head, [first, *_]) if (dotted(head) or "").endswith("partial"):
            yield from _parts(first)
        case _:
            yield node
