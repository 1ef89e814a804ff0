"""The edits whose types were inferred from other edits.

A parameter that a checker objects to may well be false. Once it is bare again, nothing would
object to a result that was inferred from it, so that has to go too.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.overrides import Relatives
from truestub.annotate.plans import FilePlan
from truestub.annotate.signatures.parameters.callers import bind, target_of
from truestub.annotate.signatures.parameters.uses import uses_in
from truestub.annotate.verify.blame import type_names
from truestub.annotate.verify.inputs import Inputs, Role, results_of
from truestub.emit.edits import Edit
from truestub.index.scopes import Function
from truestub.index.syntax import own_nodes

_Slot = tuple[Function | str, Role | str]


class Derived:
    def __init__(
        self, plans: Sequence[FilePlan], evaluator: Evaluator, relatives: Relatives
    ) -> None:
        self._evaluator, self._relatives, self._inputs = evaluator, relatives, Inputs(evaluator)
        self._codes = {
            edit: plan.outcomes[edit.function, edit.parameter].code
            for plan in plans
            for edit in plan.edits
        }
        self._by_slot = {_slot(edit): edit for edit in self._codes}
        self._found: dict[Edit, list[Edit]] = {}

    def __call__(self, edit: Edit) -> list[Edit]:
        if edit not in self._found:
            names = type_names(edit) - {"None"}
            # What a function computes from a parameter may have any type.
            self._found[edit] = [
                each
                for each in (*self._users.get(_slot(edit), ()), *self._given_to(edit))
                if each.function is edit.function or names & type_names(each)
            ]
        return self._found[edit]

    @cached_property
    def _users(self) -> dict[_Slot, list[Edit]]:
        found = defaultdict(list)
        for edit, code in self._codes.items():
            for slot in self._grounds(edit, code):
                found[slot].append(edit)
        return found

    def _grounds(self, edit: Edit, code: str) -> Iterator[_Slot]:
        function, name = edit.function, edit.parameter
        if code == "inherited":
            yield from ((e, name or Role.RESULT) for e in self._relatives.overridden(function)[:1])
        elif code in ("returned-values", "generator", "overrides"):
            yield from self._inputs.of(function, results_of(function), is_loose=False)
        elif code == "passed-on" and name:
            for call in uses_in(function)[name].passes:
                for callee, parameter, value in self._arguments(function, call):
                    if isinstance(value, ast.Name) and value.id == name:
                        yield callee, parameter

    def _given_to(self, edit: Edit) -> Iterator[Edit]:
        """The parameters of private functions that got their type from this one, as a caller."""
        function = edit.function
        nodes = own_nodes(function.node.body) if edit.parameter else ()
        for call in (each for each in nodes if isinstance(each, ast.Call)):
            for callee, name, value in self._arguments(function, call):
                other = self._by_slot.get((callee, name))
                if other and self._codes[other] == "callers":
                    if _slot(edit) in self._inputs.of(function, [value], is_loose=False):
                        yield other

    def _arguments(
        self, scope: Function, call: ast.Call
    ) -> Iterator[tuple[Function, str, ast.expr]]:
        if target := target_of(self._evaluator, scope, call):
            for name, value in bind(call, target.function, target.is_bound).items():
                yield target.function, name, value


def _slot(edit: Edit) -> _Slot:
    return edit.function, edit.parameter or Role.RESULT
