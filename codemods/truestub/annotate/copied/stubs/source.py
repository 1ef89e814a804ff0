"""Copy the signatures of hand-written stubs into the source."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path

from truestub.annotate.copied.likeness import last_name, names_in, plainly, unquoted
from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.copied.stubs.decorators import changing_decorator, result
from truestub.annotate.copied.stubs.files import StubFiles
from truestub.annotate.copied.stubs.losses import losses
from truestub.annotate.copied.stubs.names import StubNames
from truestub.annotate.copied.stubs.overloads import copy_overloads
from truestub.annotate.copied.stubs.pairs import Pairs, Place
from truestub.annotate.copied.stubs.variables import CopiedVariable, Variables
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.infer.evaluator import Evaluator
from truestub.emit.copying import copied
from truestub.emit.edits import Edit
from truestub.emit.speller import Speller, Spelling
from truestub.index.scopes import Function, Module
from truestub.index.syntax import parameters, subscript_items
from truestub.model.codes import Reason
from truestub.model.types import expand, first_unknown
from truestub.project.errors import Failure, FatalError
from truestub.project.output import shown

_OVERLOADED = Reason("overload", "it or its stub has overloads, which decide its types")
_VARIES = Reason("overload", "its stub's type differs between versions or platforms")
_ONE_SIDED = Reason("stub-conflict", "`async` or a decorator changes its result on one side only")
# The stub says nothing about these places, so inference may still fill them.
_LEFT_OPEN = ("unknown-value", "no-evidence")


class StubSource:
    def __init__(
        self,
        evaluator: Evaluator,
        guards: Guards,
        speller: Callable[[Module], Speller],
        folder: Path,
        targets: Collection[Module],
    ) -> None:
        self._index, self._traits, self._annotations = (
            evaluator.index,
            evaluator.traits,
            evaluator.annotations,
        )
        self._written, self._guards, self._speller = evaluator.signatures.written, guards, speller
        self._evaluator = evaluator
        self._files = StubFiles(self._index, folder.absolute())
        self.failures = self._files.failures
        self._names = StubNames(evaluator.hierarchy, speller, self._files)
        self._pairs = Pairs(self._index, self._traits, self._files, {m.name: m for m in targets})
        self._variables = Variables(evaluator, guards, speller, self._names)
        paths = {each.module for each in self._pairs.declarations} | self._pairs.holders.keys()
        if not self.failures and paths.isdisjoint(targets):
            raise FatalError(
                f"no stub under {shown(folder.absolute())} describes one of these files; "
                "it must hold the whole path, as in DIR/pkg/mod.pyi"
            )

    def warnings(self, targets: Collection[Module]) -> Iterator[Failure]:
        packages = {each.package for each in targets}
        for stub in self._files.modules.values():
            source = self._files.source_of(stub)
            declares = any(not b.imported for each in stub.names.bindings.values() for b in each)
            if stub.package in packages and declares and not (source and source.node.body):
                message = f"`{stub.name}` has no Python source to copy it into; keep this stub"
                yield Failure(stub.path, "stub-only", message, 1)

    def copy_into(self, module: Module) -> Iterator[Edit | Refusal]:
        for stub, holder in self._pairs.holders.get(module, ()):
            yield from losses(self._evaluator, stub, holder)
        yield from self.copy_signatures(module.functions)

    def copy_signatures(self, functions: Iterable[Function]) -> Iterator[Edit | Refusal]:
        for function in functions:
            stubs = self._pairs.stubs(function, self._speller(function.module).target)
            if overloads := self._overloads(function, stubs):
                yield overloads
            places: dict[str | None, list[Place]] = {}
            for place in (p for stub in stubs for p in self._pairs.places(function, stub)):
                places.setdefault(place.name, []).append(place)
            decided = {name: self._decide(function, each) for name, each in places.items()}
            while stubs and (lone := self._lone_variables(function, stubs[0], decided)):
                decided.update(lone)
            for name, outcome in decided.items():
                if isinstance(outcome, Spelling):
                    yield Edit(function, outcome, name)
                elif outcome:
                    yield Refusal(function, name, outcome, outcome.code not in _LEFT_OPEN)

    def copy_variables(self, module: Module) -> Iterator[CopiedVariable]:
        for stub, holder in self._pairs.holders.get(module, ()):
            yield from self._variables.copy(stub, holder)

    def _overloads(self, function: Function, stubs: list[Function]) -> Edit | Refusal | None:
        speller, guards, traits = self._speller(function.module), self._guards, self._traits
        overloads = self._pairs.overloads(stubs, speller.target)
        if not overloads[1:] or traits.is_overloaded(function) or traits(function).is_overload:
            return None
        found = (
            guards.by_comment(function)
            or guards.against_signature(function)
            or self._decorated(function, overloads[0])
            or copy_overloads(speller, self._names, traits, function, overloads)
        )
        return found if isinstance(found, Edit) else Refusal(function, None, found)

    def _decorated(self, function: Function, stub: Function) -> Reason | None:
        if node := changing_decorator(self._index, self._traits, function, stub):
            message = f"its stub describes what `@{last_name(node)}` makes of it"
            return Reason("stub-conflict", message)
        return None

    def _decide(self, function: Function, variants: list[Place]) -> Spelling | Reason | None:
        place = variants[0]
        own = self._signature(function).get(place.name)
        if reason := self._doubt(function, variants):
            return None if own else reason
        declared: ast.expr | None = place.declared
        if place.name is None:
            declared = result(self._traits, function, place.stub, place.declared)
        if own:
            return self._conflict(function, own, place.stub, declared or place.declared)
        if reason := self._guards.by_comment(
            function, bool(place.name)
        ) or self._guards.against_signature(function):
            return reason
        return self._copy(function, place.stub, declared) if declared else _ONE_SIDED

    def _doubt(self, function: Function, variants: list[Place]) -> Reason | None:
        """Why the stub's type is not that of this place."""
        place, traits = variants[0], self._traits
        if traits.is_overloaded(function) or any(traits(p.stub).is_overload for p in variants):
            return _OVERLOADED
        if len({plainly(each.declared) for each in variants}) > 1:
            return _VARIES
        if reason := self._decorated(function, place.stub):
            return reason
        if self._names.is_incomplete(place.stub, place.declared):
            code = "no-evidence" if place.name else "unknown-value"
            return Reason(code, "its stub says `Incomplete`")
        return Reason("stub-conflict", place.mismatch) if place.mismatch else None

    def _copy(self, function: Function, stub: Function, node: ast.expr) -> Spelling | Reason:
        speller = self._speller(function.module)
        return copied(speller, node, function, self._names.resolver(stub))

    def _lone_variables(
        self, function: Function, stub: Function, decided: Mapping[str | None, object]
    ) -> dict[str | None, Reason]:
        """The new annotations whose type variable has lost the other places that it ties."""
        spelled = {name: each for name, each in decided.items() if isinstance(each, Spelling)}
        new = {key: {n.partition(".")[0] for n in each.names} for key, each in spelled.items()}
        own = [
            (n, word) for n, node in self._signature(function).items() for word in names_in(node)
        ]
        theirs = self._signature(stub)
        mentions = [
            (n, v)
            for n, node in theirs.items()
            for v in self._files.variables(stub, unquoted(node))
        ]
        of_class = self._files.class_variables(stub.owner) if stub.owner else []
        for variable in dict.fromkeys(v for _, v in mentions if v not in of_class):
            before = [name for name, each in mentions if each == variable]
            after = [name for name, word in own if word == variable.name]
            after += (name for name in before if variable.name in new.get(name, ()))
            is_lone = len(after) == 1 < len(before) or (any(before) and not any(after))
            if is_lone and after and after[0] in new:
                message = f"`{variable.name}` would stand alone, as its other uses are not copied"
                return {after[0]: Reason("unnameable", message)}
        return {}

    def _signature(self, function: Function) -> dict[str | None, ast.expr]:
        found: dict[str | None, ast.expr | None] = {None: self._written(function)}
        found |= {each.arg: self._written(function, each) for each in parameters(function.node)}
        return {name: node for name, node in found.items() if node}

    def _conflict(
        self, function: Function, own: ast.expr, stub: Function, declared: ast.expr
    ) -> Reason | None:
        said = f"the source says `{ast.unparse(own)}`, and its stub"
        if own is self._written(function) and self._traits(function).is_context_manager:
            agree = self._agree(function, _first_argument(own), stub, _first_argument(declared))
            declared = stub.node.returns or declared
        else:
            agree = self._agree(function, own, stub, declared)
        return None if agree else Reason("stub-conflict", f"{said} `{ast.unparse(declared)}`")

    def _agree(self, function: Function, own: ast.expr, stub: Function, declared: ast.expr) -> bool:
        if plainly(own) == plainly(declared) or self._names.has_incomplete(
            stub, ast.walk(declared)
        ):
            return True
        read = self._annotations.read
        first, second = expand(read(function, own, True)), expand(read(stub, declared, True))
        if first == second and not first_unknown(first):
            return True
        copy = self._copy(function, stub, declared)  # As an earlier run has written it.
        return isinstance(copy, Spelling) and plainly(own) == plainly(
            ast.parse(copy.text, mode="eval").body
        )


def _first_argument(node: ast.expr) -> ast.expr:
    node = unquoted(node)
    return next(iter(subscript_items(node)), node) if isinstance(node, ast.Subscript) else node
