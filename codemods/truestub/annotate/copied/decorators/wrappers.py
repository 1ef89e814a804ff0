"""Recognise a wrapper that hands its arguments on untouched, and say what it gives back."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truestub.annotate.copied.decorators.escapes import Escapes
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.infer.flow import Chance, Exits, exits
from truestub.annotate.infer.judge import TypedJudge
from truestub.index.scopes import Binding, Function, Kind
from truestub.index.syntax import dotted, is_constant, own_nodes, parameters, position

_SWALLOWING = ("suppress", "raises", "assertRaises", "assertRaisesRegex")
_TYPE_TESTS = ("isinstance", "hasattr", "callable", "isawaitable", "iscoroutine")


class Forwarding(NamedTuple):
    """How a wrapper hands on its arguments, in terms of the variables P, R and T."""

    first: str | None  # The type of an argument that the wrapper names.
    is_optional: bool
    is_async: bool
    awaits: bool

    def types(self, is_loose: bool = False) -> tuple[str, str, str]:
        """Of the function, of the wrapper, and of the wrapper's result."""
        given = f"Concatenate[{self.first}, P]" if self.first else "P"
        given = "..." if is_loose else given
        result = "R | None" if self.is_optional else "R"
        outer = f"Coroutine[Any, Any, {result}]" if self.is_async else result
        inner = "Awaitable[R]" if self.awaits else "R"
        return f"Callable[{given}, {inner}]", f"Callable[{given}, {outer}]", result


class _Judge(TypedJudge):
    """As checkers do, it takes a manager to let errors through unless it is known not to."""

    def swallows(self, manager: ast.expr, is_async: bool) -> Chance:
        if isinstance(manager, ast.Call):
            if (dotted(manager.func) or "").rpartition(".")[2] in _SWALLOWING:
                return Chance.YES
            callee = self._calls.callee(self._function, manager.func)
            if callee and callee.function.yields:  # Under a project's own `contextmanager` too.
                return (
                    Chance.YES
                    if self._generator_swallows(callee.function) is Chance.YES
                    else Chance.NO
                )
        return Chance.YES if super().swallows(manager, is_async) is Chance.YES else Chance.NO


def ending(evaluator: Evaluator, function: Function) -> Exits:
    return exits(function.node.body, _Judge(evaluator.calls, function))


def body_nodes(function: Function) -> list[ast.AST]:
    """Those of nested functions too."""
    return [node for line in function.node.body for node in ast.walk(line)]


def is_variadic(function: Function) -> bool:
    args = function.node.args
    return bool(args.vararg and args.kwarg) and not args.kwonlyargs and not args.defaults


def forwarding_of(evaluator: Evaluator, wrapper: Function, name: str) -> Forwarding | None:
    """None unless it passes all that it takes to the function `name`, and returns the result."""
    if not is_variadic(wrapper) or wrapper.yields or name in wrapper.names.bindings:
        return None
    *named, rest, keywords = (each.arg for each in parameters(wrapper.node))
    nodes = body_nodes(wrapper)
    calls = [each for each in nodes if isinstance(each, ast.Call) and dotted(each.func) == name]
    passed = f"{name}({', '.join((*named, f'*{rest}', f'**{keywords}'))})"
    if len(named) > 1 or not calls or any(ast.unparse(each) != passed for each in calls):
        return None
    if any(len(wrapper.names.bindings[each]) > 1 for each in (*named, rest, keywords)):
        return None
    repeats = wrapper.children or any(
        isinstance(n, ast.For | ast.While | ast.Lambda) for n in nodes
    )
    if Escapes(evaluator.index, wrapper).may_change(
        keywords, None if repeats else max(calls, key=position)
    ):
        return None
    awaited = [each for each in nodes if isinstance(each, ast.Await) and each.value in calls]
    if awaited and len(awaited) != len(calls):
        return None
    results = set(awaited or calls) & set(own_nodes(wrapper.node.body))
    ends = ending(evaluator, wrapper)
    values = [value for each in ends.returns for value in _sources(wrapper, each.value)]
    others = [each for each in values if each not in results]
    if len(others) == len(values) or any(each and not is_constant(each, None) for each in others):
        return None

    def is_result(node: ast.expr) -> bool:
        return not results.isdisjoint(_sources(wrapper, node))

    if any(map(is_result, _probed(nodes))) and not any(map(is_result, _tested(nodes))):
        return None  # It works only for results of some type, which `R` would not say.
    uses = sum(isinstance(each, ast.Name) and each.id in named for each in nodes)
    is_opaque = uses == len(calls) and not parameters(wrapper.node)[0].annotation
    first = ("T" if is_opaque else "Any") if named else None
    return Forwarding(
        first, bool(others) or ends.falls is not Chance.NO, wrapper.is_async, bool(awaited)
    )


def probes_arguments(wrapper: Function) -> bool:
    """Whether it needs more of an argument than `object`, which is all that `P.args` gives."""
    variadic = [each.arg for each in parameters(wrapper.node)[-2:]]
    nodes = body_nodes(wrapper)

    def is_argument(node: ast.expr | None) -> bool:
        match node:
            case ast.Subscript(ast.Name(name), index):
                return name in variadic and not isinstance(index, ast.Slice)
            case ast.Call(ast.Attribute(ast.Name(name), "get")):
                return name in variadic
            case ast.Name(name):
                return any(map(is_unpacked, wrapper.names.bindings.get(name, ())))
        return False

    def is_unpacked(binding: Binding) -> bool:
        source = binding.value if binding.kind is Kind.LOOP else None
        if binding.kind is Kind.OTHER and isinstance(binding.node, ast.Assign | ast.For):
            source = binding.node.iter if isinstance(binding.node, ast.For) else binding.node.value
        return source is not None and any(dotted(each) in variadic for each in ast.walk(source))

    return any(is_argument(each) for node in _probed(nodes) for each in _sources(wrapper, node))


def _probed(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    """The expressions that are used in a way that not every object allows."""
    for node in nodes:
        match node:
            case ast.Attribute(value, member) if not hasattr(object, member):
                yield value
            case ast.Subscript(value) | ast.Starred(value) | ast.Await(value) | ast.Call(value):
                yield value
            case ast.For(iter=value) | ast.comprehension(iter=value) | ast.withitem(value):
                yield value
            case ast.Assign([ast.Tuple()], value):
                yield value
            case ast.BinOp(left, operator, right):
                yield from [left] if isinstance(operator, ast.Mod) else (left, right)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]):
                yield from (left, right)
            case ast.Compare(_, [ast.In() | ast.NotIn()], [right]):
                yield right
        if isinstance(node, ast.Call) and dotted(node.func) == "len":
            yield from node.args


def _tested(nodes: Sequence[ast.AST]) -> Iterator[ast.expr]:
    for node in nodes:
        if isinstance(node, ast.Call) and (dotted(node.func) or "").endswith(_TYPE_TESTS):
            yield from node.args[:1]


def _sources(
    function: Function, node: ast.expr | None, seen: tuple[str, ...] = ()
) -> list[ast.expr | None]:
    """The expressions that a value may come from."""
    if isinstance(node, ast.IfExp):
        return [*_sources(function, node.body, seen), *_sources(function, node.orelse, seen)]
    names = function.names
    if not isinstance(node, ast.Name) or node.id in (*seen, *names.nonlocals, *names.globals):
        return [node]
    bindings = names.bindings.get(node.id, ())
    if not bindings or not all(each.kind is Kind.ASSIGNMENT and each.value for each in bindings):
        return [node]
    return [v for each in bindings for v in _sources(function, each.value, (*seen, node.id))]
