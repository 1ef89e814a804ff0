"""Describe a value's type without running any of the program's code.

A shape is a class's name, or a tuple of a name and the shapes inside it. A container with items
of several types has one shape for each.
"""

from __future__ import annotations

import collections
import functools
import re
import sys
import types
import weakref
from itertools import islice
from typing import TYPE_CHECKING, Any, Callable, Iterable

if TYPE_CHECKING:
    from .log import Log

Shape = Any
FIXED_TUPLE, CLASS, FUNCTION, METHOD, GENERATOR = "()", "class", "function", "method", "generator"

_DEPTH = 3
_SAMPLE = 6  # Items from the start of a container. A list or a tuple also gives its last.
_LONGEST_FIXED = 6
_MOST_CLASSES = 20_000

# The slots of `type` itself, which no metaclass can replace.
mro, _module, qualname, class_namespace = (
    vars(type)[name].__get__ for name in ("__mro__", "__module__", "__qualname__", "__dict__")
)
module_namespace = vars(types.ModuleType)["__dict__"].__get__
_VIEWS: tuple[Any, ...] = (type({}.keys()), type({}.values()), type({}.items()))
_COLLECTIONS: tuple[Any, ...] = (list, set, frozenset, collections.deque, *_VIEWS)


class Shapes:
    """`locate` gives the place of a code object, or None if it is not the project's."""

    def __init__(
        self,
        log: Log,
        locate: Callable[[types.CodeType], tuple[str, int, str] | None],
        relative: Callable[[str], str | None],
    ) -> None:
        self._log, self._locate, self._relative = log, locate, relative
        # By `id`, because a metaclass may define `__hash__`.
        self._classes: dict[int, tuple[str, Any, Any, object]] = {}
        self._announced: set[str] = set()

    def of(self, value: object, depth: int = _DEPTH) -> list[Shape]:
        cls = type(value)
        name, read, base, _ = self._classes.get(id(cls)) or self._learn(cls)
        return read(self, value, name, base, depth - 1) if read and depth else [name]

    def of_items(self, items: Iterable[object], depth: int = _DEPTH) -> list[Shape]:
        found: list[Shape] = []
        for item in tuple(islice(items, _SAMPLE)):
            for shape in self.of(item, depth):
                if shape not in found:
                    found.append(shape)
        return found[: 2 * _SAMPLE]

    def name(self, cls: type) -> str:
        return (self._classes.get(id(cls)) or self._learn(cls))[0]

    def _learn(self, cls: type) -> tuple[str, Any, Any, object]:
        order, key, classes = mro(cls), id(cls), self._classes
        try:
            module = _module(cls)
        except AttributeError:
            module = None
        module = module if type(module) is str else ""
        name, bases = ":".join((module, qualname(cls))), [self.name(each) for each in order[1:]]
        if name not in self._announced:
            if len(self._announced) < _MOST_CLASSES:
                self._log.add({"class": name, "bases": bases, "file": self._file(module)})
                self._announced.add(name)
            else:  # The program makes classes without end.
                name = next((each for each in bases if each in self._announced), name)
        base = next((each for each in order if id(each) in _READERS), None)
        watcher = weakref.ref(cls, functools.partial(classes.pop, key))
        classes[key] = found = (name, _READERS.get(id(base)), base, watcher)
        return found

    def _file(self, name: str) -> str | None:
        module = sys.modules.get(name)
        is_module = issubclass(type(module), types.ModuleType)
        path = module_namespace(module).get("__file__") if is_module else None
        return self._relative(path) if type(path) is str else None

    def _collection(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        found = self.of_items(base.__iter__(value), depth)
        if (base is list or base is tuple) and base.__len__(value) > _SAMPLE:
            found += self.of(base.__getitem__(value, -1), depth)
        return [(name, each) for each in found] or [(name,)]

    def _tuple(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        if type(value) is not tuple:
            return [name]
        if len(value) > _LONGEST_FIXED:
            return self._collection(value, name, base, depth)
        columns = [self.of(each, depth) for each in value]
        rows = range(max(map(len, columns), default=1))
        return [(FIXED_TUPLE, *[each[row % len(each)] for each in columns]) for row in rows]

    def _dict(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        found: list[Shape] = []
        for key, item in tuple(islice(dict.items(value), _SAMPLE)):
            first = self.of(key, depth)[0]
            found += [(name, first, each) for each in self.of(item, depth)[:3]]
        return found or [(name,)]

    def _pattern(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        text = value.pattern if base is re.Pattern else value.string
        return [(name, self.name(str if issubclass(type(text), str) else bytes))]

    def _class(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        return [(CLASS, self.name(value))]

    def _function(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        is_bound = base is types.MethodType
        function = value.__func__ if is_bound else value
        place = self._locate(function.__code__) if type(function) is types.FunctionType else None
        return [(METHOD if is_bound else FUNCTION, *place) if place else name]

    def _generator(self, value: Any, name: str, base: Any, depth: int) -> list[Shape]:
        place = self._locate(value.gi_code)
        return [(GENERATOR, *place) if place else name]


_READERS: dict[int, Any] = {
    **{id(each): Shapes._collection for each in _COLLECTIONS},
    id(tuple): Shapes._tuple,
    id(dict): Shapes._dict,
    id(re.Pattern): Shapes._pattern,
    id(re.Match): Shapes._pattern,
    id(type): Shapes._class,
    id(types.FunctionType): Shapes._function,
    id(types.MethodType): Shapes._function,
    id(types.GeneratorType): Shapes._generator,
}


def attributes(holder: object, names: Iterable[str]) -> dict[str, object]:
    """Those of these names that an object holds itself, in its `__dict__` or in a slot."""
    found: dict[str, object] = {}
    for namespace in map(class_namespace, mro(type(holder))[:-1]):
        reader = namespace.get("__dict__")
        if type(reader) is types.GetSetDescriptorType:
            own = reader.__get__(holder)
            if type(own) is dict:
                found.update({name: own[name] for name in names if name in own})
        elif "__slots__" in namespace:
            for name in names:
                if type(namespace.get(name)) is types.MemberDescriptorType:
                    try:  # noqa: SIM105, since `contextlib` is slow and may not be loaded
                        found[name] = namespace[name].__get__(holder)
                    except AttributeError:
                        pass
    return found
