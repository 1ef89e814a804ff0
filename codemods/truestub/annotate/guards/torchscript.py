"""TorchScript compiles annotations, and knows only a few types."""

from __future__ import annotations

import ast
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from truestub.index.annotations import Annotations
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Index, Symbol, definitions
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.survey import words
from truestub.index.syntax import dotted, own_nodes
from truestub.model.names import Name
from truestub.model.types import NONE, FixedTuple, Instance, Type, Union, is_instance_of, walk

_COMPILER = re.compile(
    r"torch\.(jit|_jit_internal)\.(.*\.)?_?"
    r"(script|script_method|script_if_tracing|export|interface|overload|overload_method|ignore|unused)"
)
_DECORATOR = re.compile(rb"@[\w.]*(?:script|export)")
_UNSUPPORTED = ast.Try | ast.Import | ast.ImportFrom | ast.Global | ast.FunctionDef | ast.ClassDef
# For these, TorchScript gives another kind of number than Python does.
_NUMBERS_DIFFER = re.compile(rb"\*\*|\b(?:round|pow|item)\(")
_DEFINED = re.compile(rb"\n(?:def|class) (\w+)")
_CALL = re.compile(rb"script\(\w")


class Reached(NamedTuple):
    """What scripted code, or a `forward` that a user may script, was found to call."""

    compilable: frozenset[Name]
    others: frozenset[Name]  # The compiler skips or rejects these, whatever their annotations.


def find_reached(index: Index) -> Reached:
    # It reads only a little of each file, so it has an index that skims the targets too.
    skimming = Index(index.layout, index.survey, index.target, (), skims=True)
    search = _Search(Hierarchy(Annotations(skimming)))
    for path in _root_files(index):
        with contextlib.suppress(RecursionError):
            search.start_in(path)
    compilable = frozenset(each.ref for each in search.reached if _is_compilable(each))
    return Reached(compilable, frozenset(each.ref for each in search.reached) - compilable)


def is_compiled(index: Index, function: Function) -> bool:
    """Whether the function, or its class, is marked for the compiler."""
    scopes = (function, function.owner) if function.owner else (function,)
    marks = ((each.parent, node) for each in scopes for node in each.node.decorator_list)
    return any(_is_compiler(index, scope, node) for scope, node in marks)


def may_start_compilation(text: bytes) -> bool:
    if b"def forward" in text:
        return True
    return b"script" in text and bool(_DECORATOR.search(text) or _CALL.search(text))


def _is_compiler(index: Index, scope: Scope, node: ast.expr) -> bool:
    head = node.func if isinstance(node, ast.Call) else node
    return bool(_COMPILER.fullmatch(index.written_name(scope, head)))


def _root_files(index: Index) -> Iterator[Path]:
    """The targets in which compilation may start, and such other files as may import from them."""
    texts = index.survey.texts
    roots = [path for path, text in texts.items() if may_start_compilation(text)]
    yield from (path for path in roots if path in index.targets)
    others = [path for path in roots if path not in index.targets]
    defined: defaultdict[str, set[bytes]] = defaultdict(set)
    for path in (each for each in texts if others and each in index.targets):
        top, *below = index.layout.locate(path).name.split(".")
        # In a small package, names travel freely through re-exports.
        defined[below[0] if len(below) > 1 else top].update(_DEFINED.findall(b"\n" + texts[path]))
    for path in others:
        text = texts[path]
        near = [key for key in defined if key in path.parts or key.encode(errors="replace") in text]
        if near and not words(text).isdisjoint(name for key in near for name in defined[key]):
            yield path


class _Search:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self.reached: set[Function] = set()
        self._methods: dict[str, list[Function]] = {}
        self._called: set[str] = set()

    def start_in(self, path: Path) -> None:
        module = self._index.load_file(path)
        pending = list(self._roots(module)) if isinstance(module, Module) else []
        for function in pending:
            if function not in self.reached and function.module.origin is Origin.PROJECT:
                self.reached.add(function)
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
                yield from (f for f in _functions_of(child) if is_compiled(self._index, f))
        for scope in module.scopes_at(
            end for end in module.source.occurrences("script") if data[end : end + 1] == b"("
        ):
            for node in own_nodes(scope.node.body):
                if (
                    isinstance(node, ast.Call)
                    and node.args
                    and _is_compiler(self._index, scope, node)
                ):
                    yield from _functions_of(self._index.resolve(scope, node.args[0]))

    def _serves_module(self, cls: Class) -> bool:
        """Whether the class is a torch module, or is mixed into one."""
        return self._is_module(cls) or any(
            map(self._is_module, self._hierarchy.subclasses(cls, "forward")[0])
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

    def _is_module(self, cls: Class) -> bool:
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
                    yield from self._methods.pop(node.func.attr, ())
                elif not isinstance(symbol, Class) or not self._is_module(symbol):
                    yield from _functions_of(symbol)
            elif owner and isinstance(node, ast.Attribute) and dotted(node.value) == "self":
                if found := self._hierarchy.member(owner, node.attr):
                    yield from _functions_of(found[1])
                for subclass in self._hierarchy.subclasses(owner, node.attr)[0] if found else ():
                    yield from _functions_of(self._index.own(subclass, node.attr))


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
