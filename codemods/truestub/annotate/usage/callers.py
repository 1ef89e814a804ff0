"""Find the calls of a function across the project, and the argument that each gives a parameter."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.memo import Table
from truestub.annotate.usage.mentions import Binder, Mention, Mentions
from truestub.annotate.usage.reflection import Reflection
from truestub.index.resolve import definitions
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import dotted, parameters
from truestub.model.types import ClassOf, Type

_CONSTRUCTORS = ("__init__", "__new__")
_MOST_SUBCLASSES = 40
_RARE = 12  # A method in more files is sought only where its class or a keyword is named too.


class Argument(NamedTuple):
    scope: Scope
    node: ast.expr
    around: tuple[Binder, ...]
    is_certain: bool  # False if the call may be of another method of that name.
    keyword: str | None = None


@dataclass
class Calls:
    passed: defaultdict[str, list[Argument]] = field(default_factory=lambda: defaultdict(list))
    are_all: bool = True  # The function is used in no other way, and every call could be read.


class Target(NamedTuple):
    function: Function
    is_bound: bool  # Its first parameter is filled in.
    receiver: Type | None = None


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


def _gathered(
    call: ast.Call, function: Function, named: Collection[ast.expr]
) -> Iterator[tuple[str, ast.expr]]:
    """The arguments that end up in `*args` or `**kwargs`."""
    args = function.node.args
    positional = () if any(isinstance(each, ast.Starred) for each in call.args) else call.args
    for arg, values in ((args.vararg, positional), (args.kwarg, [k.value for k in call.keywords])):
        yield from ((arg.arg, each) for each in values if arg and each not in named)


def _unpacked(scope: Scope, call: ast.Call) -> ast.Call:
    """With the entries of `**{"a": 1}`, or of a variable that is set to that, as keywords."""
    keywords = [each for each in call.keywords if each.arg]
    for value in (each.value for each in call.keywords if not each.arg):
        bindings = scope.names.bindings.get(value.id, ()) if isinstance(value, ast.Name) else ()
        for each in (value, *(binding.value for binding in bindings)):
            if isinstance(each, ast.Call) and dotted(each.func) == "dict":
                keywords += each.keywords
            elif isinstance(each, ast.Dict):
                pairs = zip(each.keys, each.values, strict=True)
                keywords += (
                    ast.keyword(str(k.value), v) for k, v in pairs if isinstance(k, ast.Constant)
                )
    return ast.Call(call.func, call.args, keywords)


def _may_accept(function: Function, call: ast.Call, is_bound: bool) -> bool:
    args, names = function.node.args, {each.arg for each in parameters(function.node)}
    given = sum(not isinstance(each, ast.Starred) for each in call.args) + is_bound
    is_short = args.vararg is not None or given <= len(args.posonlyargs) + len(args.args)
    keywords = {each.arg for each in call.keywords if each.arg}
    return is_short and (args.kwarg is not None or keywords <= names)


def target_of(
    evaluator: Evaluator, scope: Scope, call: ast.Call, constructor: str = "__init__"
) -> Target | None:
    """The function that a call runs."""
    cls, is_class = _object_called(evaluator, scope, call)
    if cls:
        name = constructor if is_class else "__call__"
        _, method = evaluator.hierarchy.member(cls, name) or (None, None)
        if isinstance(method, Function) and method.owner:
            return None if _is_generated(evaluator, cls, method.owner) else Target(method, True)
        return None
    callee = evaluator.calls.callee(scope, call.func)
    if callee is None or evaluator.traits(callee.function).is_property:
        return None
    traits, is_bound = evaluator.traits(callee.function), callee.function.owner is not None
    if callee.function.name == "__new__":
        is_bound = False
    elif (
        is_bound
        and isinstance(call.func, ast.Attribute)
        and not isinstance(call.func.value, ast.Call)
    ):
        is_bound = traits.takes_class or not isinstance(
            evaluator.own(scope, call.func.value), ClassOf
        )
    return Target(callee.function, is_bound and not traits.is_static, callee.receiver)


def _object_called(evaluator: Evaluator, scope: Scope, call: ast.Call) -> tuple[Class | None, bool]:
    """The class that is called, or with False the class whose instance is."""
    symbol = evaluator.calls.symbol(scope, call.func)
    if isinstance(symbol, Class | Function):
        return (symbol if isinstance(symbol, Class) else None), True
    callee = evaluator.calls.callee(scope, call.func)
    if callee and not evaluator.traits(callee.function).is_property:
        return None, False  # Spares the inference of its result.
    value = evaluator.own(scope, call.func)
    cls = evaluator.hierarchy.class_of(value.instance if isinstance(value, ClassOf) else value)
    return cls, isinstance(value, ClassOf)


def _is_generated(evaluator: Evaluator, cls: Class, owner: Class) -> bool:
    """Whether a decorator such as `dataclass` may have put another `__init__` in front."""
    order = evaluator.hierarchy.mro(cls)
    return any(each.node.decorator_list for each in order[: order.index(owner)])


class Callers:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._mentions = evaluator, Mentions(evaluator.index.survey)
        self._reflection = Reflection(evaluator.hierarchy)
        self._found = Table[Function, Calls](evaluator.memo)
        self._targets = Table[tuple[ast.Call, str], Target | None](evaluator.memo)
        self._family = cache(lambda each: {each, *evaluator.relatives.overridden(each)})

    def __call__(self, function: Function) -> Calls:
        return self._found.get(function, function.outermost, None, self._find, function)

    def _find(self, function: Function) -> Calls:
        calls = Calls(are_all=not (is_private(function) and self._reflection.may_reach(function)))
        for path, word in sorted(set(self._places(function))):
            module = self._evaluator.index.load_file(path)
            if not isinstance(module, Module):
                calls.are_all = False
                continue
            found = self._mentions.within(module, word)
            stand_ins = ("self", *self._names_for_class(function))
            is_own_name = word not in stand_ins and not word.endswith("__")
            mentions = found.mentions
            if function.name == "__call__" and is_own_name:  # The word is a class's name.
                holders = (self._mentions.within(module, n) for n in sorted(found.instances))
                mentions, is_own_name = [m for each in holders for m in each.mentions], False
            calls.are_all &= not (is_own_name and found.is_quoted)
            for mention in mentions:
                self._add(mention, function, calls, is_own_name)
        return calls

    def _names_for_class(self, function: Function) -> set[str]:
        """Those by which its class's methods may call that class, as in `type(self)(...)`."""
        members = (
            function.owner.children if function.owner and function.name in _CONSTRUCTORS else ()
        )
        traits = self._evaluator.traits
        methods = (e for e in members if isinstance(e, Function) and traits(e).takes_class)
        return {"cls", "__class__", "type", *filter(None, map(traits.receiver, methods))}

    def _places(self, function: Function) -> Iterator[tuple[Path, str]]:
        """The files to search, each with a name by which it may call the function."""
        name, files = function.name, self._mentions.files
        yield function.module.path, name
        if isinstance(function.parent, Function):
            return
        subclasses = (
            self._evaluator.index.survey.descendants(function.owner.name) if function.owner else []
        )
        family = [(e.path, e.name.decode(errors="replace")) for e in subclasses[:_MOST_SUBCLASSES]]
        family += [(function.module.path, function.owner.name)] if function.owner else []
        if name in (*_CONSTRUCTORS, "__call__"):
            own = ("self",) if name == "__call__" else self._names_for_class(function)
            yield from ((path, word) for path, _ in family for word in (name, *own))
            yield from ((path, cls) for _, cls in family for path in files(cls))
            return
        paths = files(name)
        if family and not is_private(function) and len(paths) > _RARE:
            args = function.node.args
            optional = (*args.args[len(args.args) - len(args.defaults) :], *args.kwonlyargs)
            by_keyword = (paths & files(each.arg) for each in optional)
            paths = set().union(
                *(paths & files(cls) for _, cls in family),
                *(each for each in by_keyword if len(each) <= _RARE),
            )
        yield from ((path, name) for path in paths)

    def _add(self, mention: Mention, function: Function, calls: Calls, is_own_name: bool) -> None:
        scope, node, call, around, is_deferred = mention
        if call is None:
            calls.are_all &= not (is_own_name and self._may_be(scope, node, function))
            return
        made_by = function.name if function.name in _CONSTRUCTORS else "__init__"
        target = self._targets.get(
            (call, made_by), scope.outermost, None, target_of, self._evaluator, scope, call, made_by
        )
        if target is None:  # A method of an unknown object may well be this one.
            is_bound = function.owner is not None and not self._evaluator.traits(function).is_static
            if not is_own_name:
                return
            if not self._may_be(scope, node, function) or not _may_accept(function, call, is_bound):
                return
            holder = (dotted(node) or "").split(".")[-2:-1]
            if not function.owner and holder != function.module.name.split(".")[-1:]:
                calls.are_all = False  # `match.group(1)` says nothing of a function `group`.
                return
        elif target.function in self._family(function):
            is_bound = target.is_bound
        else:
            return
        is_spread = any(isinstance(each, ast.Starred) for each in call.args)
        calls.are_all &= not (is_spread or is_deferred) and all(each.arg for each in call.keywords)
        call = _unpacked(scope, call)
        bound = bind(call, function, is_bound)
        keywords = {each.value: each.arg for each in call.keywords}
        for name, value in (*bound.items(), *_gathered(call, function, bound.values())):
            calls.passed[name].append(
                Argument(scope, value, around, target is not None, keywords.get(value))
            )

    def _may_be(self, scope: Scope, node: ast.expr, function: Function) -> bool:
        symbol = self._evaluator.index.resolve(scope, node)
        if isinstance(symbol, Function):
            return function in definitions(symbol)
        if isinstance(symbol, Class):
            return function.name in _CONSTRUCTORS
        return isinstance(node, ast.Attribute) and symbol is None


def is_private(function: Function) -> bool:
    """A private class's constructor is, too."""
    named = function.owner if function.owner and function.name == "__init__" else function
    is_marked = named.name.startswith("_") and not named.name.endswith("__")
    return is_marked or isinstance(named.parent, Function)
