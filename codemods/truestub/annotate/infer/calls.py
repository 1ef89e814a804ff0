"""What a call gives, and what a function is as a value."""

from __future__ import annotations

import ast
import re
from typing import NamedTuple

from truestub.annotate.infer.expressions import Expressions
from truestub.annotate.infer.joins import definite
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, Variable, definitions, full_name
from truestub.index.scopes import Class, Function, Scope
from truestub.index.syntax import dotted, parameters
from truestub.model.types import (
    ANY,
    NEVER,
    ClassOf,
    Instance,
    Named,
    Recursive,
    SelfType,
    Signature,
    Type,
    TypeVariable,
    alternatives,
    first_unknown,
    map_parts,
    substitute,
    union,
    walk,
)

_COLLECTORS = {"list": "list", "sorted": "list", "set": "set", "frozenset": "frozenset"}
_COLLECTORS |= {"tuple": "tuple", "iter": "typing.Iterator", "reversed": "typing.Iterator"}


class Callee(NamedTuple):
    function: Function
    receiver: Type | None = None


class Calls:
    def __init__(self, expressions: Expressions) -> None:
        self.expressions = expressions
        self._hierarchy = expressions.hierarchy
        self._annotations = expressions.annotations
        self._traits = expressions.traits

    def call(self, scope: Scope, node: ast.Call) -> Type | None:
        symbol = self.symbol(scope, node.func)
        if special := self._special(scope, node, symbol):
            return special
        if callee := self.callee(scope, node.func):
            if callee.function.name == "__new__" and node.args:
                cls = self.expressions.own(scope, node.args[0])
                callee = Callee(callee.function, cls.instance if isinstance(cls, ClassOf) else None)
            return None if self._traits(callee.function).is_property else self.invoke(callee)
        if isinstance(symbol, Variable) and symbol.scope.parent is None:
            made = self._annotations.of_symbol(symbol, scope)
            if isinstance(made, Named) and made.is_new_type:
                return made
        match alternatives(self.expressions.own(scope, node.func)):
            case [ClassOf(instance)]:
                return self._construct(instance)
            case [Signature(_, result)]:
                return result
            case [Instance() as receiver]:
                found = self._hierarchy.member(self._hierarchy.index.cls(receiver.cls), "__call__")
                if (
                    found
                    and isinstance(found[1], Function)
                    and found[0].module.origin is Origin.STDLIB
                ):
                    return self.invoke(Callee(found[1], receiver))
        return None

    def symbol(self, scope: Scope, node: ast.expr) -> Symbol | None:
        """What a dotted name stands for, unless a comprehension rebinds its first part."""
        head = node
        while isinstance(head, ast.Attribute):
            head = head.value
        if head in self.expressions.hidden or self.may_be_rebound(scope, head):
            return None
        return self.expressions.index.resolve(scope, node)

    def may_be_rebound(self, scope: Scope, node: ast.expr) -> bool:
        """Whether it is a builtin function, as `from numpy import *` replaces some."""
        index = self.expressions.index
        if not isinstance(node, ast.Name) or not index.unseen_star(scope.module):
            return False
        symbol = index.lookup(scope, node.id)
        is_callable = isinstance(symbol, Function | Class) and node.id.islower()
        return is_callable and full_name(symbol) == f"builtins.{node.id}" and node.id != "super"

    def callee(self, scope: Scope, node: ast.expr) -> Callee | None:
        """The function that an expression names, with the object that it is bound to."""
        symbol = self.symbol(scope, node)
        if isinstance(symbol, Function) and symbol.owner is None:
            return Callee(symbol)
        if not isinstance(node, ast.Attribute):
            return None
        is_super = isinstance(node.value, ast.Call) and dotted(node.value.func) == "super"
        if is_super and isinstance(scope, Function) and scope.owner:
            assert isinstance(node.value, ast.Call)
            if node.value.args and dotted(node.value.args[0]) != scope.owner.name:
                return None
            receiver: Type = SelfType(scope.owner.ref)
        else:
            receiver = self.expressions.own(scope, node.value)
        on_class = isinstance(receiver, ClassOf)
        receiver = receiver.instance if isinstance(receiver, ClassOf) else receiver
        cls = self._hierarchy.class_of(receiver)
        found = cls and self._hierarchy.member(cls, node.attr, start=int(is_super))
        if not cls or not found or not isinstance(found[1], Function):
            return None
        if not on_class and not is_super and self.expressions.slots.is_shadowed(cls, found[1]):
            return None
        return (
            None if on_class and self._traits(found[1]).is_property else Callee(found[1], receiver)
        )

    def invoke(self, callee: Callee) -> Type | None:
        """The result of calling a function, or of reading a property."""
        group = [
            each for each in definitions(callee.function) if not self._traits(each).is_accessor
        ]
        overloads = [each for each in group if self._traits(each).is_overload]
        results = []
        for function in overloads or group:
            if not self._traits(function).keeps_result:
                return None
            result = self.expressions.result(function)
            if function.is_async and not function.yields:
                result = self._annotations.instance("typing.Coroutine", ANY, ANY, result)
            results.append(result)
        if not results or (overloads and len(set(results)) > 1):
            return None
        result = union(results)
        if first_unknown(result):
            return None
        return self.seen_from(result, callee.function.owner, callee.receiver)

    def seen_from(self, type_: Type, owner: Class | None, receiver: Type | None) -> Type | None:
        """A member's type as `receiver` sees it, or None if a type variable stays open."""
        nominal = receiver and self._hierarchy.nominal(receiver)
        view = owner and nominal and self._hierarchy.as_base(nominal, owner)
        values = self._hierarchy.arguments(view) if view else {}
        for part in walk(type_):
            if isinstance(part, TypeVariable) and part not in values:
                return None
            if isinstance(part, SelfType) and receiver is None:
                return None
        if not isinstance(receiver, SelfType):
            type_ = _indirect(type_)
        return substitute(type_, values, receiver and self.expressions.joins.widen(receiver))

    def as_value(self, callee: Callee) -> Type | None:
        """A function that is returned, not called."""
        function = callee.function
        if len(definitions(function)) > 1 or (result := self.invoke(callee)) is None:
            return None
        args = function.node.args
        positional = [*args.posonlyargs, *args.args]
        is_simple = len(positional) == len(parameters(function.node)) and not args.defaults
        signatures = self.expressions.signatures
        declared = [signatures.parameter(function, arg) for arg in parameters(function.node)]
        if function.owner or function.node.decorator_list or not is_simple:
            # The oracle keeps what is lost here: a ParamSpec, or a bound method's parameters.
            is_typed = all(declared[1:]) and function.node.returns
            return None if is_typed else Signature(None, result)
        return Signature(tuple(filter(None, declared)) if all(declared) else None, result)

    def as_inherited(self, type_: Type, base: Function, method: Function) -> Type | None:
        """A type from the signature of `base`, in the terms of a method that overrides it."""
        assert method.owner is not None
        return self.seen_from(type_, base.owner, SelfType(method.owner.ref))

    def _construct(self, instance: Type) -> Type | None:
        nominal = self._hierarchy.nominal(instance)
        if nominal is None or nominal.cls.fullname in ("builtins.super", "builtins.type"):
            return None
        if isinstance(instance, Instance) and not instance.args:
            if self._hierarchy.header(self._hierarchy.index.cls(nominal.cls)).params:
                return None
            if nominal.cls.module == "enum":  # Calling Enum itself makes a class.
                return None
        return instance if self.makes_instance(instance) else None

    def makes_instance(self, instance: Type) -> bool:
        """Whether calling a class gives an instance, which `__new__` or a metaclass may prevent."""
        nominal = self._hierarchy.nominal(instance)
        if nominal is None:
            return True
        index = self.expressions.index
        for cls in self._hierarchy.mro(self._hierarchy.index.cls(nominal.cls)):
            for keyword in (each for each in cls.node.keywords if each.arg == "metaclass"):
                meta = index.resolve(cls.parent, keyword.value)
                found = (
                    self._hierarchy.member(meta, "__call__") if isinstance(meta, Class) else None
                )
                if found and not found[0].module.is_stub and not _only_defers(found[1]):
                    return False
        found = self._hierarchy.member(self._hierarchy.index.cls(nominal.cls), "__new__")
        if not found or not isinstance(found[1], Function) or found[0].module.is_stub:
            return True
        made = substitute(self.expressions.result(found[1]), {}, nominal)
        claimed = found[0] if _stands_for_self(found[1], made) else None
        return self._hierarchy.fits(made, Instance(claimed.ref if claimed else nominal.cls))

    def _special(self, scope: Scope, node: ast.Call, symbol: Symbol | None) -> Type | None:
        """Standard functions whose result depends on their argument."""
        name = full_name(symbol)
        if any(isinstance(arg, ast.Starred) for arg in node.args):
            return None
        if name == "typing.cast" and len(node.args) == 2:
            return self._annotations.read(scope, node.args[0])
        if not name.startswith("builtins."):
            return None
        name = name.removeprefix("builtins.")
        if name == "dict" and not node.args and not node.keywords:
            return self._annotations.instance("dict", NEVER, NEVER)
        if name in _COLLECTORS and len(node.args) <= 1:
            item = self.expressions.items_in(scope, node.args[0]) if node.args else NEVER
            return self._annotations.instance(
                _COLLECTORS[name], self.expressions.joins.widen(definite(item))
            )
        if name == "type" and len(node.args) == 1:
            value = self.expressions.own(scope, node.args[0])
            return ClassOf(value) if isinstance(value, SelfType | Instance) else None
        return None


def _stands_for_self(new: Function, made: Type) -> bool:
    """Authors write the class's own name for `Self`. But a `__new__` may really pick the class."""
    receivers = (new.names.bindings[each.arg] for each in parameters(new.node)[:1])
    if not new.node.returns or not new.owner or len(alternatives(made)) > 1:
        return False
    name = re.escape(new.owner.name.encode())
    picks = re.search(rb"return %s\(|__new__\(%s\b" % (name, name), new.text)
    return not picks and all(len(each) == 1 for each in receivers)


def _only_defers(method: Symbol) -> bool:
    """Whether a metaclass's `__call__` makes what it returns by `super().__call__`."""
    return (
        isinstance(method, Function) and b"super(" in method.text and b".__call__(" in method.text
    )


def _indirect(type_: Type) -> Type:
    if isinstance(type_, Recursive):
        return Recursive(type_.function, is_direct=False)
    return map_parts(type_, _indirect)
