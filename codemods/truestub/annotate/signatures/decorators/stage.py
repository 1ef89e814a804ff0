"""Type the decorators whose wrapper hands its arguments on untouched."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.comments import comment_objects
from truestub.annotate.infer.flow import Chance
from truestub.annotate.plans import Slot
from truestub.annotate.signatures.clearance import objection, own_parameters
from truestub.annotate.signatures.decorators.variables import TypeVariables
from truestub.annotate.signatures.decorators.wrappers import (
    Shape,
    body_nodes,
    ending,
    is_variadic,
    probes_arguments,
    shape_of,
)
from truestub.emit.copying import copied
from truestub.emit.edits import Edit
from truestub.index.resolve import definitions, full_name
from truestub.index.scopes import Function, Module
from truestub.index.syntax import default_of, dotted, own_nodes, parameters
from truestub.model.codes import Reason

_REASON = Reason("decorator", "the wrapper hands on its arguments untouched")
_WRAPS = ("functools.wraps", "functools.update_wrapper", "six.wraps")
_VAGUE = {"Any", "Callable", "object"}
_TYPING = {*_VAGUE, "Awaitable", "Concatenate", "Coroutine", "None"}


class _Decorator(NamedTuple):
    function: Function
    taken: ast.arg
    wrappers: list[Function]  # Those that `shape` describes.
    shape: Shape


def annotate(draft: Draft, module: Module) -> None:
    if b"**" not in module.source.data:
        return
    variables = TypeVariables(draft, module)
    for function in dict.fromkeys(each.parent for each in module.functions if is_variadic(each)):
        if isinstance(function, Function) and (found := _recognised(draft, function)):
            _write(draft, found, variables)


def _write(draft: Draft, found: _Decorator, variables: TypeVariables) -> None:
    decorator, module = found.function, found.function.module
    chosen = variables.named_in(decorator, found.taken.annotation)
    if chosen is None or not (outer := _outer_slots(draft, found, chosen)):
        return
    slots = outer | {k: v for each in found.wrappers for k, v in _inner_slots(each, found.shape)}
    slots = {slot: text for slot, text in slots.items() if not _written(slot)}
    functions = {*(function for function, _ in slots), *found.wrappers}
    if any(
        comment_objects(f) or comment_objects(f, True) or objection(draft, f) for f in functions
    ):
        return
    speller, resolve = draft.speller(module), variables.resolver(decorator, chosen)
    edits = []
    for (function, name), text in slots.items():
        spelling = copied(speller, ast.parse(text, mode="eval").body, function, resolve)
        if isinstance(spelling, Reason):
            return
        # A checker may reject a wrapper's body, or only its result, and the rest still holds.
        if (function, name) in outer:
            edits.append(Edit(function, spelling, name, decorator))
        else:
            edits.append(Edit(function, spelling, name, name and function, rests_on=decorator))
    for edit in edits:
        draft.plan(module).add(edit, _REASON)


def _written(slot: Slot) -> ast.expr | None:
    function, name = slot
    found = (each.annotation for each in parameters(function.node) if each.arg == name)
    return next(found, function.node.returns)


def _outer_slots(draft: Draft, found: _Decorator, chosen: dict[str, str]) -> dict[Slot, str]:
    """Empty if the author has written something that these would contradict."""
    decorator, factory = found.function, found.function.parent
    before, after, _ = found.shape.types()
    slots: dict[Slot, str] = {(decorator, found.taken.arg): before, (decorator, None): after}
    for slot, text in slots.items():
        own = re.sub(r"\b[PR]\b", lambda letter: chosen.get(letter[0], "?"), text)
        if (written := _written(slot)) and _plain(written) != own:
            return {}
    if isinstance(factory, Function):
        is_sole = len(own_parameters(draft, decorator)) == 1
        whole = f"Callable[[{before}], {after}]"
        if factory.node.returns:
            returned = (dotted(each.value or each) for each in ending(draft, factory).returns)
            if decorator.name in returned and not _admits(_plain(factory.node.returns), whole):
                return {}
        elif is_sole and _only_returns(draft, factory, [decorator], None):
            slots[factory, None] = whole
    return slots


def _inner_slots(wrapper: Function, shape: Shape) -> Iterator[tuple[Slot, str]]:
    *named, rest, keywords = parameters(wrapper.node)
    # Variants of one name must agree, and `P.args` needs `P.kwargs` beside it.
    if len(definitions(wrapper)) > 1:
        return
    if rest.annotation or keywords.annotation or probes_arguments(wrapper):
        return
    yield (wrapper, None), shape.types()[2]
    yield from (((wrapper, each.arg), shape.first or "") for each in named)
    yield from (((wrapper, rest.arg), "P.args"), ((wrapper, keywords.arg), "P.kwargs"))


def _plain(annotation: ast.expr) -> str:
    """Without quotes, modules or `Optional`."""
    text = re.sub(r"""["']|\w+\.(?=\w)""", "", ast.unparse(annotation))
    return re.sub(r"Optional\[(\w+)\]", r"\1 | None", text)


def _admits(written: str, ours: str) -> bool:
    def numbered(text: str) -> str:
        names = [each for each in dict.fromkeys(re.findall(r"\w+", text)) if each not in _TYPING]
        return re.sub(r"\w+", lambda m: str(names.index(m[0])) if m[0] in names else m[0], text)

    loose = re.sub(r"Concatenate\[\w+, P\]|\bP\b", "...", ours)
    is_vague = _VAGUE.issuperset(re.findall(r"\w+", written))
    return is_vague or numbered(written) in (numbered(ours), numbered(loose))


def _recognised(draft: Draft, decorator: Function) -> _Decorator | None:
    args, inner = decorator.node.args, [e for e in decorator.children if isinstance(e, Function)]
    for taken in own_parameters(draft, decorator):
        name = taken.arg
        if taken in (args.vararg, args.kwarg) or default_of(decorator.node, taken):
            continue
        shapes = {each: shape for each in inner if (shape := shape_of(draft, each, name))}
        if not shapes or len(decorator.names.bindings[name]) > 1 or _needs_more(decorator, name):
            continue
        if any(each.node.returns and _plain(each.node.returns) != "Any" for each in shapes):
            continue
        # For a coroutine function, an async wrapper gives the same `R` as the plain one does.
        spared = _for_coroutines(decorator, name)
        plain = {
            f: s for f, s in shapes.items() if not s.awaits or s.is_optional or f not in spared
        }
        kinds = {each._replace(first=each.first and "Any") for each in plain.values()}
        if len(kinds) != 1 or len({bool(each.first) for each in shapes.values()}) > 1:
            continue
        shape = min(plain.values(), key=lambda each: each.first or "")
        if len(plain) < len(shapes) and shape.is_async:
            continue
        may_skip = shape.types()[0] == shape.types()[1]
        if _only_returns(draft, decorator, list(shapes), name if may_skip else None):
            return _Decorator(decorator, taken, list(plain), shape)
    return None


def _needs_more(decorator: Function, name: str) -> bool:
    """Whether it uses an attribute of the function that `Callable` lacks, such as `func.calls`."""
    members = (n for n in body_nodes(decorator) if isinstance(n, ast.Attribute))
    is_used = any(dotted(each.value) == name and each.attr[:2] != "__" for each in members)
    return is_used and not re.search(rf"(hasattr|isinstance)\({name}\b", decorator.text.decode())


def _for_coroutines(decorator: Function, name: str) -> set[Function]:
    """The inner functions that are defined, or returned, only if `name` is a coroutine function."""

    def is_test(node: ast.expr | None) -> bool:
        if isinstance(node, ast.Name):
            bindings = decorator.names.bindings.get(node.id, ())
            node = bindings[0].value if len(bindings) == 1 else None
        return node is not None and ast.unparse(node).endswith(f"iscoroutinefunction({name})")

    nodes = list(own_nodes(decorator.node.body))
    guarded: set[ast.AST] = set()
    for node in (each for each in nodes if isinstance(each, ast.If | ast.IfExp)):
        test, branch = node.test, node.body
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test, branch = test.operand, node.orelse
        if isinstance(test, ast.Name | ast.Call) and is_test(test):
            guarded.update(own_nodes(branch if isinstance(branch, list) else [branch]))
    returned = own_nodes(each for each in nodes if isinstance(each, ast.Return))
    exposed = {dotted(each) for each in returned if each not in guarded}
    return {
        each
        for each in decorator.children
        if isinstance(each, Function) and (each.node in guarded or each.name not in exposed)
    }


def _only_returns(
    draft: Draft, outer: Function, inner: Sequence[Function], other: str | None
) -> bool:
    """Whether `outer` returns one of `inner` as it is, or `other`, on every path."""
    names = {each.name for each in inner}

    def is_wraps(node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and (
            full_name(draft.index.resolve(outer, node.func)) in _WRAPS
            or draft.index.written_name(outer, node.func) in _WRAPS
        )

    def is_inner(node: ast.expr | None) -> bool:
        if isinstance(node, ast.Call) and (is_wraps(node) or is_wraps(node.func)):
            return bool(node.args) and is_inner(node.args[0])
        if isinstance(node, ast.IfExp):
            return is_inner(node.body) and is_inner(node.orelse)
        return isinstance(node, ast.Name) and node.id in (*names, other)

    decorators = (node for each in inner for node in each.node.decorator_list)
    if outer.is_async or outer.yields or not all(map(is_wraps, decorators)):
        return False
    if any(_sets_attribute(node, names) for node in body_nodes(outer)):
        return False
    bindings = (each for name in names for each in outer.names.bindings[name])
    if not all(each.defines in inner or is_inner(each.value) for each in bindings):
        return False
    ends = ending(draft, outer)
    values = [each.value for each in ends.returns]
    is_used = any(not isinstance(each, ast.Name) or each.id != other for each in values)
    return ends.falls is Chance.NO and is_used and all(map(is_inner, values))


def _sets_attribute(node: ast.AST, names: set[str]) -> bool:
    """`Callable` would hide an attribute such as `wrapper.calls`."""
    match node:
        case ast.Attribute(ast.Name(name), member, ast.Store()):
            return name in names and not member.startswith("__")
        case ast.Call(ast.Name("setattr"), [ast.Name(name), key, _]):
            return name in names and not ast.unparse(key).startswith("'__")
    return False
