"""The class by which a module may know an object that was seen: its own class, or a base."""

from __future__ import annotations

from functools import cache

from truestub.annotate.general.visibility import Visibility
from truestub.annotate.observed.matching import Matching
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol
from truestub.index.scopes import Class, Function, Module

_SAY_NOTHING = {"builtins:object", "abc:ABC", "typing:Generic", "typing:Protocol"}
# Classes that have no name where they claim to be, or that people know by what they offer.
_KNOWN_AS = {
    "builtins:generator": "typing:Iterator",
    "builtins:async_generator": "typing:AsyncIterator",
    "builtins:coroutine": "typing:Coroutine",
    "builtins:dict_keys": "typing:KeysView",
    "builtins:dict_values": "typing:ValuesView",
    "builtins:dict_items": "typing:ItemsView",
    "builtins:odict_keys": "typing:KeysView",
    "builtins:odict_values": "typing:ValuesView",
    "builtins:odict_items": "typing:ItemsView",
    "builtins:mappingproxy": "typing:Mapping",
    "builtins:module": "types:ModuleType",
    "builtins:code": "types:CodeType",
    "builtins:frame": "types:FrameType",
    "builtins:traceback": "types:TracebackType",
    "builtins:ellipsis": "types:EllipsisType",
    "pathlib:PosixPath": "pathlib:Path",
    "pathlib:WindowsPath": "pathlib:Path",
    "pathlib._local:PosixPath": "pathlib:Path",
    "pathlib._local:WindowsPath": "pathlib:Path",
    "_io:_TextIOBase": "typing:TextIO",
    "_io:_BufferedIOBase": "typing:BinaryIO",
    "_io:_RawIOBase": "typing:BinaryIO",
}
_STREAMS = ("_io:_TextIOBase", "_io:_BufferedIOBase", "_io:_RawIOBase")
_ITERATORS = ("enumerate", "filter", "map", "reversed", "zip", "iterator")


class Classes:
    def __init__(self, matching: Matching, hierarchy: Hierarchy) -> None:
        self._matching, self._index = matching, hierarchy.index
        self._visibility = Visibility(hierarchy)
        self._resolved = cache(self._resolve)

    def known_as(self, name: str, place: Function) -> Class | None:
        """None for a mock, and for an object of which nothing can be said there."""
        lineage = self._matching.traces.lineage(name)
        stream = next((each for each in lineage if each in _STREAMS), None)
        for each in () if self._matching.traces.is_mock(name) else lineage:
            cls = None if each in _SAY_NOTHING else self._resolved(each)
            if cls and stream and cls.module.origin is Origin.STDLIB:
                return self._resolved(stream)
            if cls and self._visibility.may_name(cls, place):
                return cls
        return None

    def _resolve(self, name: str) -> Class | None:
        module, _, qualname = _KNOWN_AS.get(name, name).partition(":")
        if module == "itertools" or (module == "builtins" and qualname.endswith(_ITERATORS)):
            module, qualname = "typing", "Iterator"
        known = self._matching.traces.classes.get(name)
        homes = [self._matching.module(known.file)] if known and known.file else []
        # A native class may claim a private module, of which the public one has the stub.
        names = (module, module.lstrip("_"), module.partition(".")[0])
        homes = homes or [self._index.module(each) for each in names if each]
        return next(filter(None, (self._within(each, qualname) for each in homes)), None)

    def _within(self, module: Module | None, qualname: str) -> Class | None:
        found: Symbol | None = module
        for part in qualname.replace(".<locals>", "").split("."):
            if not isinstance(found, Module | Class | Function):
                return None
            found = self._index.own(found, part)
        return found if isinstance(found, Class) else None
