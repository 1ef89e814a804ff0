"""Know the functions, classes and properties of the extension modules that are being traced."""

from __future__ import annotations

import builtins
import sys
import types
from typing import Any, NamedTuple, Sequence

from .shapes import class_namespace, module_namespace, mro, qualname

_ROUTINES = (
    *("builtin_function_or_method", "builtin_method", "nb_func", "nb_method"),
    *("method_descriptor", "classmethod_descriptor", "wrapper_descriptor"),
    *("cython_function_or_method", "fused_cython_function"),
)
_WRAPPERS = ("staticmethod", "classmethod", "instancemethod")
_UNBOUND = ("builtin_function_or_method", "builtin_method", "nb_func", "staticmethod")
_PROPERTIES = ("getset_descriptor", "member_descriptor", "property")


class Target(NamedTuple):
    name: str  # As `module:Class.member`.
    file: str | None  # Of the extension.
    takes_receiver: bool = False
    is_property: bool = False


class Extensions:
    """It holds on to what it knows, so that no `id` is used again. Extensions never unload."""

    def __init__(self, names: Sequence[str]) -> None:
        self._prefixes = tuple(f"{each}." for each in names)
        self.packages = {each.partition(".")[0] for each in names}
        self.targets: dict[int, Target] = {}
        self.members: set[str] = set()
        self._known: dict[int, object] = {}
        self._loaded = 0

    def update(self) -> None:
        if len(sys.modules) == self._loaded:
            return
        self._loaded = len(sys.modules)
        for name, module in list(sys.modules.items()):
            if f"{name}.".startswith(self._prefixes) and issubclass(type(module), types.ModuleType):
                names = module_namespace(module)
                if str(names.get("__file__")).endswith((".py", ".pyc")):
                    continue
                if getattr(names.get("__spec__"), "_initializing", False):
                    self._loaded = 0
                else:
                    self._add_module(name, module, _file_of(name))

    def member(self, cls: type, name: str) -> Target | None:
        """What the instances of a class get under that name, if it is native."""
        for each in mro(cls) if name in self.members else ():
            found = class_namespace(each)
            if name in found:
                return self.targets.get(id(found[name]))
        return None

    def _is_new(self, value: object) -> bool:
        is_new = id(value) not in self._known
        self._known[id(value)] = value
        return is_new

    def _add_module(self, path: str, module: object, file: str | None) -> None:
        for name, value in list(module_namespace(module).items()) if self._is_new(module) else ():
            if issubclass(type(value), types.ModuleType):
                if module_namespace(value).get("__spec__") is None:  # A submodule that it made.
                    self._add_module(f"{path}.{name}", value, file)
            elif issubclass(type(value), type):
                self._add_class(f"{path}:{name}", value, file)
            elif qualname(type(value)) in _ROUTINES and not _is_builtin(name, value):
                self._add(value, Target(f"{path}:{name}", file))

    def _add_class(self, path: str, cls: type, file: str | None) -> None:
        if _is_builtin(qualname(cls), cls) or id(cls) in self.targets:
            return
        self._add(cls, Target(path, file))
        for owner in (each for each in mro(cls) if not _is_builtin(qualname(each), each)):
            for name, value in list(class_namespace(owner).items()):
                self._add_member(f"{path}.{name}", name, value, file)

    def _add_member(self, path: str, name: str, value: Any, file: str | None) -> None:
        kind = qualname(type(value))
        inner = value.__func__ if kind in _WRAPPERS else value
        if issubclass(type(value), type):
            self._add_class(path, value, file)
        elif kind in _PROPERTIES or qualname(type(inner)) in _ROUTINES:
            target = Target(path, file, kind not in _UNBOUND, kind in _PROPERTIES)
            if name != "__new__":  # It is passed the class, and is seen in a call of that.
                self.members.add(name)
                self._add(value, target)
                self._add(inner, target)

    def _add(self, value: object, target: Target) -> None:
        if self._is_new(value):
            self.targets[id(value)] = target


def _is_builtin(name: str, value: object) -> bool:
    return vars(builtins).get(name) is value


def _file_of(name: str) -> str | None:
    """A submodule that an extension makes has no file of its own."""
    while name:
        module = sys.modules.get(name)
        is_module = issubclass(type(module), types.ModuleType)
        file = module_namespace(module).get("__file__") if is_module else None
        if type(file) is str:
            return file
        name = name.rpartition(".")[0]
    return None
