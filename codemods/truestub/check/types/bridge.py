"""Match the classes that stubs declare with those that run, and carry a stub's types across."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.check.runtime.objects import Object, Role, Runtime, RuntimeClass
from truestub.check.stubs.declarations import is_checker_only
from truestub.check.types.relations import Relations
from truestub.check.types.running import (
    NOT_PROTOCOL_MEMBERS,
    UNKNOWN,
    instance,
    literal,
    of_annotation,
    unknown,
)
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.syntax import parameters
from truestub.model.types import (
    NEVER,
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Named,
    ProtocolType,
    SelfType,
    Signature,
    Special,
    Type,
    Union,
    Unknown,
    map_parts,
)


class Bridge:
    def __init__(self, hierarchy: Hierarchy, runtime: Runtime) -> None:
        self.hierarchy = hierarchy
        self.index = hierarchy.index
        self.runtime = runtime
        self.relations = Relations(runtime)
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

    def read(self, scope: Scope, node: ast.expr | None) -> Type:
        """An annotation in a function's header, or in the body of a class or module."""
        if node is None:
            return UNKNOWN
        in_header = isinstance(scope, Function)
        return self._translated(self.hierarchy.annotations.read(scope, node, in_header))

    def parameter(self, function: Function, name: str) -> Type:
        node = next(arg.annotation for arg in parameters(function.node) if arg.arg == name)
        return self.read(function, node)

    def _translated(self, type_: Type) -> Type:
        """The same type, with running classes in place of declared ones."""
        match type_:
            case Special.NONE:
                return NONE
            case Special.NEVER | Special.NOT_IMPLEMENTED:
                return NEVER
            case Instance(cls, args):
                return self._instance(self.index.cls(cls), tuple(map(self._translated, args)))
            case SelfType(cls):
                return self._instance(self.index.cls(cls), ())
            case Literal(text, base) if base.cls.module == "builtins":
                return literal(text, self.runtime.builtin(base.cls.name))
            case Literal(_, target) | Named(_, target):
                return self._translated(target)
            case FixedTuple(items) if any(isinstance(item, Unknown) for item in items):
                # An unknown item may be `*Ts`, which stands for any number of them.
                return instance(self.runtime.builtin("tuple"))
            case Union() | FixedTuple() | Signature() | ClassOf():
                return map_parts(type_, self._translated)
        return UNKNOWN

    def _instance(self, cls: Class, args: tuple[Type, ...]) -> Type:
        running = self.running(cls)
        if running and (running.is_abc or not self.hierarchy.header(cls).is_protocol):
            return of_annotation(running, args)
        order = self.hierarchy.mro(cls)[:-1]
        if self.hierarchy.header(cls).is_protocol:
            methods = (m.name for each in order for m in each.children if isinstance(m, Function))
            return ProtocolType(cls.name, frozenset(methods) - NOT_PROTOCOL_MEMBERS)
        if any(self.hierarchy.header(each).has_unknown_base for each in order):
            return unknown(cls.name)
        # A class for checkers alone refines some real one.
        real = next(filter(None, map(self.running, order)), None)
        is_concrete = real is not None and not real.is_abc
        return of_annotation(real) if real and is_concrete else unknown(cls.name)
