"""TorchScript compiles annotations, and knows only a few types."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, definitions
from truestub.index.scopes import Class, Function, Module, Scope, enclosing
from truestub.index.syntax import dotted, own_nodes
from truestub.index.types import NONE, FixedTuple, Instance, Type, Union, is_instance_of, walk

_COMPILER = re.compile(
    r"torch\.(jit|_jit_internal)\.(.*\.)?_?"
    r"(script|script_method|script_if_tracing|export|interface|overload|overload_method|ignore|unused)"
)
_SCRIPT_CALL = rb"script\("
_MARKED = re.compile(rb"(?m)^[ \t]*@[\w.]*(?:script|jit\.export)|^[^#>\n]*\bscript\(\w")


class TorchScript:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self._reached: set[Function] = set()
        self._searched: set[Path] = set()

    def compiles(self, function: Function) -> bool:
        """Whether the function, or its class, is marked for the compiler."""
        scopes = (function, function.owner) if function.owner else (function,)
        marks = ((each.parent, node) for each in scopes for node in each.node.decorator_list)
        return any(self._is_compiler(scope, node) for scope, node in marks)

    def _is_compiler(self, scope: Scope, node: ast.expr) -> bool:
        head = node.func if isinstance(node, ast.Call) else node
        return bool(_COMPILER.fullmatch(self._index.written_name(scope, head)))

    def may_reach(self, function: Function) -> bool:
        """Whether scripted code, or a module's `forward` that a user may script, can call it."""
        homes = [each for each in enclosing(function) if not isinstance(each, Module)]
        if any(isinstance(each, Function) for each in homes[1:]) and not function.owner:
            homes = homes[:1]
        word = homes[-1].name.encode()
        texts = self._index.survey.texts
        for path in (function.module.path, *self._candidates):
            if path not in self._searched and (path == function.module.path or word in texts[path]):
                self._search(path)
        for path in self._scripting_files:
            if function not in self._reached and path not in self._searched:
                self._search(path)
        return function in self._reached

    @cached_property
    def _candidates(self) -> list[Path]:
        survey = self._index.survey
        return [path for path in survey.files_with(b"def forward") if b"nn" in survey.texts[path]]

    @cached_property
    def _scripting_files(self) -> list[Path]:
        survey = self._index.survey
        files = (path for path in survey.files_with(b"jit") if b"script" in survey.texts[path])
        return [path for path in files if _MARKED.search(survey.texts[path])]

    def _search(self, path: Path) -> None:
        self._searched.add(path)
        module = self._index.load_file(path)
        pending = list(self._roots(module)) if isinstance(module, Module) else []
        for function in pending:
            if function not in self._reached and function.module.origin is Origin.PROJECT:
                self._reached.add(function)
                pending += self._callees(function)

    def _roots(self, module: Module) -> Iterator[Function]:
        data = module.source.data
        if b"jit" not in data and b"def forward" not in data:
            return
        for function in module.functions:
            is_forward = (
                function.name == "forward" and function.owner and self.is_module(function.owner)
            )
            if is_forward or self.compiles(function):
                yield function
        for scope in module.scopes_mentioning(_SCRIPT_CALL):
            for node in own_nodes(scope.node.body):
                if isinstance(node, ast.Call) and node.args and self._is_compiler(scope, node):
                    yield from _functions_of(self._index.resolve(scope, node.args[0]))

    def is_module(self, cls: Class) -> bool:
        for each in self._hierarchy.mro(cls):
            bases = (self._index.written_name(each.parent, base) for base in each.node.bases)
            if any(name.startswith(("torch.nn.", "torch.jit.")) for name in bases):
                return True
        return False

    def _callees(self, function: Function) -> Iterator[Function]:
        for node in _compiled_nodes(function):
            owner = function.owner
            if isinstance(node, ast.Call):
                symbol = self._index.resolve(function, node.func)
                if not isinstance(symbol, Class) or not self.is_module(symbol):
                    yield from _functions_of(symbol)
            elif owner and isinstance(node, ast.Attribute) and dotted(node.value) == "self":
                if found := self._hierarchy.member(owner, node.attr):
                    yield from _functions_of(found[1])
                for subclass in self._hierarchy.subclasses(owner, node.attr)[0] if found else ():
                    yield from _functions_of(self._index.own(subclass, node.attr))


def _compiled_nodes(function: Function) -> Iterator[ast.AST]:
    """The body's nodes, or none if the compiler skips the body or would reject it anyway."""
    marks = (
        dotted(node.func if isinstance(node, ast.Call) else node)
        for node in function.node.decorator_list
    )
    if any((mark or "").endswith(("ignore", "unused")) for mark in marks):
        return
    if function.node.args.vararg or function.node.args.kwarg or function.is_async:
        return
    yield from own_nodes(function.node.body)


def _functions_of(symbol: Symbol | None) -> list[Function]:
    if isinstance(symbol, Class):
        return [child for child in symbol.children if isinstance(child, Function)]
    return definitions(symbol) if isinstance(symbol, Function) else []


def is_scriptable(type_: Type) -> bool:
    """Whether TorchScript reads this annotation as the type that it would have inferred."""
    for part in walk(type_):
        if isinstance(part, Union):
            is_known = len(part.members) == 2 and NONE in part.members
        elif isinstance(part, Instance):
            is_known = (
                is_instance_of(part, "bool", "float", "int", "str")
                or (is_instance_of(part, "dict", "list") and bool(part.args))
                or part.cls.fullname == "torch._tensor.Tensor"
            )
        else:
            is_known = part is NONE or isinstance(part, FixedTuple)
        if not is_known:
            return False
    return True
