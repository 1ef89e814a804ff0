"""The objects in the child process, each asked about at most once."""

from __future__ import annotations

import enum
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from truestub.check.runtime.child import Child, ProbeError
from truestub.model.names import Name


class Role(enum.StrEnum):
    """How an object behaves as a member of a class."""

    CLASS = "class"
    MODULE = "module"
    METHOD = "method"
    STATIC_METHOD = "static method"
    CLASS_METHOD = "class method"
    FUNCTION = "function"  # It takes no `self`, wherever it is kept.
    PROPERTY = "property"
    STATIC_PROPERTY = "static property"
    DESCRIPTOR = "descriptor"  # Of a class that we do not know.
    VALUE = "value"


ROUTINES = frozenset({Role.METHOD, Role.STATIC_METHOD, Role.CLASS_METHOD, Role.FUNCTION})


class NotImported(NamedTuple):
    cause: str
    is_absent: bool = False


class ImportCrash(Exception):
    """Importing this module ended the child."""

    def __init__(self, module: str, cause: str) -> None:
        super().__init__(cause)
        self.module = module


@dataclass(frozen=True)
class Object:
    runtime: Runtime = field(repr=False)
    handle: int
    role: Role
    type_handle: int
    is_callable: bool

    def ask(self, request: str, *arguments: object) -> Any:
        return self.runtime.ask(request, self.handle, *arguments)

    @property
    def type(self) -> RuntimeClass:
        return self.runtime.cls(self.type_handle)

    @property
    def as_class(self) -> RuntimeClass | None:
        return self.runtime.cls(self.handle) if self.role is Role.CLASS else None

    @property
    def members(self) -> dict[str, Object]:
        return self.runtime.members(self.handle)

    @property
    def source(self) -> Path | None:
        """The Python file of a module."""
        file = self.ask("module")["file"]
        return Path(file) if file and file.endswith(".py") else None

    @property
    def items(self) -> list[Object]:
        """Those of a builtin collection. A dict gives each key, then its value."""
        return [each for each in map(self.runtime.object, self.ask("items")) if each]

    def attribute(self, name: str) -> Object | None:
        if cls := self.as_class:
            return cls.member(name)
        if name in self.members or self.role not in (Role.MODULE, Role.VALUE):
            return self.members.get(name)
        return self.runtime.object(self.ask("computed", name))


class RuntimeClass:
    def __init__(self, runtime: Runtime, handle: int) -> None:
        self.runtime = runtime
        self.handle = handle
        self._facts = facts = runtime.ask("cls", handle)
        self.qualname: str = facts["name"]
        self.name: str = self.qualname.rpartition(".")[2]
        self.module: str = facts["module"]  # A hint only: packages rewrite it.
        self.fullname = f"{self.module}.{self.qualname}".removeprefix("builtins.")
        self.ref = Name(self.module, self.qualname, variant=(handle,))  # Names are not unique.
        self.binder: str | None = facts["binder"]
        self.has_dict: bool = facts["has_dict"]
        self.is_frozen: bool = facts["is_frozen"]
        self.is_ordered: bool = facts["is_ordered"]
        self.is_subclassable: bool = facts["is_subclassable"]
        self.is_buffer: bool = facts["is_buffer"]
        self.required_keys: list[str] | None = facts["required_keys"]
        self.is_instantiable: bool = facts["is_instantiable"]
        self.is_protocol: bool = facts["is_protocol"]
        self.is_abc: bool = facts["is_abc"]
        self.abstract: list[str] = facts["abstract"]
        self.enum: dict[str, str | None] | None = facts["enum"]

    @cached_property
    def bases(self) -> list[RuntimeClass]:
        return [self.runtime.cls(handle) for handle in self._facts["bases"]]

    @cached_property
    def mro(self) -> list[RuntimeClass]:
        return [self.runtime.cls(handle) for handle in self._facts["mro"]]

    @property
    def metaclass(self) -> RuntimeClass:
        return self.runtime.cls(self._facts["metaclass"])

    @property
    def is_typed_dict(self) -> bool:
        return self.metaclass.name == "_TypedDictMeta"

    @property
    def is_named_tuple(self) -> bool:
        return self.derives_from("tuple") and self.has("_fields")

    @property
    def is_record(self) -> bool:
        """Whether its fields make its constructor."""
        return self.is_named_tuple or self.is_typed_dict or self.has("__dataclass_fields__")

    @property
    def as_object(self) -> Object:
        return Object(self.runtime, self.handle, Role.CLASS, self._facts["metaclass"], True)

    @property
    def members(self) -> dict[str, Object]:
        return self.runtime.members(self.handle)

    @property
    def declared(self) -> dict[str, str]:
        """The annotations of the variables in the class's own body."""
        return dict(self.runtime.ask("declared", self.handle))

    def owner(self, name: str) -> RuntimeClass | None:
        return next((cls for cls in self.mro if name in cls.members), None)

    def member(self, name: str) -> Object | None:
        owner = self.owner(name)
        return owner.members[name] if owner else None

    def listed(self, name: str) -> tuple[str, ...] | None:
        """The names in a member such as `__slots__` or `_fields`."""
        member = self.member(name)
        if member is None or member.type.module != "builtins" or member.type.has("__get__"):
            return None
        items = [member] if member.type.name == "str" else member.items
        items = items[::2] if member.type.name == "dict" else items
        return tuple((each.ask("literal") or "").strip("'") for each in items)

    def has(self, *names: str) -> bool:
        return all(map(self.owner, names))

    def derives_from(self, *names: str) -> bool:
        return any(cls.fullname in names for cls in self.mro)

    def is_subclass(self, base: RuntimeClass) -> bool:
        if base in self.mro or not base.is_abc:
            return base in self.mro
        return bool(self.runtime.ask("is_registered", self.handle, base.handle))


class Runtime:
    """`failures` outlives the child, so that its successor does not repeat a fatal import."""

    def __init__(self, child: Child, package: str, failures: dict[str, NotImported]) -> None:
        self._child = child
        self._package = package
        self._failures = failures
        self._modules: dict[str, Object] = {}
        self._answers: dict[tuple[object, ...], Any] = {}
        self._classes: dict[int, RuntimeClass] = {}
        self._members: dict[int, dict[str, Object]] = {}

    def ask(self, *request: object) -> Any:
        if request not in self._answers:
            self._answers[request] = self._child.ask(*request)
        return self._answers[request]

    def object(self, brief: list[Any] | None) -> Object | None:
        return Object(self, brief[0], Role(brief[1]), *brief[2:]) if brief else None

    def cls(self, handle: int) -> RuntimeClass:
        if handle not in self._classes:
            self._classes[handle] = RuntimeClass(self, handle)
        return self._classes[handle]

    def named(self, ref: Name) -> RuntimeClass:
        """The class that has this `ref`."""
        return self._classes[ref.variant[0]]

    def builtin(self, name: str) -> RuntimeClass:
        return self.cls(self.ask("builtin", name))

    def members(self, handle: int) -> dict[str, Object]:
        if handle not in self._members:
            briefs = self._child.ask("members", handle).items()
            found = ((name, self.object(brief)) for name, brief in briefs)
            self._members[handle] = {name: each for name, each in found if each}
        return self._members[handle]

    def load(self, name: str) -> Object | NotImported:
        if name not in self._modules and name not in self._failures:
            try:
                reply = self._child.ask("load", name)
            except ProbeError as error:
                self._failures[name] = NotImported(str(error))
                raise ImportCrash(name, str(error)) from None
            if module := self.object(reply.get("module")):
                self._modules[name] = module
            else:
                self._failures[name] = NotImported(**reply)
        return self._modules.get(name) or self._failures[name]

    def module(self, name: str) -> Object | None:
        """A module that is loaded, or one of the checked package, numpy or the standard library."""
        top = name.partition(".")[0]
        if not name or name.endswith("__main__"):
            return None
        if top in (self._package, "numpy") or top in _STANDARD:
            found = self.load(name)
            return found if isinstance(found, Object) else None
        return self.object(self.ask("loaded", name))

    def lookup(self, module: str, dotted: str) -> Object | None:
        found = self.module(module)
        for name in dotted.split("."):
            found = found and found.attribute(name)
        return found


_STANDARD = sys.stdlib_module_names - {"antigravity", "this", "idlelib"}  # Those have effects.
