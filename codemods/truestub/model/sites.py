"""The places that can carry an annotation."""

from __future__ import annotations

import enum
from typing import NamedTuple

from truestub.model.names import Name


class SiteKind(enum.StrEnum):
    PARAMETER = "parameter"
    RESULT = "result"
    VARIABLE = "variable"
    ATTRIBUTE = "attribute"


class Site(NamedTuple):
    """`owner` is the function, module or class that has the site. A result has no `name`."""

    owner: Name
    kind: SiteKind
    name: str = ""

    @classmethod
    def in_signature(cls, function: Name, parameter: str | None = None) -> Site:
        """A parameter, or with None the result."""
        return cls(function, SiteKind.PARAMETER if parameter else SiteKind.RESULT, parameter or "")

    def __str__(self) -> str:
        if self.kind in (SiteKind.PARAMETER, SiteKind.RESULT):
            return f"{self.owner.fullname}({self.name})"
        return ".".join(filter(None, (self.owner.module, self.owner.qualname, self.name)))
