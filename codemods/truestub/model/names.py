"""The name of a definition, by which types and sites refer to it."""

from __future__ import annotations

from typing import NamedTuple


class Name(NamedTuple):
    """A class, function or variable, or with no `qualname` a module. The index can look it up."""

    module: str
    qualname: str
    file: str = ""  # Tells a stub from its source, and two scripts of one name apart.
    # If a scope defines a name more than once: which definition is meant, for each part.
    variant: tuple[int, ...] = ()

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]

    @property
    def fullname(self) -> str:
        return f"{self.module}.{self.qualname}"

    def is_same(self, other: Name) -> bool:
        """True for itself, for another variant, and for its twin in the stub beside its source."""
        return self.qualname == other.qualname and (
            self.file.removesuffix("i") == other.file.removesuffix("i")
        )
