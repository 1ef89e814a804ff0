"""What is followed through the code, and what may be found at the end."""

from __future__ import annotations

import enum
from typing import NamedTuple

ITSELF, ANY_MEMBER, PUBLIC_MEMBER = "", "*", "[!_]*"
IN_CONTAINER = -1

Slot = int | str  # An argument's position or keyword.


class Form(enum.Enum):
    """A container or a wrapper of one of these counts as the thing itself."""

    FUNCTION = enum.auto()
    CLASS = enum.auto()
    INSTANCE = enum.auto()  # Also a module, whose functions are its members.
    SIGNATURE = enum.auto()
    HINTS = enum.auto()  # A function's annotations, by name.


class Taint(NamedTuple):
    """What a value may give access to."""

    form: Form
    member: str = ITSELF  # Or a pattern for the names of a class's or a module's functions.
    calls: int = 0  # The value must be called this often to give it.
    slot: Slot | None = None  # Where it sits in `*args`, `**kwargs` or another container.

    @property
    def has_members(self) -> bool:
        return self.form in (Form.CLASS, Form.INSTANCE)

    def contained(self, slot: Slot | None = IN_CONTAINER) -> Taint:
        return self._replace(slot=slot)


class Effect(enum.Flag):
    EVALUATES = enum.auto()  # Every annotation must evaluate.
    RESULT = enum.auto()  # The program acts on the return annotation.
    PARAMETERS = enum.auto()
    VALUES = enum.auto()  # It acts on any annotation but `-> None`.
    UNSEEN = enum.auto()  # The function goes to code that cannot be found.
    UNSEEN_DECORATOR = enum.auto()
    TOO_DEEP = enum.auto()
    BOTH = RESULT | PARAMETERS


class Read(NamedTuple):
    reader: str
    member: str
    effect: Effect


class Summary(NamedTuple):
    """What becomes of a tainted value."""

    reads: frozenset[Read] = frozenset()
    returned: frozenset[Taint] = frozenset()
