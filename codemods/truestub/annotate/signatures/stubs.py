"""Copy the signatures of hand-written stubs into the source."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.comments import comment_objects
from truestub.annotate.outcomes import Reason
from truestub.annotate.rewrite.files import Edit
from truestub.annotate.signatures.clearance import objection
from truestub.annotate.signatures.stub_names import StubNames
from truestub.annotate.spell.copying import copied
from truestub.errors import Failure, FatalError, InputError
from truestub.index.layout import Location, Origin
from truestub.index.resolve import Symbol, definitions
from truestub.index.scopes import Class, Function, Module
from truestub.index.syntax import dotted, parameters, subscript_items
from truestub.index.types import expand, first_unknown
from truestub.output import shown

_COPIED = Reason("from-stub", "its stub says so")
_OVERLOADED = Reason("overload", "it has overloads, which no one signature can stand for")
_UNSAID = ("Incomplete",)


class StubSource:
    def __init__(self, draft: Draft, folder: Path, targets: Sequence[Path]) -> None:
        self._draft = draft
        self.failures: list[Failure] = []
        sources = {each.name: each for each in draft.modules(targets)}
        self._stubs = {each.name: each for each in self._load(folder.absolute())}
        self._names = StubNames(draft, self._stubs)
        self._pairs: dict[Function, Function] = {}
        for name, stub in self._stubs.items():
            self._pair(stub, sources.get(name) or self._names.source_of(stub))
        if not self.failures and not any(each.module.path in targets for each in self._pairs):
            raise FatalError(
                f"no stub under {shown(folder.absolute())} declares a function of these files; "
                "it must hold the whole path, as in DIR/pkg/mod.pyi"
            )

    def _load(self, folder: Path) -> Iterator[Module]:
        if not folder.is_dir():
            raise FatalError(f"no folder of stubs at {shown(folder)}; correct --from-stubs")
        top = folder
        while (top / "__init__.pyi").is_file():  # It is a package's own folder.
            top = top.parent
        for path in sorted(folder.rglob("*.pyi")):
            first, *others = path.relative_to(top).with_suffix("").parts
            name = ".".join((first.removesuffix("-stubs"), *others)).removesuffix(".__init__")
            stub = self._draft.index.load(Location(path, name, Origin.THIRD_PARTY))
            if isinstance(stub, InputError):
                self.failures.append(stub.failure)
            else:
                yield stub

    def _pair(self, declared: Module | Class, actual: Symbol | None) -> None:
        """Through the source's imports too, as a stub often declares what it only re-exports."""
        for name, (binding, *_) in declared.names.bindings.items():
            twin = self._draft.index.attribute(actual, name) if binding.defines else None
            if isinstance(binding.defines, Class) and isinstance(twin, Class):
                self._pair(binding.defines, twin)
            elif isinstance(binding.defines, Function) and isinstance(twin, Function):
                for function in definitions(twin):
                    alike = (f for f in definitions(binding.defines) if _role(f) == _role(function))
                    if match := next(alike, None):
                        self._pairs.setdefault(function, match)

    def copy_into(self, draft: Draft, module: Module) -> None:
        for function in (each for each in module.functions if each in self._pairs):
            stub, plan = self._pairs[function], draft.plan(module)
            for name, own, declared in _annotations(function, stub):
                if draft.traits.is_overloaded(stub) or draft.traits.is_overloaded(function):
                    reason: Reason | None = None if own else _OVERLOADED
                elif own:
                    reason = self._conflict(function, own, stub, declared)
                else:
                    reason = self._copy(function, name, stub, declared)
                if reason:
                    plan.skip(function, reason, name)
                    plan.settled.add((function, name))

    def _copy(
        self, function: Function, name: str | None, stub: Function, node: ast.expr
    ) -> Reason | None:
        draft = self._draft
        if reason := comment_objects(function, name is not None) or objection(draft, function):
            return reason
        if name is None and not self._means_the_same(function, stub):
            return Reason(
                "stub-conflict", "`async` or a decorator changes its result on one side only"
            )
        spelling = copied(
            draft.speller(function.module), node, function, self._names.resolver(stub)
        )
        if isinstance(spelling, Reason):
            return spelling
        draft.plan(function.module).add(Edit(function, spelling, name), _COPIED)
        return None

    def _means_the_same(self, function: Function, stub: Function) -> bool:
        own, other = self._draft.traits(function), self._draft.traits(stub)
        is_coroutine = function.is_async and not function.yields
        is_generator = function.is_async and own.is_context_manager and stub.is_async
        return (
            is_coroutine == stub.is_async or is_generator
        ) and own.is_context_manager == other.is_context_manager

    def _conflict(
        self, function: Function, own: ast.expr, stub: Function, declared: ast.expr
    ) -> Reason | None:
        read = self._draft.hierarchy.annotations.read
        first, second = expand(read(function, own, True)), expand(read(stub, declared, True))
        if _plainly(own) == _plainly(declared) or (first == second and not first_unknown(first)):
            return None
        said = f"the source says `{ast.unparse(own)}`, and its stub `{ast.unparse(declared)}`"
        return Reason("stub-conflict", said)


def _role(function: Function) -> str:
    names = ((dotted(each) or "").rpartition(".")[2] for each in function.node.decorator_list)
    return next((each for each in names if each in ("setter", "deleter")), "")


def _annotations(
    function: Function, stub: Function
) -> Iterator[tuple[str | None, ast.expr | None, ast.expr]]:
    """For each place that the stub types: its name, and the source's and the stub's annotation."""
    own, other = function.node.args, stub.node.args
    declared = {each.arg: each for each in (*other.posonlyargs, *other.args, *other.kwonlyargs)}
    positional = [*own.posonlyargs, *own.args]
    names = {each.arg for each in parameters(function.node)}
    twins = {own.vararg: other.vararg, own.kwarg: other.kwarg}
    for arg, twin in zip(positional, [*other.posonlyargs, *other.args], strict=False):
        is_nameless = twin in other.posonlyargs or twin.arg.startswith("__")
        twins |= {arg: twin} if is_nameless and twin.arg not in names else {}
    pairs = [
        (each, twins[each] if each in twins else declared.get(each.arg))
        for each in parameters(function.node)
    ]
    places: list[tuple[str | None, ast.expr | None, ast.expr | None]]
    places = [(arg.arg, arg.annotation, twin.annotation) for arg, twin in pairs if twin]
    for name, present, wanted in (*places, (None, function.node.returns, stub.node.returns)):
        if wanted and not any(getattr(each, "id", None) in _UNSAID for each in ast.walk(wanted)):
            yield name, present, wanted


def _plainly(node: ast.expr) -> frozenset[object]:
    """The members of a union, whatever their quotes, modules, order and capitals."""
    match node:
        case ast.Constant(str(text)):
            try:
                return _plainly(ast.parse(text.strip(), mode="eval").body)
            except SyntaxError:
                return frozenset({text})
        case ast.BinOp(left, _, right):
            return _plainly(left) | _plainly(right)
        case ast.Subscript(head):
            parts, name = (
                [*map(_plainly, subscript_items(node))],
                (dotted(head) or "").rpartition(".")[2],
            )
            if name in ("Optional", "Union"):
                return frozenset({"none"} if name == "Optional" else ()).union(*parts)
            return frozenset({(name.lower(), *parts)})
        case ast.List(items):
            return frozenset({tuple(map(_plainly, items))})
    return frozenset({ast.unparse(node).rpartition(".")[2].lower()})
