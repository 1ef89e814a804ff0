"""Give a placeholder to each variable that the checker's errors show to need a declaration."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from truestub.annotate.analysis import Analysis
from truestub.annotate.complete.placeholders import add_for_variable, add_placeholder
from truestub.annotate.guards.variables import can_hide, placed
from truestub.annotate.infer.slots import SETS_ANY, Slot
from truestub.annotate.solver.results import own_evaluator
from truestub.annotate.variables.candidates import Candidate, candidates
from truestub.annotate.verify.lines import parts_on
from truestub.checkers.verifiers import NEEDS_VARIABLE, Complaint
from truestub.emit.placeholders import Key
from truestub.emit.prefaces import hidden_in
from truestub.index.scopes import Class, Module, Scope, enclosing
from truestub.model.codes import Reason

_OF_ASSIGNMENT = ("assignment", NEEDS_VARIABLE, "has-type")
_NO_ATTRIBUTE = (
    re.compile(r'"(?:type\[)?(?P<cls>\w+)[^"]*"(?: of "[^"]*")? has no attribute "(?P<name>\w+)"'),
    re.compile(r'Cannot \w+ (?:to )?attribute "(?P<name>\w+)" for class "(?:type\[)?(?P<cls>\w+)'),
)


class Declarer:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._evaluator = analysis, own_evaluator(analysis.facts)
        self._hierarchy, self._slots = analysis.facts.hierarchy, analysis.facts.slots
        self._modules = {each.path: each for each in analysis.plans}
        self._classes: defaultdict[str, list[Class]] = defaultdict(list)
        for each in (scope for module in analysis.plans for scope in module.descendants()):
            if isinstance(each, Class):
                self._classes[each.name].append(each)

    def answer(self, errors: Iterable[Complaint]) -> None:
        """Their lines are those of the files as they were planned for."""
        asked, missing = defaultdict[Module, set[Key]](set), dict[tuple[Class, str], None]()
        for error in (each for each in errors if each.path in self._modules):
            scope = self._modules[error.path].scope_at(error.line)
            nodes = [node for part in parts_on(scope, error.line) for node in ast.walk(part)]
            if error.code in _OF_ASSIGNMENT:
                for slot in self._assigned(scope, nodes):
                    for each in slot.writes:
                        asked[each.scope.module].add(Key(each.node.lineno, slot.name))
            elif said := next(filter(None, (e.search(error.message) for e in _NO_ATTRIBUTE)), None):
                missing |= dict.fromkeys(self._undeclared(scope, nodes, said["cls"], said["name"]))
        for module in (each for each in asked if each in self._analysis.plans):
            for candidate in candidates(self._analysis.facts, module, asked[module]):
                self._declare(candidate)
        for cls, name in sorted(missing, key=lambda each: each[1]):
            if not any((base, name) in missing for base in self._hierarchy.mro(cls)[1:]):
                add_placeholder(self._analysis.plans[cls.module], hidden_in(cls, name))

    def _declare(self, candidate: Candidate) -> None:
        if candidate.is_asked_for:
            place = placed(self._hierarchy, candidate.write, candidate.place, may_hide=True)
            if not isinstance(place, Reason):
                plan = self._analysis.plans[place.module]
                add_for_variable(self._analysis, plan, candidate._replace(place=place))

    def _assigned(self, scope: Scope, nodes: list[ast.AST]) -> Iterator[Slot]:
        for node in nodes:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Store):
                if isinstance(scope, Class) and isinstance(node, ast.Name):
                    slot = self._slots.attribute(scope, node.id)
                else:
                    slot = self._evaluator.variables.slot(scope, node)
                yield from filter(None, [slot])

    def _undeclared(
        self, scope: Scope, nodes: list[ast.AST], said: str, name: str
    ) -> Iterator[tuple[Class, str]]:
        """The classes whose instances do get the attribute, in a way that no checker follows.

        Any other missing attribute may be a bug, and a declaration would hide it.
        """
        own = [each for each in enclosing(scope) if isinstance(each, Class)][:1]
        named = own if said == "Self" else self._classes.get(said, [])
        stores = (e for e in nodes if isinstance(e, ast.Attribute) and isinstance(e.ctx, ast.Store))
        is_stored = any(each.attr == name for each in stores)
        for cls in named:
            if not can_hide(self._hierarchy, cls) or self._hierarchy.member(cls, name):
                continue
            is_meant = len(named) == 1 or cls.module is scope.module
            is_abstract = cls in own and self._is_left_to_subclasses(cls, name)
            if (is_stored and is_meant) or is_abstract or self._is_listed(cls, name):
                yield cls, name

    def _is_listed(self, cls: Class, name: str) -> bool:
        """As in `fields = ("name",)`, in a class that sets attributes by their names."""
        family = [e for e in self._hierarchy.mro(cls) if e.module in self._analysis.plans]
        sets_any = any(SETS_ANY.search(e.module.source.segment(e.node)) for e in family)
        quoted = re.compile(rf"""["']_*{re.escape(name.lstrip("_"))}["']""".encode())
        by_name = re.compile(rf"""setattr_*\(self, *["']{re.escape(name)}["']""".encode())
        return any((quoted if sets_any else by_name).search(e.module.source.data) for e in family)

    def _is_left_to_subclasses(self, cls: Class, name: str) -> bool:
        subclasses, _ = self._hierarchy.subclasses(cls, name)
        return any(self._slots.attribute(each, name) for each in subclasses)
