"""Copy a stub's overloads to the place above the function that they describe."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from truestub.annotate.copied.likeness import last_name
from truestub.annotate.copied.stubs.decorators import result
from truestub.annotate.copied.stubs.names import StubNames
from truestub.annotate.infer.traits import TraitReader
from truestub.emit.copying import copied
from truestub.emit.edits import Edit
from truestub.emit.names import UnnameableError
from truestub.emit.prefaces import Overload, Overloads, starts_line
from truestub.emit.speller import Speller, Spelling, merged
from truestub.index.scopes import Function
from truestub.model.codes import Reason

_REPEATED = ("classmethod", "staticmethod", "abstractmethod")  # On each overload.
_NOT_PLAIN = ("property", "cached_property", "getter", "setter", "deleter", "register")


def copy_overloads(
    speller: Speller,
    names: StubNames,
    traits: TraitReader,
    function: Function,
    stubs: Sequence[Function],
) -> Edit | Reason:
    decorators = [last_name(each) for each in function.node.decorator_list]
    if {*decorators} & {*_NOT_PLAIN} or not starts_line(function.module, function.node):
        return Reason("overload", "its stub has overloads, which such a function cannot take")
    if len(function.parent.names.bindings.get(function.name, ())) > 1:
        return Reason("overload", "its stub has overloads, and the source binds its name twice")
    copier = _Copier(speller, names, traits, function)
    try:
        own = (each for each in function.node.decorator_list if last_name(each) in _REPEATED)
        marks = [copier.mark(), *map(ast.unparse, own)]
        overloads = [copier.overload(each, marks) for each in stubs]
    except UnnameableError as error:
        return Reason("unnameable", f"its overloads are not copied: {error}")
    text = f"Overload[{', '.join(map(str, overloads))}]"
    return Edit(Overloads(function, overloads), merged(text, copier.used))


class _Copier:
    def __init__(
        self, speller: Speller, names: StubNames, traits: TraitReader, function: Function
    ) -> None:
        self._speller, self._names, self._traits = speller, names, traits
        self._function = function
        self.used: list[Spelling] = []

    def mark(self) -> str:
        return self._noted(self._speller.running("overload", self._function))

    def overload(self, stub: Function, decorators: Sequence[str]) -> Overload:
        function, returns = self._function, stub.node.returns
        if returns and not result(self._traits, function, stub, returns):
            raise UnnameableError("`async` or a decorator changes its result on one side only")
        if self._traits(stub).is_context_manager:
            raise UnnameableError("each is a context manager")
        head = f"{'async ' * stub.is_async}def {function.name}"
        arrow = f" -> {self._type(stub, returns)}" if returns else ""
        return Overload(decorators, head, list(self._parameters(stub)), arrow)

    def _parameters(self, stub: Function) -> Iterator[str]:
        args = stub.node.args
        ordered = [*args.posonlyargs, *args.args]
        defaults = [*[None] * (len(ordered) - len(args.defaults)), *args.defaults]
        for arg, default in zip(ordered, defaults, strict=True):
            yield self._parameter(stub, arg, default)
            if args.posonlyargs[-1:] == [arg]:
                yield "/"
        if args.vararg or args.kwonlyargs:
            yield f"*{self._parameter(stub, args.vararg) if args.vararg else ''}"
        for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True):
            yield self._parameter(stub, arg, default)
        if args.kwarg:
            yield f"**{self._parameter(stub, args.kwarg)}"

    def _parameter(self, stub: Function, arg: ast.arg, default: ast.expr | None = None) -> str:
        text = f"{arg.arg}: {self._type(stub, arg.annotation)}" if arg.annotation else arg.arg
        if default is None:
            return text
        # Any other default would be computed as the module runs.
        value = self._speller.constant(default) if isinstance(default, ast.Constant) else "..."
        return f"{text} = {value}" if arg.annotation else f"{text}={value}"

    def _type(self, stub: Function, node: ast.expr) -> str:
        return self._noted(copied(self._speller, node, self._function, self._names.resolver(stub)))

    def _noted(self, spelling: Spelling | Reason) -> str:
        if isinstance(spelling, Reason):
            raise UnnameableError(spelling.message)
        self.used.append(spelling)
        return spelling.text
