"""The model's values as JSON data. Reading it back can build nothing but those values."""

from __future__ import annotations

import dataclasses
import enum
from typing import Any, get_args

from truestub.model.evidence import Bound, Evidence
from truestub.model.names import Name
from truestub.model.sites import Site, SiteKind
from truestub.model.types import Type

_CLASSES: dict[str, Any] = {
    each.__name__: each for each in (Bound, Evidence, Name, Site, SiteKind, *get_args(Type))
}


def to_data(value: Any) -> Any:
    """A list that starts with the name of the value's class, or else the value itself."""
    if isinstance(value, enum.Enum):
        parts = [value.value]
    elif isinstance(value, tuple):
        parts = [*value]
    elif isinstance(value, frozenset):
        parts = sorted(value)
    elif dataclasses.is_dataclass(value):
        parts = [getattr(value, field.name) for field in dataclasses.fields(value)]
    else:
        return value
    return [type(value).__name__, *map(to_data, parts)]


def from_data(data: Any) -> Any:
    if not isinstance(data, list):
        return data
    name, *parts = map(from_data, data)
    if name in ("tuple", "frozenset"):
        return tuple(parts) if name == "tuple" else frozenset(parts)
    return _CLASSES[name](*parts)
