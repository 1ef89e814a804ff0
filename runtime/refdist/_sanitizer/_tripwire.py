"""Learn at once when the program reads or writes a tensor, with no cost to any other tensor.

A watched tensor has a subclass for its class, through which torch sends every use of it.
"""

from __future__ import annotations

import functools
import re
import sys
import threading
import weakref
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.utils import _pytree as pytree

from .._dynamo import only_inlined, uncompiled, way_around_break
from ._stretches import Stretch, stretch_of


class Watcher(Protocol):
    stretch: Stretch

    def used(self, stretch: Stretch, is_write: bool) -> None: ...


# These read values and give no tensor. Most others that give none ask for a size or the like.
_READS = re.compile(
    r"gradient|item|tolist|numpy|equal|allclose|is_nonzero|_foreach_(add|copy)_"
    r"|__(array|repr|format|bool|float|int|index|complex|contains|setitem|reduce_ex)__"
)
_BY_SHAPE = re.compile(r"^new|_like$|_as$|^__get__$")
_IN_PART = re.compile(r"[gs]etitem|index|scatter|gather|masked|narrow|select|take|put|embedding")
_MOST_WATCHERS = 64  # Of one tensor, such as a buffer of buckets. Each use of it asks them all.

_is_alias_of, has_memory = (vars(torch._C)[name] for name in ("_is_alias_of", "_has_storage"))
_watched: dict[int, tuple[weakref.ref[Tensor], dict[Watcher, None]]] = {}
_keys: dict[Watcher, set[int]] = {}
_lock = threading.RLock()
_is_on = True


def _switch_off() -> None:
    """For good, or the compiler would meet a watched tensor again at each step."""
    global _is_on
    with _lock:
        _is_on = False
        tensors = [reference() for reference, _ in list(_watched.values())]
        _watched.clear()
        _dress([each for each in tensors if each is not None], is_watching=False)


_avoid_break = way_around_break(_switch_off)


class InFlight(Tensor):
    @classmethod
    @only_inlined
    def __torch_function__(
        cls, func: Any, types: object, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if torch.compiler.is_dynamo_compiling():
            _avoid_break()
        return _use(func, args, kwargs or {})


@uncompiled
def _use(func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    used = [each for each in pytree.tree_leaves((args, kwargs)) if type(each) in _PLAIN]
    if not used:  # It is in a container of the program's own.
        with torch._C.DisableTorchFunctionSubclass():
            return func(*args, **kwargs)
    _dress(used, is_watching=False)
    try:
        versions = [version_of(each) for each in used]
        result = func(*args, **kwargs)
        # `backward` shows a gradient to torch functions only as it checks its shape.
        is_gradient = sys._getframe(2).f_code.co_name == "_make_grads"
        name = "gradient" if is_gradient else getattr(func, "__name__", "")
        with torch._C.DisableTorchFunctionSubclass():
            for tensor, version in zip(used, versions, strict=True):
                if name != "to" or tensor is args[0]:  # Of the other, it takes only the dtype.
                    _judge(name, result, tensor, version_of(tensor) != version)
        return result
    finally:
        _dress(used, is_watching=True)


class ParameterInFlight(InFlight, Parameter):
    pass


_PLAIN: dict[type, type] = {InFlight: Tensor, ParameterInFlight: Parameter}
_WATCHING = {plain: watching for watching, plain in _PLAIN.items()}
WATCHABLE = {*_PLAIN, *_WATCHING}  # Any other subclass, such as DTensor, keeps its class.


def _dress(tensors: list[Any], is_watching: bool) -> None:
    with _lock:
        for each in tensors:
            classes = _WATCHING if is_watching and id(each) in _watched else _PLAIN
            each.__class__ = classes.get(type(each), type(each))


def shares_storage(first: Tensor, second: Tensor) -> bool:
    return bool(has_memory(first) and has_memory(second) and _is_alias_of(first, second))


def _judge(name: str, result: object, tensor: Tensor, is_write: bool) -> None:
    watchers = list(_watched.get(id(tensor), (None, ()))[1])
    made = [each for each in pytree.tree_leaves(result) if isinstance(each, Tensor)]
    views = [each for each in made if shares_storage(each, tensor)]
    is_read = _READS.fullmatch(name) or (len(views) < len(made) and not _BY_SHAPE.search(name))
    if not is_write and not is_read:
        for view in views:
            stretch = stretch_of(view)
            for watcher in (each for each in watchers if each.stretch.overlaps(stretch)):
                watch(view, watcher)
        return
    stretch = stretch_of(tensor)
    for watcher in (each for each in watchers if each.stretch.overlaps(stretch)):
        # Of a larger tensor, an index may choose another part.
        if watcher.stretch.holds(stretch) or not _IN_PART.search(name):
            watcher.used(stretch, is_write)


def version_of(tensor: Tensor) -> int:
    """It counts the writes to a tensor and to all its views."""
    return 0 if tensor.is_inference() else tensor._version


def enrol(watcher: Watcher) -> None:
    _keys[watcher] = set()


def watch(tensor: Tensor, watcher: Watcher) -> None:
    with _lock:
        if not _is_on or type(tensor) not in WATCHABLE or watcher not in _keys:
            return
        if (key := id(tensor)) not in _watched:
            _watched[key] = weakref.ref(tensor, lambda _: _watched.pop(key, None)), {}
        if len(watchers := _watched[key][1]) < _MOST_WATCHERS:
            watchers[watcher] = None
            _keys[watcher].add(key)
        _dress([tensor], is_watching=True)


def release(watcher: Watcher) -> None:
    with _lock:
        for key in _keys.pop(watcher):
            if found := _watched.get(key):
                found[1].pop(watcher, None)
                if not found[1] and (tensor := _watched.pop(key)[0]()) is not None:
                    _dress([tensor], is_watching=False)


@functools.cache
def follow_assignments() -> None:
    """Make `parameter.data = x` pass on the watch of `x`. torch shows that to no subclass."""
    plain = vars(torch._C.TensorBase)["data"]

    def assign(parameter: Parameter, value: Tensor) -> None:
        plain.__set__(parameter, value)
        for watcher in list(_watched.get(id(value), (None, ()))[1]):
            watch(parameter, watcher)

    Parameter.data = property(plain.__get__, assign)  # type: ignore[assignment]
