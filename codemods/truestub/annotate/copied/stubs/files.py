"""Load a folder of stubs, and follow a name through them, though imports would find the source."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.copied.likeness import last_name
from truestub.index.layout import Location, Origin
from truestub.index.resolve import Index, Symbol, absolute_module, is_exported
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import dotted
from truestub.project.errors import Failure, FatalError, InputError
from truestub.project.output import shown

_VARIABLE_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple")


class Declared(NamedTuple):
    """What one of the stubs defines, and the attributes that are then taken from it."""

    name: str
    binding: Binding
    rest: Sequence[str] = ()

    @property
    def is_type_variable(self) -> bool:
        call = self.binding.value
        return isinstance(call, ast.Call) and last_name(call.func) in _VARIABLE_MAKERS


def from_typing(name: str) -> ast.Name:
    """A node that means `typing`'s name in any stub, whatever that imports."""
    return ast.Name(f".{name}", ast.Load())


class StubFiles:
    def __init__(self, index: Index, folder: Path) -> None:
        self._index = index
        self.failures: list[Failure] = []
        self.modules = {each.name: each for each in self._load(folder)}

    def _load(self, folder: Path) -> Iterator[Module]:
        if not folder.is_dir():
            raise FatalError(f"no folder of stubs at {shown(folder)}; correct --from-stubs")
        top = folder
        while (top / "__init__.pyi").is_file():  # It is a package's own folder.
            top = top.parent
        for path in sorted(folder.rglob("*.pyi")):
            first, *others = path.relative_to(top).with_suffix("").parts
            name = ".".join((first.removesuffix("-stubs"), *others)).removesuffix(".__init__")
            stub = self._index.load(Location(path, name, Origin.THIRD_PARTY))
            if isinstance(stub, InputError):
                self.failures.append(stub.failure)
            else:
                yield stub

    def source_of(self, stub: Module) -> Module | None:
        module = self._index.module(stub.name)
        if module and module.is_stub:
            path = self._index.layout.runtime_file(module.location)
            found = self._index.load_file(path) if path else None
            return found if isinstance(found, Module) else None
        return module

    def twin(self, scope: Scope, name: str) -> Symbol | None:
        """What the source has under a name of this stub, or of this class in a stub."""
        if isinstance(scope, Module):
            source = self.source_of(scope)
            return source and self._index.own(source, name)
        return self._index.attribute(self.twin(scope.parent, scope.name), name)

    def locate(self, scope: Scope, name: str) -> Declared | str:
        """A definition in the stubs, or else the full name of something outside them."""
        head, *rest = name.split(".")
        if not head:
            return f"typing{name}"
        for each in enclosing(scope):
            for binding in each.names.bindings.get(head, ())[:1]:
                is_member = isinstance(each, Class) and _may_be_type(binding)
                if is_member or binding.kind is Kind.TYPE_PARAMETER:
                    return _descended(Declared(head, binding, rest))
        return self._in_module(scope.module, head, rest, ()) or f"builtins.{name}"

    def _in_module(
        self, stub: Module, name: str, rest: Sequence[str], seen: tuple[object, ...]
    ) -> Declared | str | None:
        if (stub, name) in seen:
            return None
        seen = (*seen, (stub, name))
        for binding in stub.names.bindings.get(name, ())[:1]:
            if not (imported := binding.imported):
                return _descended(Declared(name, binding, rest))
            module = absolute_module(imported, stub).split(".")
            return self._absolute([*module, *filter(None, [imported.name]), *rest], seen)
        for home in (absolute_module(each, stub) for each in reversed(stub.names.stars)):
            other = self.modules.get(home) or self._index.module(home)
            if other is None or not _exports(other, name):
                continue
            if home in self.modules:
                if found := self._in_module(other, name, rest, seen):
                    return found
            elif self._index.own(other, name):
                return ".".join((home, name, *rest))
        return None

    def _absolute(self, parts: list[str], seen: tuple[object, ...]) -> Declared | str:
        for cut in range(len(parts) - 1, 0, -1):
            stub = self.modules.get(".".join(parts[:cut]))
            if stub and (found := self._in_module(stub, parts[cut], parts[cut + 1 :], seen)):
                return found
        return ".".join(parts)

    def variable(self, scope: Scope, name: str) -> Declared | None:
        found = self.locate(scope, name)
        if found in ("typing.AnyStr", "typing_extensions.AnyStr"):
            typing = self._index.module("typing")
            return Declared("AnyStr", typing.names.bindings["AnyStr"][0]) if typing else None
        if isinstance(found, Declared) and found.is_type_variable:
            return found._replace(rest=())
        return None

    def variables(self, scope: Scope, node: ast.expr) -> list[Declared]:
        """Each mention of a type variable in an expression, from left to right."""
        if name := dotted(node):
            return [found] if (found := self.variable(scope, name)) else []
        parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
        return [found for each in parts for found in self.variables(scope, each)]

    def class_variables(self, cls: Class) -> list[Declared]:
        """In the order of the class's arguments."""
        listing = [each for each in cls.node.bases if last_name(each) in ("Generic", "Protocol")]
        found = (
            v for base in (*listing, *cls.node.bases) for v in self.variables(cls.parent, base)
        )
        return list(dict.fromkeys(found))


def _may_be_type(member: Binding) -> bool:
    """In `date: date = ...`, the second word is not the member."""
    if member.defines:
        return not isinstance(member.defines, Function)
    if member.annotation:
        return last_name(member.annotation) == "TypeAlias"
    return member.value is not None and not isinstance(member.value, ast.Constant)


def _descended(found: Declared) -> Declared:
    cls, rest = found.binding.defines, found.rest
    if isinstance(cls, Class) and rest and rest[0] in cls.names.bindings:
        return _descended(Declared(rest[0], cls.names.bindings[rest[0]][0], rest[1:]))
    return found


def _exports(module: Module, name: str) -> bool:
    is_listed = name[0] != "_" if module.exports is None else name in module.exports
    return is_listed and all(is_exported(b, name) for b in module.names.bindings.get(name, ()))
