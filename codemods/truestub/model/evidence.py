"""What one source says about the type of one site."""

from __future__ import annotations

import enum
from typing import NamedTuple

from truestub.model.sites import Site
from truestub.model.types import Type


class Bound(enum.StrEnum):
    AT_LEAST = "at least"  # A value of this type gets there.
    AT_MOST = "at most"  # Whatever is there is used as this type.
    EXACTLY = "exactly"  # The language, a base class or the author says so.


class Evidence(NamedTuple):
    """An `Unknown` in the type speaks against any annotation, and says why."""

    site: Site
    type: Type
    bound: Bound
    code: str = ""  # With `reason`, what the user is told if this decides the site.
    reason: str = ""
    source: str = ""  # The solver fills in this and the next.
    depends_on: frozenset[Site] = frozenset()
