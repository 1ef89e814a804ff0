"""Copy the types of a stub's variables and attributes."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import NamedTuple

from truestub.annotate.copied.likeness import last_name
from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.copied.stubs.files import from_typing
from truestub.annotate.copied.stubs.names import StubNames
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.guards.variables import can_hide, has_fields, objection
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.solver.recording import as_written_at
from truestub.annotate.variables.candidates import plain_target, site_of
from truestub.emit.assignments import Assignment, StandIn
from truestub.emit.copying import copied
from truestub.emit.edits import Edit
from truestub.emit.prefaces import BareAnnotation, hidden_in, starts_line
from truestub.emit.speller import Speller, Spelling
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope
from truestub.index.syntax import dotted
from truestub.model.codes import Reason
from truestub.model.sites import Site

_NOT_THERE = Reason("stub-conflict", "its stub declares it, and the module never assigns it")


class CopiedVariable(NamedTuple):
    site: Site
    outcome: Edit | Refusal
    write: Binding | None  # The first.


class _Declaration(NamedTuple):
    name: str
    annotation: ast.expr
    stub: Function  # The scope of the annotation's names.
    value: ast.expr | None = None


class Variables:
    def __init__(
        self,
        evaluator: Evaluator,
        guards: Guards,
        speller: Callable[[Module], Speller],
        names: StubNames,
    ) -> None:
        self._hierarchy, self._traits = evaluator.hierarchy, evaluator.traits
        self._guards, self._speller, self._names = guards, speller, names

    def copy(self, stub: Module | Class, holder: Module | Class) -> Iterator[CopiedVariable]:
        if isinstance(holder, Class) and has_fields(self._hierarchy, holder):
            return
        for each in self._declarations(stub):
            writes = self._writes(holder, each.name)
            if any(w.annotation or w.kind in (Kind.DEFINITION, Kind.IMPORT) for w in writes):
                continue
            if any(
                isinstance(w.value, ast.Call) and last_name(w.value) == "property" for w in writes
            ):
                continue
            if not writes and self._is_inherited(holder, each.name):
                continue
            write = writes[0] if writes else None
            if not write and isinstance(holder, Module):
                absent = Assignment(ast.Name(each.name, lineno=1), holder, holder)
                refusal = Refusal(absent, None, _NOT_THERE)
                yield CopiedVariable(site_of(holder, each.name), refusal, None)
                continue
            reason = self._objection(write) if write else None
            place = self._place(holder, each.name, write, is_refused=reason is not None)
            outcome = self._spelling(each, place, reason, len(writes))
            if outcome is not None:
                made = (
                    Edit(place, outcome)
                    if isinstance(outcome, Spelling)
                    else Refusal(place, None, outcome)
                )
                yield CopiedVariable(site_of(holder, each.name), made, write)

    def _declarations(self, stub: Module | Class) -> Iterator[_Declaration]:
        """A stub often shows an attribute that is not to be changed as a property."""
        for name, (first, *_) in stub.names.bindings.items():
            if isinstance(getter := first.defines, Function):
                if self._traits(getter).is_property and getter.node.returns:
                    yield _Declaration(name, getter.node.returns, getter)
            elif first.annotation and last_name(first.annotation) != "TypeAlias":
                place = StandIn(name, first.node.lineno, stub)
                is_open = self._names.is_incomplete(place, first.annotation)
                if not is_open and name not in ("__all__", "__slots__", "__hash__"):
                    yield _Declaration(name, first.annotation, place, first.value)

    def _is_inherited(self, holder: Module | Class, name: str) -> bool:
        if isinstance(holder, Module):
            return self._hierarchy.index.own(holder, name) is not None
        found = self._hierarchy.member(holder, name)
        return bool(found and isinstance(found[1], Function | Class))

    def _writes(self, holder: Module | Class, name: str) -> list[Binding]:
        """In the order in which a checker meets them."""
        found = [*holder.names.bindings.get(name, ())]
        for method in holder.children if isinstance(holder, Class) else ():
            if isinstance(method, Function) and not self._traits(method).takes_class:
                target = f"{self._traits.receiver(method)}.{name}"
                found += (w for node, w in method.names.attributes if dotted(node) == target)
        return found

    def _place(
        self, holder: Module | Class, name: str, write: Binding | None, is_refused: bool
    ) -> Assignment:
        """On the first assignment, or above it, or else at the top of the class."""
        scope = write.scope if write else holder
        if write and not is_refused and (target := plain_target(write)):
            return Assignment(target, scope, holder)
        if write and (isinstance(holder, Module) or not is_refused):
            receiver = self._traits.receiver(scope) if isinstance(scope, Function) else None
            statement = _statement_of(write)
            if starts_line(scope.module, statement) or isinstance(holder, Module):
                target_text = f"{receiver}.{name}" if receiver else name
                return BareAnnotation(target_text, statement, scope, holder)
        return hidden_in(holder, name)

    def _objection(self, write: Binding) -> Reason | None:
        scope = write.scope
        by_body = self._guards.against_body(scope) if isinstance(scope, Function) else None
        return objection(self._hierarchy, write) or by_body

    def _spelling(
        self, declared: _Declaration, place: Assignment, reason: Reason | None, writes: int
    ) -> Spelling | Reason | None:
        is_hidden = isinstance(place, BareAnnotation) and place.is_hidden
        if reason and (not is_hidden or reason.code in ("opted-out", "type-comment")):
            return reason
        if is_hidden and isinstance(cls := place.parent, Class):
            if not can_hide(self._hierarchy, cls):
                return Reason("class-field", "the class is built by code that would see it")
        is_final = writes == 1 and not isinstance(place, BareAnnotation)
        if not (node := _unqualified(declared, place.parent, is_final)):
            return None
        speller = self._speller(place.module)
        spelling = copied(speller, node, place, self._names.resolver(declared.stub))
        return as_written_at(speller, place, spelling)


def _statement_of(write: Binding) -> ast.stmt:
    return next(each for each in reversed(write.block) if each.lineno <= write.node.lineno)


def _unqualified(declared: _Declaration, scope: Scope, may_be_final: bool) -> ast.expr | None:
    """Without a `Final` or a `ClassVar` that cannot stand there."""
    node, is_in_function = declared.annotation, isinstance(scope, Function)
    may_be_final &= not is_in_function or scope.name == "__init__"
    is_wrong = {"Final": not may_be_final, "ClassVar": is_in_function}.get(last_name(node))
    if not is_wrong:
        return node
    if isinstance(node, ast.Subscript):
        return node.slice
    value = declared.value
    is_literal = isinstance(value, ast.Constant) and isinstance(value.value, int | str | bytes)
    return (
        ast.Subscript(from_typing("Literal"), value, ast.Load()) if value and is_literal else None
    )
