"""Type the decorators whose wrapper hands its arguments on untouched."""

from __future__ import annotations

import ast
from typing import NamedTuple

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.comments import comment_objects
from truestub.annotate.infer.flow import Chance, Exits, exits
from truestub.annotate.infer.judge import TypedJudge
from truestub.annotate.infer.solver import Solver
from truestub.annotate.outcomes import Reason
from truestub.annotate.rewrite.files import Edit
from truestub.annotate.signatures.clearance import objection, own_parameters
from truestub.annotate.signatures.variables import TypeVariables
from truestub.annotate.spell.copying import copied
from truestub.index.resolve import full_name
from truestub.index.scopes import Function, Kind, Module
from truestub.index.syntax import dotted, is_constant, own_nodes, parameters

_REASON = Reason("decorator", "the wrapper hands on its arguments untouched")
_READING = ("get", "items", "keys", "values", "copy", "count", "index")
_WRAPS = ("functools.wraps", "functools.update_wrapper")


class _Shape(NamedTuple):
    """In terms of the variables P, R and T."""

    first: str | None  # The type of an argument that the wrapper names.
    is_optional: bool
    is_async: bool
    awaits: bool

    def types(self) -> tuple[str, str, str]:
        """Of the function, of the wrapper, and of the wrapper's result."""
        given = f"Concatenate[{self.first}, P]" if self.first else "P"
        result = "R | None" if self.is_optional else "R"
        outer = f"Coroutine[Any, Any, {result}]" if self.is_async else result
        inner = "Awaitable[R]" if self.awaits else "R"
        return f"Callable[{given}, {inner}]", f"Callable[{given}, {outer}]", result


def annotate(draft: Draft, module: Module) -> None:
    if b"**" not in module.source.data:
        return
    variables = TypeVariables(draft, module)
    for wrapper in module.functions:
        decorator = wrapper.parent
        if isinstance(decorator, Function) and (slots := _slots(draft, decorator, wrapper)):
            functions = {function for function, _ in slots}
            if any(comment_objects(f) or comment_objects(f, True) for f in functions):
                continue
            if any(objection(draft, each) for each in functions):
                continue
            speller, resolve = draft.speller(module), variables.resolver(decorator)
            nodes = {slot: ast.parse(text, mode="eval").body for slot, text in slots.items()}
            spelt = {slot: copied(speller, node, slot[0], resolve) for slot, node in nodes.items()}
            good = {slot: each for slot, each in spelt.items() if not isinstance(each, Reason)}
            for (function, name), spelling in good.items() if len(good) == len(spelt) else ():
                draft.plan(module).add(Edit(function, spelling, name, decorator), _REASON)


def _slots(
    draft: Draft, decorator: Function, wrapper: Function
) -> dict[tuple[Function, str | None], str]:
    """The annotation of each place, or none if this is no such decorator."""
    rest, keywords = wrapper.node.args.vararg, wrapper.node.args.kwarg
    if not rest or not keywords or wrapper.node.args.kwonlyargs or wrapper.node.args.defaults:
        return {}
    own, named = own_parameters(draft, decorator), parameters(wrapper.node)[:-2]
    if (
        len(own) != 1
        or len(named) > 1
        or own[0] in (decorator.node.args.vararg, decorator.node.args.kwarg)
    ):
        return {}
    annotations = (decorator.node.returns, wrapper.node.returns, own[0].annotation)
    if any((*annotations, *(each.annotation for each in parameters(wrapper.node)))):
        return {}
    name = own[0].arg
    if (
        len(decorator.names.bindings[name]) > 1
        or name in wrapper.names.bindings
        or decorator.node.args.defaults
    ):
        return {}
    shape = _shape(draft, wrapper, name)
    may_skip = shape is not None and shape.types()[0] == shape.types()[1]
    if shape is None or not _only_returns(draft, decorator, wrapper, name if may_skip else None):
        return {}
    before, after, result = shape.types()
    slots = {(decorator, name): before, (decorator, None): after, (wrapper, None): result}
    slots |= {(wrapper, each.arg): shape.first or "" for each in named}
    slots |= {(wrapper, rest.arg): "P.args", (wrapper, keywords.arg): "P.kwargs"}
    factory = decorator.parent
    if isinstance(factory, Function) and not factory.node.returns:
        if _only_returns(draft, factory, decorator, None):
            slots[factory, None] = f"Callable[[{before}], {after}]"
    return slots


def _only_returns(draft: Draft, outer: Function, inner: Function, other: str | None) -> bool:
    """Whether `outer` returns `inner` as it is, or `other`, on every path."""

    def is_wraps(node: ast.expr) -> bool:
        return (
            isinstance(node, ast.Call)
            and full_name(draft.index.resolve(outer, node.func)) in _WRAPS
        )

    def is_inner(node: ast.expr | None) -> bool:
        if isinstance(node, ast.Call) and (is_wraps(node) or is_wraps(node.func)):
            return bool(node.args) and is_inner(node.args[0])
        return isinstance(node, ast.Name) and node.id in (inner.name, other)

    if outer.is_async or outer.yields or not all(map(is_wraps, inner.node.decorator_list)):
        return False
    # `Callable` would hide an attribute such as `wrapper.calls`.
    targets = (target for scope in (outer, inner) for target, _ in scope.names.attributes)
    if any(dotted(each.value) == inner.name and each.attr[:2] != "__" for each in targets):
        return False
    ending = _ending(draft, outer)
    is_single = len(outer.names.bindings[inner.name]) == 1 and ending.falls is Chance.NO
    return (
        is_single and bool(ending.returns) and all(is_inner(each.value) for each in ending.returns)
    )


def _ending(draft: Draft, function: Function) -> Exits:
    evaluator = Solver(draft.tidy, draft.traits, draft.relatives, {}, None).evaluator
    return exits(function.node.body, TypedJudge(evaluator, function))


def _shape(draft: Draft, wrapper: Function, name: str) -> _Shape | None:
    *named, rest, keywords = (each.arg for each in parameters(wrapper.node))
    nodes = [node for line in wrapper.node.body for node in ast.walk(line)]
    calls = [each for each in nodes if isinstance(each, ast.Call) and dotted(each.func) == name]
    passed = f"{name}({', '.join((*named, f'*{rest}', f'**{keywords}'))})"
    if wrapper.yields or not calls or any(ast.unparse(each) != passed for each in calls):
        return None
    if any(len(wrapper.names.bindings[each]) > 1 for each in (*named, rest, keywords)):
        return None
    if any(_changes(node, keywords) for node in nodes):
        return None
    awaited = [each for each in nodes if isinstance(each, ast.Await) and each.value in calls]
    if awaited and len(awaited) != len(calls):
        return None
    results = set(awaited or calls) & set(own_nodes(wrapper.node.body))
    ending = _ending(draft, wrapper)
    values = [value for each in ending.returns for value in _sources(wrapper, each.value)]
    is_optional = ending.falls is not Chance.NO or any(each not in results for each in values)
    others = (
        each for each in values if each not in results and each and not is_constant(each, None)
    )
    if results.isdisjoint(values) or any(others):
        return None
    if ending.falls is Chance.UNKNOWN and all(each in results for each in values):
        return None  # A context manager may swallow an error.
    uses = sum(isinstance(each, ast.Name) and each.id in named for each in nodes)
    first = ("T" if uses == len(calls) else "Any") if named else None
    return _Shape(first, is_optional, wrapper.is_async, bool(awaited))


def _sources(function: Function, node: ast.expr | None) -> list[ast.expr | None]:
    """The expressions that a returned value may come from."""
    if isinstance(node, ast.IfExp):
        return [*_sources(function, node.body), *_sources(function, node.orelse)]
    bindings = function.names.bindings.get(node.id, ()) if isinstance(node, ast.Name) else ()
    if bindings and all(each.kind is Kind.ASSIGNMENT and each.value for each in bindings):
        return [each.value for each in bindings]
    return [node]


def _changes(node: ast.AST, name: str) -> bool:
    if isinstance(node, ast.Attribute):
        return dotted(node.value) == name and node.attr not in _READING
    is_write = isinstance(node, ast.Subscript) and not isinstance(node.ctx, ast.Load)
    return isinstance(node, ast.Subscript) and is_write and dotted(node.value) == name
