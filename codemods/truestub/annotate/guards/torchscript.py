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
from truestub.index.survey import words
from truestub.index.syntax import dotted, own_nodes
from truestub.model.types import NONE, FixedTuple, Instance, Type, Union, is_instance_of, walk

_COMPILER = re.compile(
    r"torch\.(jit|_jit_internal)\.(.*\.)?_?"
    r"(script|script_method|script_if_tracing|export|interface|overload|overload_method|ignore|unused)"
)
_DECORATOR = re.compile(rb"@[\w.]*(?:script|export)")
_UNSUPPORTED = ast.Try | ast.Import | ast.ImportFrom | ast.Global | ast.FunctionDef | ast.ClassDef
# For these, TorchScript gives another kind of number than Python does.
_NUMBERS_DIFFER = re.compile(rb"\*\*|\b(?:round|pow|item)\(")
_CALL = re.compile(rb"script\(\w")


class TorchScript:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self._reached: set[Function] = set()
        self._searched: set[Path] = set()
        self._methods: dict[str, list[Function]] = {}
        self._called: set[str] = set()
        self._traced: set[Class | Function] = set()
        self._importers: dict[bytes, list[tuple[Path, set[bytes]]]] = {}

    def compiles(self, function: Function) -> bool:
        """Whether the function, or its class, is marked for the compiler."""
        scopes = (function, function.owner) if function.owner else (function,)
        marks = ((each.parent, node) for each in scopes for node in each.node.decorator_list)
        return any(self._is_compiler(scope, node) for scope, node in marks)

    def _is_compiler(self, scope: Scope, node: ast.expr) -> bool:
        head = node.func if isinstance(node, ast.Call) else node
        return bool(_COMPILER.fullmatch(self._index.written_name(scope, head)))

    def has_reached(self, function: Function) -> bool:
        """Whether scripted code, or a `forward` that a user may script, was found to call it."""
        is_reached = bool(self._reached) and self._original(function) in self._reached
        return is_reached and _is_compilable(function)

    def _original(self, function: Function) -> Function:
        """Annotations add no call, so the first index answers for the drafts that follow it."""
        module = self._index.load_file(function.module.path)
        if module is function.module or not isinstance(module, Module):
            return function
        twins = zip(function.module.functions, module.functions, strict=False)
        return next((old for new, old in twins if new is function), function)

    def search_callers(self, function: Function) -> None:
        if not self._root_files or not _is_compilable(function):
            return
        function = self._original(function)
        module = function.module
        for path in self._unsearched_targets:
            self._search(path)
        self._unsearched_targets.clear()
        if (outermost := _outermost(function)) in self._traced:
            return
        self._traced.add(outermost)
        # Any other file gets here by naming the function, or something near it that uses it.
        chain = [function]
        for callee in chain if self._imports_from(module) else ():
            users = module.scopes_mentioning(_outermost(callee).name)
            chain += (
                u for u in users if isinstance(u, Function) and u not in chain and _is_compilable(u)
            )
        names = {_outermost(each).name.encode() for each in chain}
        for path, used in self._imports_from(module):
            if not names.isdisjoint(used):
                self._search(path)

    @cached_property
    def _root_files(self) -> list[Path]:
        """The files in which compilation may start."""
        return [
            path
            for path, text in self._index.survey.texts.items()
            if b"def forward" in text
            or (b"script" in text and (_DECORATOR.search(text) or _CALL.search(text)))
        ]

    @cached_property
    def _unsearched_targets(self) -> list[Path]:
        return [path for path in self._root_files if path in self._index.targets]

    def _imports_from(self, module: Module) -> list[tuple[Path, set[bytes]]]:
        """The other root files that may import from a module's subpackage, with their words."""
        top, *below = module.name.encode(errors="replace").split(b".")
        # In a small package, names travel freely through re-exports.
        key = below[0] if len(below) > 1 else top
        if key not in self._importers:
            texts = self._index.survey.texts
            others = (path for path in self._root_files if path not in self._index.targets)
            near = (p for p in others if key in texts[p] or key.decode() in p.parts)
            self._importers[key] = [(path, words(texts[path])) for path in near]
        return self._importers[key]

    def _search(self, path: Path) -> None:
        if path in self._searched:
            return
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
        for scope in module.scopes_mentioning("forward", b"def "):
            if isinstance(scope, Function) and scope.owner and self._serves_module(scope.owner):
                yield scope
                yield from self._reachable_from_outside(scope.owner)
        # A decorator stands above its definition, and so in the scope around it.
        for scope in module.scopes_at(found.end() for found in _DECORATOR.finditer(data)):
            for child in scope.children:
                yield from filter(self.compiles, _functions_of(child))
        for scope in module.scopes_at(
            end for end in module.source.occurrences("script") if data[end : end + 1] == b"("
        ):
            for node in own_nodes(scope.node.body):
                if isinstance(node, ast.Call) and node.args and self._is_compiler(scope, node):
                    yield from _functions_of(self._index.resolve(scope, node.args[0]))

    def _serves_module(self, cls: Class) -> bool:
        """Whether the class is a torch module, or is mixed into one."""
        return self.is_module(cls) or any(
            map(self.is_module, self._hierarchy.subclasses(cls, "forward")[0])
        )

    def _reachable_from_outside(self, cls: Class) -> Iterator[Function]:
        """The methods that a parent module calls, and the functions held in attributes."""
        for method in _functions_of(cls):
            self._methods.setdefault(method.name, []).append(method)
            if method.name in self._called:
                yield method
            if method.name == "__init__":
                stored = (write.value for _, write in method.names.attributes)
                for value in filter(None, (*stored, *method.node.args.defaults)):
                    symbol = self._index.resolve(method, value)
                    yield from definitions(symbol) if isinstance(symbol, Function) else ()

    def is_module(self, cls: Class) -> bool:
        for each in self._hierarchy.mro(cls):
            bases = (self._index.written_name(each.parent, base) for base in each.node.bases)
            if any(name.startswith(("torch.nn.", "torch.jit.")) for name in bases):
                return True
        return False

    def _callees(self, function: Function) -> Iterator[Function]:
        for node in own_nodes(function.node.body) if _is_compilable(function) else ():
            owner = function.owner
            if isinstance(node, ast.Call):
                symbol = self._index.resolve(function, node.func)
                if (
                    symbol is None
                    and isinstance(node.func, ast.Attribute)
                    and dotted(node.func.value) != "self"
                ):
                    self._called.add(node.func.attr)  # Perhaps a submodule's method.
                    yield from self._methods.get(node.func.attr, ())
                elif not isinstance(symbol, Class) or not self.is_module(symbol):
                    yield from _functions_of(symbol)
            elif owner and isinstance(node, ast.Attribute) and dotted(node.value) == "self":
                if found := self._hierarchy.member(owner, node.attr):
                    yield from _functions_of(found[1])
                for subclass in self._hierarchy.subclasses(owner, node.attr)[0] if found else ():
                    yield from _functions_of(self._index.own(subclass, node.attr))


def _outermost(function: Function) -> Class | Function:
    return [each for each in enclosing(function) if not isinstance(each, Module)][-1]


def _is_compilable(function: Function) -> bool:
    """False if the compiler skips the body, or would reject it with or without an annotation."""
    node = function.node
    marks = (
        dotted(each.func if isinstance(each, ast.Call) else each) for each in node.decorator_list
    )
    if any((mark or "").endswith(("ignore", "unused")) for mark in marks):
        return False
    if node.args.vararg or node.args.kwarg or function.is_async or function.yields:
        return False
    return not any(isinstance(each, _UNSUPPORTED) for each in node.body)


def _functions_of(symbol: Symbol | None) -> list[Function]:
    if isinstance(symbol, Class):
        return [child for child in symbol.children if isinstance(child, Function)]
    return definitions(symbol) if isinstance(symbol, Function) else []


def is_scriptable(type_: Type, function: Function) -> bool:
    """Whether TorchScript reads this annotation as the type that it would have inferred."""
    for part in walk(type_):
        if isinstance(part, Union):
            is_known = len(part.members) == 2 and NONE in part.members
        elif isinstance(part, Instance):
            is_known = (
                is_instance_of(part, "bool", "str")
                or (
                    is_instance_of(part, "float", "int")
                    and not _NUMBERS_DIFFER.search(function.text)
                )
                or (is_instance_of(part, "dict", "list") and bool(part.args))
                or part.cls.fullname == "torch._tensor.Tensor"
            )
        else:
            is_known = part is NONE or isinstance(part, FixedTuple)
        if not is_known:
            return False
    return True
