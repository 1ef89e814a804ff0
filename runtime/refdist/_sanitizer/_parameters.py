"""Find the parameter whose values or gradient a call has, and its path, such as `text.weight`.

No method of a module is called here, since the program may have changed any of them.
"""

from __future__ import annotations

import itertools
import weakref
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from .._diagnosis._sites import users_frames
from ._tripwire import WATCHABLE, has_memory
from ._variables import MAX_FRAMES, MAX_ITEMS, variables

# A survey takes milliseconds for a large model, so each line has a budget. A vain one costs more.
_BUDGET, _IN_VAIN = 16, 4

_Memory = tuple[int, int]  # An address and a number of elements.
_Key = int | _Memory  # A parameter's `id`, or the memory that it or its gradient has.
# torch refuses to swap the contents of a tensor that has a weak reference, so its module has one.
_Slot = tuple[weakref.ref[nn.Module], str]
_Found = tuple[Tensor, str]

_paths: Any = WeakIdKeyDictionary()  # Of modules.
_slots: dict[_Key, _Slot] = {}
_spent: Counter[Hashable] = Counter()


def parameter_of(tensor: Tensor, near: Iterable[object], line: Hashable) -> _Found | None:
    """`near` are the caller's variables, among which it often is."""
    memory = tensor.data_ptr(), tensor.numel()
    keys: list[_Key] = [id(each) for each in near if issubclass(type(each), nn.Parameter)]
    keys.append(memory)
    if not (found := _look_up(keys, memory)) and _spent[line] < _BUDGET:
        _survey()
        found = _look_up(keys, memory)
        _spent[line] += 1 if found else _IN_VAIN
    return found


def _look_up(keys: Iterable[_Key], memory: _Memory) -> _Found | None:
    for reference, name in filter(None, map(_slots.get, keys)):
        if (module := reference()) is not None:
            parameter: Any = _own(module, "_parameters").get(name)
            if memory in _memories(parameter):
                return parameter, f"{_paths[module]}.{name}".lstrip(".")
    return None


def _memories(parameter: Any) -> list[_Memory]:
    tensors = (
        (parameter, parameter.grad) if type(parameter) in WATCHABLE and parameter.is_leaf else ()
    )
    return [(e.data_ptr(), e.numel()) for e in tensors if type(e) in WATCHABLE and has_memory(e)]


def _own(module: nn.Module, name: str) -> dict[str, Any]:
    """A module of TorchScript has no such dict, nor has one that is yet to be initialised."""
    found = vars(module).get(name)
    return found if isinstance(found, dict) else {}


def _survey() -> None:
    for frame in itertools.islice(users_frames(), MAX_FRAMES):
        for root, path in (*_roots(variables(frame)), *_roots(frame.f_globals)):
            _learn(root, path, set())
    _slots.clear()
    for module in list(_paths.keys()):
        for name, each in list(_own(module, "_parameters").items()):
            keys: list[_Key] = [id(each), *_memories(each)]
            for key in keys:
                _slots.setdefault(key, (weakref.ref(module), name))


def _roots(names: dict[str, Any]) -> Iterator[tuple[nn.Module, str]]:
    """A variable's name is no part of a path, since one module may have many."""
    has_attributes = type(owner := names.get("self")).__dictoffset__
    attributes = object.__getattribute__(owner, "__dict__") if has_attributes else {}
    for value in (*names.values(), *attributes.values()):
        if issubclass(type(value), nn.Module):
            yield value, ""
        elif type(value) is dict and len(value) <= MAX_ITEMS:
            for key, each in list(value.items()):
                if type(key) is str and issubclass(type(each), nn.Module):
                    yield each, key


def _learn(module: nn.Module, path: str, seen: set[int]) -> None:
    """The deepest path wins, as it starts from the outermost holder."""
    if id(module) in seen or (module in _paths and _depth(_paths[module]) >= _depth(path)):
        return
    seen.add(id(module))
    _paths[module] = path
    for name, child in list(_own(module, "_modules").items()):
        if child is not None:
            _learn(child, f"{path}.{name}".lstrip("."), seen)


def _depth(path: str) -> int:
    return path.count(".") + bool(path)
