"""Which of a stub's functions and parameters stand for which of the source's."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from truestub.annotate.copied.likeness import last_name
from truestub.annotate.copied.stubs.files import StubFiles
from truestub.annotate.infer.traits import TraitReader
from truestub.index.resolve import Index, Symbol, Variable, definitions
from truestub.index.scopes import Class, Function, Module
from truestub.index.syntax import FunctionNode, Target, blocks, statements, static_test
from truestub.project.settings import Version
from truestub.project.source import last_line

_PLATFORMS = ("linux", "darwin", "win32", "other")
_LATER_VERSIONS = 12


class Place(NamedTuple):
    """A parameter or the result, where the stub has a type for it."""

    stub: Function
    name: str | None
    declared: ast.expr
    mismatch: str = ""  # Why that type may be meant for something else.


class Pairs:
    def __init__(
        self, index: Index, traits: TraitReader, files: StubFiles, sources: Mapping[str, Module]
    ) -> None:
        self._index, self._traits = index, traits
        self.declarations: dict[Function, list[Function]] = {}
        self.holders: dict[
            Module, list[tuple[Module | Class, Module | Class]]
        ] = {}  # Stub, source.
        for name, stub in files.modules.items():
            self._pair(stub, sources.get(name) or files.source_of(stub))

    def _pair(self, declared: Module | Class, actual: Symbol | None) -> None:
        """Through the source's imports too, as a stub often declares what it only re-exports."""
        index = self._index
        if isinstance(actual, Module | Class):
            self.holders.setdefault(actual.module, []).append((declared, actual))
        for cls in (each for each in declared.children if isinstance(each, Class)):
            twin = index.attribute(actual, cls.name)
            twins = [b.defines for b in twin.bindings] if isinstance(twin, Variable) else [twin]
            for each in twins:
                if isinstance(each, Class):
                    self._pair(cls, each)
        # The index leaves out the branches for later versions.
        for node in statements(declared.node.body):
            if isinstance(node, FunctionNode):
                twin, stub = index.attribute(actual, node.name), Function(node, declared)
                for function in definitions(twin) if isinstance(twin, Function) else ():
                    if _role(function) == _role(stub):
                        self.declarations.setdefault(function, []).append(stub)

    def stubs(self, function: Function, target: Version) -> list[Function]:
        """Its nearest declarations, on the versions and platforms where it is defined."""
        found = self.declarations.get(function)
        if not found:
            return []
        best = max(found, key=lambda f: (f.fullname == function.fullname, f.name == function.name))
        major, minor = target
        versions = ((major, minor + step) for step in range(_LATER_VERSIONS))
        targets = [*itertools.starmap(Target, itertools.product(versions, _PLATFORMS))]
        own = _defined_on(function, targets)
        return [f for f in found if f.fullname == best.fullname and _defined_on(f, own)]

    def overloads(self, stubs: Sequence[Function], target: Version) -> list[Function]:
        """Those among them that the target has, on some platform."""
        targets = [Target(target, each) for each in _PLATFORMS]
        return [e for e in stubs if self._traits(e).is_overload and _defined_on(e, targets)]

    def places(self, function: Function, stub: Function) -> Iterator[Place]:
        for arg, twin, mismatch in self._parameters(function, stub):
            if twin.annotation:
                yield Place(stub, arg.arg, twin.annotation, mismatch)
        if stub.node.returns:
            yield Place(stub, None, stub.node.returns)

    def _parameters(
        self, function: Function, stub: Function
    ) -> Iterator[tuple[ast.arg, ast.arg, str]]:
        traits, own, other = self._traits, function.node.args, stub.node.args
        (receiver, ordered), (its_receiver, its_ordered) = map(self._positional, (function, stub))
        if receiver and its_receiver and traits(function).takes_class == traits(stub).takes_class:
            yield receiver, its_receiver, ""
        left = {each.arg: each for each in (*its_ordered, *other.kwonlyargs)}
        named = (*ordered, *own.kwonlyargs)
        twins = {each: (left.pop(each.arg), "") for each in named if each.arg in left}
        for arg, twin in zip(ordered, its_ordered, strict=False):
            if arg not in twins and twin.arg in left:
                del left[twin.arg]
                is_nameless = twin in other.posonlyargs or arg in own.posonlyargs
                is_nameless |= twin.arg.startswith("__") or _role(function) == "setter"
                twins[arg] = (twin, "" if is_nameless else f"its stub calls it `{twin.arg}`")
        yield from ((each, *twins[each]) for each in named if each in twins)
        for rest, its_rest, takes in (
            (own.vararg, other.vararg, [name for name, arg in left.items() if arg in its_ordered]),
            (
                own.kwarg,
                other.kwarg,
                [n for n, arg in left.items() if arg not in other.posonlyargs],
            ),
        ):
            if rest and its_rest and its_rest.annotation:
                fits = not takes or last_name(its_rest.annotation) in ("Any", "object")
                yield rest, its_rest, "" if fits else f"it also takes its stub's `{takes[0]}`"

    def _positional(self, function: Function) -> tuple[ast.arg | None, list[ast.arg]]:
        """`self` or `cls`, and the others."""
        found = [*function.node.args.posonlyargs, *function.node.args.args]
        is_static = self._traits(function).is_static and function.name != "__new__"
        return (
            (found[0], found[1:]) if found and function.owner and not is_static else (None, found)
        )


def _role(function: Function) -> str:
    names = map(last_name, function.node.decorator_list)
    return next((each for each in names if each in ("setter", "deleter")), "")


def _defined_on(function: Function, targets: Sequence[Target]) -> Sequence[Target]:
    line, block = function.node.lineno, function.module.node.body
    while node := _holder(block, line):
        if isinstance(node, ast.If):
            is_else = _holder(node.body, line) is None
            targets = [each for each in targets if static_test(node.test, each) is not is_else]
        inner = [node.body] if isinstance(node, ast.ClassDef) else blocks(node)
        block = [each for part in inner for each in part]
    return targets


def _holder(block: Sequence[ast.stmt], line: int) -> ast.stmt | None:
    return next((each for each in block if each.lineno <= line <= last_line(each)), None)
