"""A stub describes what a decorator returns. When is that also the function beneath it?"""

from __future__ import annotations

import ast

from truestub.annotate.copied.likeness import last_name
from truestub.annotate.copied.stubs.files import from_typing
from truestub.annotate.infer.traits import TraitReader
from truestub.index.resolve import Index
from truestub.index.scopes import Function
from truestub.index.syntax import dotted, parameters, returned_values, subscript_items

_KNOWN = {
    *("property", "cached_property", "getter", "setter", "deleter", "classmethod", "staticmethod"),
    *("abstractmethod", "abstractproperty", "final", "override", "deprecated", "no_type_check"),
    *("cache", "lru_cache", "wraps", "contextmanager", "asynccontextmanager"),
}


def changing_decorator(
    index: Index, traits: TraitReader, function: Function, stub: Function
) -> ast.expr | None:
    """One that only the source has, and that may give callers another signature."""
    if traits(function).keeps_result:
        return None
    known = _KNOWN | {*map(last_name, stub.node.decorator_list)}
    for node in (each for each in function.node.decorator_list if last_name(each) not in known):
        head = node.func if isinstance(node, ast.Call) else node
        found = index.resolve(function.parent, head, before=node.lineno)
        if isinstance(found, Function) and head is not node:
            made = [_local(found, each) for each in returned_values(found.node)]
            found = made[0] if len(made) == 1 else None
        if not isinstance(found, Function) or not _keeps_signature(found):
            return node
    return None


def result(
    traits: TraitReader, function: Function, stub: Function, declared: ast.expr
) -> ast.expr | None:
    """The stub's result as the source must write it, or None if the two cannot agree."""
    is_manager = traits(function).is_context_manager
    if is_manager == traits(stub).is_context_manager:
        is_coroutine = function.is_async and not function.yields
        agree = is_coroutine == stub.is_async or (is_manager and function.is_async)
        return declared if agree else None
    name = last_name(declared)
    if not is_manager or stub.is_async or not isinstance(declared, ast.Subscript):
        return None
    if not name.endswith("ContextManager") or ("Async" in name) != function.is_async:
        return None
    head, nones = ("AsyncGenerator", 1) if function.is_async else ("Generator", 2)
    items = [subscript_items(declared)[0], *(ast.Constant(None) for _ in range(nones))]
    return ast.Subscript(from_typing(head), ast.Tuple(items, ast.Load()), ast.Load())


def _keeps_signature(decorator: Function) -> bool:
    if not (taken := parameters(decorator.node)):
        return False
    given, returned = taken[0].annotation, decorator.node.returns
    if given and returned and dotted(given) and dotted(given) == dotted(returned):
        return last_name(given) not in ("Any", "Callable", "object")
    name, results = taken[0].arg, returned_values(decorator.node)
    if len(decorator.names.bindings[name]) > 1:
        return False
    wrappers = (_local(decorator, each) for each in results if not each or dotted(each) != name)
    return bool(results) and all(each and _only_forwards(each, name) for each in wrappers)


def _only_forwards(wrapper: Function, name: str) -> bool:
    taken = [each.arg for each in parameters(wrapper.node)]
    if wrapper.yields or any(len(wrapper.names.bindings[each]) > 1 for each in taken):
        return False
    for node in (results := returned_values(wrapper.node)):
        call = node.value if isinstance(node, ast.Await) else node
        if not isinstance(call, ast.Call) or dotted(call.func) != name:
            return False
        given = [each.value if isinstance(each, ast.Starred) else each for each in call.args]
        given += (each.value for each in call.keywords)
        if [*map(dotted, given)] != taken or wrapper.is_async == (call is node):
            return False
    return bool(results)


def _local(function: Function, node: ast.expr | None) -> Function | None:
    """The nested function that a name stands for, if nothing may have replaced it."""
    bindings = function.names.bindings.get(node.id, []) if isinstance(node, ast.Name) else []
    found = bindings[0].defines if len(bindings) == 1 else None
    if isinstance(found, Function) and {*map(last_name, found.node.decorator_list)} <= {"wraps"}:
        return found
    return None
