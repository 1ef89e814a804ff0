"""Pickle closures and a script's own classes for another process of the same interpreter."""

from __future__ import annotations

import io
import marshal
import pickle
import sys
from types import CodeType
from typing import Any

import cloudpickle  # type: ignore[import-untyped]


class Parcel:
    """One end of a call. Classes that went to a rank by value come back as references.

    Otherwise loading a result would overwrite the caller's class with the rank's copy.
    """

    def __init__(self) -> None:
        self._classes: list[type] = []

    def pack(self, call: object) -> bytes:
        pickler = _Pickler(file := io.BytesIO())
        pickler.dump(call)
        self._classes = pickler.by_value
        pickler.dump(tuple(self._classes))
        return file.getvalue()

    def unpack(self, data: bytes) -> Any:
        unpickler = pickle.Unpickler(io.BytesIO(data))
        call, self._classes = unpickler.load(), list(unpickler.load())
        for each in self._classes:  # So that plain pickle finds them, as in `all_gather_object`.
            if each.__module__ == "__main__" and "." not in each.__qualname__:
                setattr(sys.modules["__main__"], each.__name__, each)
        return call

    def dumps(self, reply: object) -> bytes:
        places = {id(each): place for place, each in enumerate(self._classes)}

        class Pickler(_Pickler):
            def persistent_id(self, obj: object) -> int | None:
                return places.get(id(obj))

        Pickler(file := io.BytesIO()).dump(reply)
        return file.getvalue()

    def loads(self, reply: bytes) -> Any:
        classes = self._classes

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, pid: int) -> type:
                return classes[pid]

        return Unpickler(io.BytesIO(reply)).load()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.by_value: list[type] = []

    def reducer_override(self, obj: object) -> Any:
        if isinstance(obj, CodeType):  # cloudpickle drops its file name, which errors must show.
            return marshal.loads, (marshal.dumps(obj),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented:
            self.by_value.append(obj)
        return reduced
