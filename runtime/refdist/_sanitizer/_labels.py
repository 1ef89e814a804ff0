"""Say which of the program's values a collective is given, in words that other ranks can share.

A line number would not do: `if rank == 0` rightly gives one call two lines, and a loop gives two
calls one line. So a label is a set of features: the text of each call on the stack, the names and
keys under which the tensor is held, the loop variables that choose it, and the parameter that it
belongs to. A parameter is known by its values, which its replicas share. Its path counts only where
a set is involved, since ranks may rightly give one stage of a pipeline different names.
"""

from __future__ import annotations

import ctypes
import functools
import inspect
import itertools
import marshal
import zlib
from types import CodeType
from typing import Any, NamedTuple

from torch import Tensor, nn

from .._arguments import has_storage
from .._diagnosis._sites import users_frames
from ._parameters import parameter_of
from ._sources import Source, number_of, source_of
from ._variables import MAX_FRAMES, MAX_ITEMS, NEAR_FRAMES, variables

_MAX_FEATURES = 48
_SETS = (set, frozenset)


class Label(NamedTuple):
    features: list[int]
    branches: list[int]  # Each `if` around the call, as a number that is negative for its `else`.
    is_zero: bool  # As a rank gives that has nothing to add.
    chosen: list[int]  # The features that name the value itself.
    shown: list[tuple[int, str]]  # Some of the features, in words.


_sources: dict[tuple[int, int], tuple[Source, CodeType]] = {}  # Code is slow to hash.


def label_of(tensors: list[Tensor]) -> bytes:
    """As `unpacked` reads it. Most are equal on all ranks, and never need to be."""
    parts: list[tuple[Source, tuple[str, ...], tuple[str, ...]]] = []
    ids, near, lines, is_over_set = set(map(id, tensors)), list[object](), [], False
    for frame in itertools.islice(users_frames(), MAX_FRAMES):
        code, place = frame.f_code, frame.f_lasti
        if (key := (id(code), place)) not in _sources:
            _sources[key] = source_of(code, place), code
        source, is_near = _sources[key][0], len(parts) < NEAR_FRAMES
        names = variables(frame) if is_near or source.keys or source.loops or source.values else {}
        of_sets = [each for each, over in source.loops if type(_value(over, names)) in _SETS]
        parts.append((source, _chosen(source, names, of_sets), _holders(names, ids)))
        is_over_set |= source.is_over_set or bool(of_sets)
        near += names.values() if is_near else ()
        lines.append(key)
    known = None
    if any(source.is_conditional for source, _, _ in parts):
        parts = [(source, chosen, ()) for source, chosen, _ in parts]
    elif parts and (found := parameter_of(tensors[0], near, tuple(lines))):
        known = _identity(*found, near, is_over_set), f"`{found[1][-80:]}`"
    return _packed(tuple(parts), known, all(map(_is_zero, tensors)))


def _identity(parameter: Tensor, path: str, near: list[Any], is_over_set: bool) -> int:
    """A list may have been made from a set of names, which a variable then still holds."""
    sets = (each for each in near if type(each) in _SETS)
    if is_over_set or any(not each.isdisjoint(path.split(".")) for each in sets):
        return number_of(path)
    return zlib.crc32(_first_bytes(parameter))


@functools.lru_cache(maxsize=4096)
def _packed(
    parts: tuple[tuple[Source, tuple[str, ...], tuple[str, ...]], ...],
    parameter: tuple[int, str] | None,
    zero: bool,
) -> bytes:
    features, branches, shown = list[str](), list[int](), list[tuple[int, str]]()
    names = [number_of(each) for _, chosen, _ in parts for each in chosen][:8]
    if parameter:
        names.append(parameter[0])
        shown.append(parameter)
    for depth, (source, chosen, holders) in enumerate(parts):
        features += (source.text, *chosen, *holders)
        branches += source.branches
        shown += ((number_of(each), each[:80]) for each in chosen)
        shown.append((number_of(source.text), f"`{source.text[:80]}`{source.where * (depth > 0)}"))
    numbers = [*dict.fromkeys((*names, *map(number_of, features)))][:_MAX_FEATURES]
    label = numbers, branches[:16], zero, names, shown[:5]
    return marshal.dumps(label, 2)  # No shared references.


def unpacked(label: bytes) -> Label:
    return Label(*marshal.loads(label))


def _chosen(source: Source, names: dict[str, Any], of_sets: list[str]) -> tuple[str, ...]:
    keys = (*source.keys, *of_sets)
    found = [f"{key}={names[key]!r}" for key in keys if type(names.get(key)) is str]
    for name, over in source.values:
        held, value = _value(over, names), names.get(name)
        if issubclass(type(value), nn.Module):
            continue  # Ranks may rightly hold one module under different keys.
        if issubclass(type(held), dict) and dict.__len__(held) <= MAX_ITEMS:
            items = list(dict.items(held))
            found += (f"{over}[{k!r}]" for k, each in items if each is value and type(k) is str)
    return tuple(found)


def _value(dotted: str, names: dict[str, Any]) -> Any:
    first, *attributes = dotted.split(".")
    value = names.get(first)
    for each in attributes:
        value = inspect.getattr_static(value, each, None)
    return value


def _first_bytes(tensor: Tensor) -> bytes:
    is_readable = tensor.is_cpu and tensor.is_contiguous() and has_storage(tensor)
    length = min(256, tensor.nbytes) if is_readable else 0
    return ctypes.string_at(tensor.data_ptr(), length) if length else b""


def _is_zero(tensor: Tensor) -> bool:
    return not _first_bytes(tensor).strip(b"\0")


def _holders(names: dict[str, Any], ids: set[int]) -> tuple[str, ...]:
    found = []
    for name, value in names.items():
        if id(value) in ids:
            found.append(name)
        elif type(value) is dict and len(value) <= MAX_ITEMS and name != "__builtins__":
            if not ids.isdisjoint(map(id, value.values())):
                keys = [key for key, each in list(value.items()) if id(each) in ids]
                found += (f"[{key!r}]" for key in keys if type(key) is str)
    return tuple(found)
