"""What a function's decorators and shape say about it: property, overload, placeholder."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass

from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import definitions, full_name
from truestub.index.scopes import Class, Function
from truestub.index.syntax import dotted, is_constant, is_docstring, parameters, statements

_PROPERTIES = {"builtins.property", "functools.cached_property", "abc.abstractproperty"}
_CLASS_METHODS = {"builtins.classmethod", "abc.abstractclassmethod"}
_STATIC_METHODS = {"builtins.staticmethod", "abc.abstractstaticmethod"}
_CONTEXT_MANAGERS = {"contextlib.contextmanager", "contextlib.asynccontextmanager"}
_KEEP_RESULT = {
    *_PROPERTIES,
    *_CLASS_METHODS,
    *_STATIC_METHODS,
    *("abc.abstractmethod", "typing.final", "typing.overload", "typing.override"),
    *("typing.deprecated", "warnings.deprecated", "typing.no_type_check"),
    *("functools.cache", "functools.lru_cache", "functools.wraps"),
}
_IMPLICIT_CLASS_METHODS = {"__new__", "__init_subclass__", "__class_getitem__"}
_UNIMPLEMENTED = re.compile(rb"(?i)implement|overrid|sub-?class|abstract")


@dataclass(frozen=True)
class Traits:
    is_property: bool
    is_accessor: bool  # A property's setter or deleter.
    is_static: bool
    takes_class: bool
    is_overload: bool
    is_context_manager: bool
    keeps_result: bool  # A call gives what the body returns.
    is_abstract: bool  # The body is not meant to run.
    is_empty: bool  # The body does nothing, and is there to be replaced.

    @property
    def is_placeholder(self) -> bool:
        return self.is_abstract or self.is_empty


class TraitReader:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self._traits: dict[Function, Traits] = {}

    def __call__(self, function: Function) -> Traits:
        if function not in self._traits:
            self._traits[function] = self._read(function)
        return self._traits[function]

    def receiver(self, function: Function) -> str | None:
        """The name of a method's `self` or `cls`."""
        positional = [*function.node.args.posonlyargs, *function.node.args.args]
        if function.owner is None or not positional or self(function).is_static:
            return None
        name = positional[0].arg
        if name == "self" or self(function).takes_class:
            return name
        if self._hierarchy.derives_from(function.owner, "builtins.type"):
            return name
        # Under another name it may be a helper of the class body, or wrapped by `staticmethod()`.
        text = function.module.source.segment(function.owner.node)
        is_habit = text.count(f"({name}".encode()) > 2 and b"(self" not in text
        return name if is_habit and name != "cls" else None

    def own_parameters(self, function: Function) -> list[ast.arg]:
        """Without `self` or `cls`."""
        found = parameters(function.node)
        is_bound = function.owner and not self(function).is_static
        return found[1:] if is_bound and found[:1] != [function.node.args.vararg] else found

    def is_overloaded(self, function: Function) -> bool:
        group = (function, *definitions(function))
        return any(each.node.decorator_list and self(each).is_overload for each in group)

    def are_alike(self, function: Function, other: Function) -> bool:
        """Whether their return annotations mean the same to a caller."""

        def form(each: Function) -> tuple[bool, ...]:
            is_coroutine = each.is_async and not each.yields
            return (is_coroutine, self(each).is_property, self(each).is_context_manager)

        return form(function) == form(other)

    def _read(self, function: Function) -> Traits:
        names = {self._decorator_name(function, node) for node in function.node.decorator_list}
        body = [node for node in function.node.body if not is_docstring(node)]
        owner = function.owner
        is_ellipsis = bool(body) and all(map(_is_ellipsis, body))
        is_empty = all(isinstance(node, ast.Pass) or _is_ellipsis(node) for node in body)
        is_abstract = (
            any(name.startswith("abc.abstract") for name in names)
            or (owner is not None and is_empty and self._hierarchy.header(owner).is_protocol)
            or _is_unimplemented(function)
        )
        return Traits(
            is_property=bool(names & _PROPERTIES) or "getter" in names,
            is_accessor=bool(names & {"setter", "deleter"}),
            is_static=bool(names & _STATIC_METHODS),
            takes_class=bool(names & _CLASS_METHODS) or function.name in _IMPLICIT_CLASS_METHODS,
            is_overload="typing.overload" in names,
            is_context_manager=bool(names & _CONTEXT_MANAGERS),
            keeps_result=names <= _KEEP_RESULT | {"getter"},
            is_abstract=is_abstract,
            is_empty=is_ellipsis
            or (is_empty and owner is not None and (not body or self._may_be_base(owner))),
        )

    def _may_be_base(self, cls: Class) -> bool:
        """In a class that nothing is meant to derive from, `pass` is simply what a method does."""
        mro = self._hierarchy.mro(cls)
        is_abc = any(each.fullname == "abc.ABC" or each.node.keywords for each in mro)
        return is_abc or bool(self._index.survey.descendants(cls.name))

    def _decorator_name(self, function: Function, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute) and node.attr in ("getter", "setter", "deleter"):
            return node.attr
        head = node.func if isinstance(node, ast.Call) else node
        symbol = self._index.resolve(function.parent, head, before=node.lineno)
        if isinstance(symbol, Class) and symbol.module.name != "abc":
            mro = self._hierarchy.mro(symbol)
            if any(cls.fullname in _PROPERTIES for cls in mro):
                return "builtins.property"
        return full_name(symbol)


def _is_ellipsis(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and is_constant(node.value, ...)


def _is_unimplemented(function: Function) -> bool:
    """Whether the body only announces that the real one is elsewhere, or still to come."""
    last = function.node.body[-1]
    if isinstance(last, ast.Return):
        only = sum(not is_docstring(node) for node in function.node.body) == 1
        return only and last.value is not None and dotted(last.value) == "NotImplemented"
    if not isinstance(last, ast.Raise | ast.Assert):
        return False
    if isinstance(last, ast.Assert) and not is_constant(last.test, False):
        return False
    if any(isinstance(node, ast.Return) for node in statements(function.node.body)):
        return False
    text = function.module.source.segment(last)
    return b"NotImplemented" in text or bool(function.owner and _UNIMPLEMENTED.search(text))
