"""Match the classes that stubs declare with those that run, and carry a stub's types across."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.check.runtime.objects import Object, Role, Runtime, RuntimeClass
from truestub.check.stubs.declarations import is_checker_only
from truestub.check.types import shapes
from truestub.check.types.shapes import ANYTHING, Call, Constant, Nominal, Shape, Structural
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.model import types


class Bridge:
    def __init__(self, hierarchy: Hierarchy, runtime: Runtime) -> None:
        self.hierarchy = hierarchy
        self.index = hierarchy.index
        self.runtime = runtime
        self._running: dict[Class, RuntimeClass | None] = {}
        self._declared: dict[tuple[RuntimeClass, Module], Class | None] = {}

    def running(self, cls: Class) -> RuntimeClass | None:
        """The class that the name of a declared class stands for at run time, if any."""
        if cls not in self._running:
            is_real = not is_checker_only(self.index, cls)
            found = self.runtime.lookup(self._home(cls), cls.qualname) if is_real else None
            if found and found.role is Role.VALUE:  # As `typing.Sequence` is.
                text = found.ask("as_type")
                is_class = text[0] == "$" and text[1:].isdigit()
                found = self.runtime.cls(int(text[1:])).as_object if is_class else None
            self._running[cls] = found.as_class if found else None
        return self._running[cls]

    def _home(self, cls: Class) -> str:
        """A class in a module for checkers alone runs in the package that re-exports it."""
        name = cls.module.name
        while "." in name and self.runtime.module(name) is None:
            name = name.rpartition(".")[0]
        return name if name == cls.module.name or self._find(name, cls.qualname) is cls else ""

    def _find(self, module: str, qualname: str) -> Symbol | None:
        symbol: Symbol | None = self.index.module(module) if module else None
        for name in qualname.split("."):
            symbol = self.index.attribute(symbol, name)
        return symbol

    def declared(self, cls: RuntimeClass, near: Module) -> Class | None:
        """The declaration of a running class, first sought in the stub `near`."""
        if (cls, near) not in self._declared:
            local = [each for each in near.descendants() if isinstance(each, Class)]
            local.sort(key=lambda each: each.qualname != cls.qualname)
            found = next((each for each in local if self.running(each) is cls), None)
            if found is None:
                named = self.declarations(cls.as_object, cls.qualname)
                classes = (each for each in named if isinstance(each, Class))
                found = next((each for each in classes if self.running(each) is cls), None)
            self._declared[cls, near] = found
        return self._declared[cls, near]

    def declarations(self, value: Object, qualname: str) -> Iterator[Symbol]:
        """What checkers see under this name, in each module that holds the object."""
        names = qualname.split(".")
        claimed = value.ask("origin")
        outer = self.runtime.lookup(claimed, names[0]) if names[1:] else value
        for module in self._homes(claimed, outer, names[0]):
            if symbol := self._find(module, qualname):
                yield symbol

    def _homes(self, claimed: str, value: Object | None, name: str) -> Iterator[str]:
        yield claimed
        yield from sorted(value.ask("homes", name), key=len)[:8] if value else ()

    def read(self, scope: Scope, node: ast.expr | None) -> Shape:
        """An annotation in a function's header, or in the body of a class or module."""
        if node is None:
            return ANYTHING
        in_header = isinstance(scope, Function)
        return self.shape(self.hierarchy.annotations.read(scope, node, in_header))

    def shape(self, type_: types.Type) -> Shape:
        builtin = self.runtime.builtin
        match type_:
            case types.Special.NONE:
                return Nominal(builtin("NoneType"))
            case types.Special.NEVER | types.Special.NOT_IMPLEMENTED:
                return shapes.NOTHING
            case types.Union(members):
                return shapes.either(map(self.shape, members))
            case types.Instance(cls, args):
                return self._instance(self.index.cls(cls), tuple(map(self.shape, args)))
            case types.SelfType(cls):
                return self._instance(self.index.cls(cls), ())
            case types.Literal(text, base) if base.cls.module == "builtins":
                return Constant(text, builtin(base.cls.name))
            case types.Literal(_, target) | types.Named(_, target):
                return self.shape(target)
            case types.FixedTuple(items):
                # An unknown item may be `*Ts`, which stands for any number of them.
                if any(isinstance(item, types.Unknown) for item in items):
                    return Nominal(builtin("tuple"))
                return Nominal(builtin("tuple"), tuple(map(self.shape, items)), is_fixed=True)
            case types.Signature(params, result):
                listed = tuple(map(self.shape, params)) if isinstance(params, tuple) else None
                return Call(listed, self.shape(result))
            case types.ClassOf(instance):
                return Nominal(builtin("type"), (self.shape(instance),))
        return ANYTHING

    def _instance(self, cls: Class, args: tuple[Shape, ...]) -> Shape:
        running = self.running(cls)
        if running and (running.is_abc or not self.hierarchy.header(cls).is_protocol):
            return shapes.of_class(running, args)
        order = self.hierarchy.mro(cls)[:-1]
        if self.hierarchy.header(cls).is_protocol:
            methods = (m.name for each in order for m in each.children if isinstance(m, Function))
            return Structural(cls.name, frozenset(methods) - shapes.NOT_PROTOCOL_MEMBERS)
        if any(self.hierarchy.header(each).has_unknown_base for each in order):
            return shapes.Anything(cls.name)
        # A class for checkers alone refines some real one.
        real = next(filter(None, map(self.running, order)), None)
        is_concrete = real is not None and not real.is_abc
        return shapes.of_class(real) if real and is_concrete else shapes.Anything(cls.name)
