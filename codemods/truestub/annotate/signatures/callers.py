"""Find the calls of a function across the project, and the argument that each gives a parameter."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from truestub.annotate.drafts import Draft
from truestub.annotate.infer.expressions import Evaluator
from truestub.index.resolve import definitions
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.survey import Survey, words
from truestub.index.syntax import Comprehension, FunctionNode
from truestub.index.types import ClassOf, Type, Unknown

_UNSEEN = Unknown("a caller passes a value of unknown type")


class WordIndex:
    """The files in which each word occurs. Annotations add no call, so one serves a whole run."""

    def __init__(self, survey: Survey) -> None:
        self._files: defaultdict[bytes, list[Path]] = defaultdict(list)
        for path, text in survey.texts.items():
            for word in words(text):
                self._files[word].append(path)

    def files(self, word: str) -> set[Path]:
        return set(self._files.get(word.encode(), ()))


@dataclass
class Calls:
    passed: defaultdict[str, list[Type]] = field(default_factory=lambda: defaultdict(list))
    count: int = 0
    are_all: bool = True  # The function is used in no other way, and every call could be read.


def bind(call: ast.Call, function: Function, is_bound: bool) -> dict[str, ast.expr]:
    """The arguments whose parameters are certain, by name."""
    args = function.node.args
    found = {}
    for parameter, value in zip(
        [*args.posonlyargs, *args.args][is_bound:], call.args, strict=False
    ):
        if isinstance(value, ast.Starred):
            break
        found[parameter.arg] = value
    named = {each.arg for each in (*args.args, *args.kwonlyargs)}
    return found | {
        each.arg: each.value for each in call.keywords if each.arg in named and each.arg
    }


def target_of(
    evaluator: Evaluator, scope: Scope, call: ast.Call
) -> tuple[Function, bool, Type | None] | None:
    """The function that a call runs, whether its first parameter is filled in, and the receiver."""
    symbol = evaluator.calls.symbol(scope, call.func)
    if isinstance(symbol, Class):
        _, init = evaluator.hierarchy.member(symbol, "__init__") or (None, None)
        is_own = (
            isinstance(init, Function)
            and init.owner
            and not _is_generated(evaluator, symbol, init.owner)
        )
        return (init, True, None) if isinstance(init, Function) and is_own else None
    callee = evaluator.calls.callee(scope, call.func)
    if callee is None or evaluator.traits(callee.function).is_property:
        return None
    traits, is_bound = evaluator.traits(callee.function), callee.function.owner is not None
    if (
        is_bound
        and isinstance(call.func, ast.Attribute)
        and not isinstance(call.func.value, ast.Call)
    ):
        is_bound = traits.takes_class or not isinstance(
            evaluator.own(scope, call.func.value), ClassOf
        )
    return callee.function, is_bound and not traits.is_static, callee.receiver


def _is_generated(evaluator: Evaluator, cls: Class, owner: Class) -> bool:
    """Whether a decorator such as `dataclass` may have put another `__init__` in front."""
    order = evaluator.hierarchy.mro(cls)
    return any(each.node.decorator_list for each in order[: order.index(owner)])


class Callers:
    def __init__(self, draft: Draft, evaluator: Evaluator, sites: WordIndex) -> None:
        self._draft, self._evaluator, self._sites = draft, evaluator, sites
        self._found: dict[Function, Calls] = {}

    def __call__(self, function: Function) -> Calls:
        if function not in self._found:
            calls = self._found[function] = Calls()
            owner = function.owner if function.name == "__init__" else None
            for word in (function.name, owner.name) if owner else (function.name,):
                for module in self._modules(function, word, calls):
                    for scope in module.scopes_mentioning(word):
                        self._search(scope, word, function, calls)
        return self._found[function]

    def _modules(self, function: Function, word: str, calls: Calls) -> Iterator[Module]:
        """A public method's name says too little, so there the file must name its class too."""
        paths = self._sites.files(word)
        if isinstance(function.parent, Function):
            paths = set()
        elif function.owner and not is_private(function):
            heirs = self._draft.index.survey.descendants(function.owner.name)[:20]
            names = (function.owner.name, *(each.name.decode(errors="replace") for each in heirs))
            paths &= set().union(*map(self._sites.files, names))
        for path in sorted(paths | {function.module.path}):
            module = self._draft.index.load_file(path)
            if isinstance(module, Module):
                quoted = (f"{quote}{word}{quote}".encode() for quote in "'\"")
                calls.are_all &= not any(each in module.source.data for each in quoted)
                yield module
            else:
                calls.are_all = False

    def _search(self, scope: Scope, word: str, function: Function, calls: Calls) -> None:
        source, needle = scope.module.source, word.encode()
        roots = [*scope.node.body]
        roots = [
            each
            for each in roots
            if getattr(each, "decorator_list", ()) or needle in source.segment(each)
        ]
        called: set[ast.expr] = set()
        for node, hidden in _nodes(roots):
            if isinstance(node, ast.Call) and _last_name(node.func) == word:
                called.add(node.func)
                self._add(scope, node, hidden, function, calls)
            elif isinstance(node, ast.Name | ast.Attribute) and _last_name(node) == word:
                calls.are_all &= node in called or not self._may_be(scope, node, function)
            elif isinstance(node, ast.alias) and node.name == word:
                calls.are_all &= node.asname in (None, word)

    def _may_be(self, scope: Scope, node: ast.expr, function: Function) -> bool:
        symbol = self._draft.index.resolve(scope, node)
        if isinstance(symbol, Function):
            return function in definitions(symbol)
        return isinstance(node, ast.Attribute) and symbol is None

    def _add(
        self, scope: Scope, call: ast.Call, hidden: frozenset[str], function: Function, calls: Calls
    ) -> None:
        target = target_of(self._evaluator, scope, call)
        if target is None:  # A method of an unknown object may well be this one.
            if not self._may_be(scope, call.func, function) or function.name == "__init__":
                return
            is_bound = function.owner is not None and not self._draft.traits(function).is_static
        elif target[0] is function or target[0] in self._draft.relatives.overridden(function):
            is_bound = target[1]
        else:
            return
        calls.count += 1
        is_spread = any(isinstance(each, ast.Starred) for each in call.args)
        calls.are_all &= not is_spread and all(each.arg for each in call.keywords)
        for name, value in bind(call, function, is_bound).items():
            is_local = any(
                isinstance(each, ast.Name) and each.id in hidden for each in ast.walk(value)
            )
            calls.passed[name].append(_UNSEEN if is_local else self._evaluator.own(scope, value))


def is_private(function: Function) -> bool:
    is_special = function.name.endswith("__")
    return isinstance(function.parent, Function) or (
        function.name.startswith("_") and not is_special
    )


def _last_name(node: ast.expr) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)


def _nodes(roots: list[ast.stmt]) -> Iterator[tuple[ast.AST, frozenset[str]]]:
    """The nodes of one scope, each with the names that lambdas and comprehensions bind there."""
    stack: list[tuple[ast.AST, frozenset[str]]] = [(each, frozenset()) for each in roots]
    while stack:
        node, hidden = stack.pop()
        yield node, hidden
        children = (
            list(ast.iter_child_nodes(node))
            if not isinstance(node, FunctionNode | ast.ClassDef)
            else []
        )
        if isinstance(node, FunctionNode | ast.ClassDef):
            children = [
                *node.decorator_list,
                *(node.bases if isinstance(node, ast.ClassDef) else [node.args]),
            ]
        elif isinstance(node, ast.Lambda):
            hidden |= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        elif isinstance(node, Comprehension):
            targets = (name for each in node.generators for name in ast.walk(each.target))
            hidden |= {each.id for each in targets if isinstance(each, ast.Name)}
        stack += ((each, hidden) for each in children)
