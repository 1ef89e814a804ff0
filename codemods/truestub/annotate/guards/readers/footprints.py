"""Remember each answer with the names that it rests on, so that an edit outdates only some."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

from truestub.index.layout import Origin
from truestub.index.scopes import Scope

T = TypeVar("T")

_WORD = re.compile(r"(\w+)(\(?)")


def defined(name: str) -> str:
    """The mark for what a name, or the function of this qualified name, stands for."""
    return f"={name}"


def mentioned(word: str, is_called: bool) -> str:
    """The mark for the places where a word is."""
    return f"{word}(" if is_called else word


def mentions_in(text: bytes) -> set[str]:
    found = _WORD.findall(text.decode(errors="replace"))
    return {mentioned(word, bool(bracket)) for word, bracket in found}


class Footprints:
    """No answer may depend on itself. Those that could are keyed by a depth that falls."""

    def __init__(self) -> None:
        self._answers: dict[Hashable, tuple[Any, set[Hashable]]] = {}
        self._inputs: set[Hashable] = set()

    def note(self, mark: str) -> None:
        self._inputs.add(mark)

    def note_code(self, scope: Scope) -> None:
        if scope.outermost and scope.module.origin is Origin.PROJECT:
            self.note(defined(scope.outermost.qualname))

    def ask(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        key = (compute, *arguments)
        self._inputs.add(key)
        if key not in self._answers:
            outer, self._inputs = self._inputs, set()
            try:
                self._answers[key] = (compute(*arguments), self._inputs)
            finally:
                self._inputs = outer
        answer: T = self._answers[key][0]
        return answer

    def marks(self, questions: Iterable[Hashable]) -> set[str]:
        """All that these rest on. Each is a function with its arguments, as given to `ask`."""
        seen, pending = set[Hashable](), set(questions)
        while pending:
            seen |= pending
            known = (self._answers[each][1] for each in pending if each in self._answers)
            pending = set[Hashable]().union(*known) - seen
        return {each for each in seen if isinstance(each, str)}
