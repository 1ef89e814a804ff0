"""Give each site the placeholder that it gets if it ends without an edit."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from truestub.annotate.analysis import Analysis
from truestub.annotate.guards.comments import has_type_comment
from truestub.annotate.plans import FilePlan, Place
from truestub.annotate.solver.recording import as_written_at
from truestub.annotate.variables.candidates import Candidate
from truestub.emit.assignments import Assignment
from truestub.emit.edits import Edit, key_of
from truestub.emit.placeholders import Key, fills
from truestub.emit.speller import Spelling
from truestub.index.scopes import Function, Kind, Module
from truestub.index.syntax import dotted, parameters, statements
from truestub.model.codes import NEEDS_NONE, Reason
from truestub.model.types import ANY, Instance, Type

_MEANT = ("inherited", "convention", "documented", "decorator", "from-stub", "from-comment")
_SAYS_NOTHING = Reason("no-evidence", "all that is known of it is `Any`, which no author has said")
_STAYS = Reason("no-evidence", "nothing says more than its placeholder does")


def add_placeholders(analysis: Analysis, plan: FilePlan, old: Mapping[Key, str]) -> None:
    """`old` were taken out of the file, and go back in whatever else is true of their sites."""
    edits = {each.key: each for each in plan.edits}
    for edit in edits.values():
        if plan.evidence[edit].type is ANY and plan.evidence[edit].code not in _MEANT:
            plan.withdraw(edit, _SAYS_NOTHING)
    for key, (function, parameter) in _bare_sites(plan.module, bool(old)):
        if key in old:
            plan.placeholders[key] = Edit(function, Spelling(old[key]), parameter)
            if (
                key in edits
                and edits[key] not in plan.withdrawn
                and not fills(edits[key].spelling.text, old[key])
            ):
                plan.withdraw(edits[key], _STAYS)
    guards = analysis.guards
    for function in plan.module.functions:
        own = (e.arg for e in analysis.facts.traits.own_parameters(function) if not e.annotation)
        bare = [*own, *[None] * (not function.node.returns)]
        if bare and not has_type_comment(function) and not guards.against_signature(function):
            for name in (each for each in bare if not guards.by_comment(function, bool(each))):
                _add(plan, function, name, plan.speller.placeholder(function))
    skips = {key_of(*place): reason for place, reason in plan.skips().items()}
    for each in analysis.variables.get(plan.module, ()):
        key = key_of(each.place)
        if key in edits or (key in skips and skips[key].code != NEEDS_NONE):
            add_for_variable(analysis, plan, each)


def add_for_variable(analysis: Analysis, plan: FilePlan, candidate: Candidate) -> None:
    place = candidate.place
    if not (isinstance(place.parent, Function) and analysis.guards.against_body(place.parent)):
        add_placeholder(plan, place, _container(analysis, candidate))


def add_placeholder(plan: FilePlan, place: Assignment, container: Type | None = None) -> None:
    speller = plan.speller
    spelling = speller.spell(container, place, True) if container else speller.placeholder(place)
    _add(plan, place, None, as_written_at(speller, place, spelling))


def _container(analysis: Analysis, candidate: Candidate) -> Type | None:
    """The class of a variable that is only ever set to a list, or to a dict, or to a set."""
    kinds = {_display(w.value) for w in candidate.slot.writes if w.kind is not Kind.AUGMENTED}
    if len(kinds) > 1 or not (name := kinds.pop()):
        return None
    cls = analysis.facts.hierarchy.index.stdlib_class(name)
    return Instance(cls.ref, (ANY,) * (1 + (name == "dict")))


def _display(value: ast.expr | None) -> str:
    if isinstance(value, ast.Call) and dotted(value.func) == "set":
        return "set"
    return "list" if isinstance(value, ast.List) else "dict" * isinstance(value, ast.Dict)


def _add(plan: FilePlan, function: Function, name: str | None, spelling: Spelling | Reason) -> None:
    if isinstance(spelling, Spelling):
        plan.placeholders.setdefault(key_of(function, name), Edit(function, spelling, name))


def _bare_sites(module: Module, is_wanted: bool) -> Iterator[tuple[Key, Place]]:
    for function in (*module.functions, *_assignments(module)) if is_wanted else ():
        for name in (None, *(each.arg for each in parameters(function.node))):
            yield key_of(function, name), (function, name)


def _assignments(module: Module) -> Iterator[Assignment]:
    for scope in (module, *module.descendants()):
        for node in statements(scope.node.body):
            match node:
                case ast.Assign([ast.Name() | ast.Attribute() as target]):
                    yield Assignment(target, scope, scope)
