"""Counts of sites, and of those among them that have a type."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple


class Coverage(NamedTuple):
    functions: int = 0
    typed_functions: int = 0  # Fully.
    typed_results: int = 0
    parameters: int = 0
    typed_parameters: int = 0
    variables: int = 0  # Those that have an annotation or need one.
    typed_variables: int = 0
    placeholders: int = 0
    ignores: int = 0  # Lines with one of truestub's.

    def plus(self, other: Coverage) -> Coverage:
        return Coverage(*map(operator.add, self, other))

    def shares(self) -> dict[str, tuple[int, int]]:
        """For each kind of site, how many are typed and how many there are."""
        return {
            "functions": (self.typed_functions, self.functions),
            "parameters": (self.typed_parameters, self.parameters),
            "results": (self.typed_results, self.functions),
            "variables": (self.typed_variables, self.variables),
        }


def total(parts: Iterable[Coverage]) -> Coverage:
    return reduce(Coverage.plus, parts, Coverage())
