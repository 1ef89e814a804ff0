"""Copy the aliases, type variables, `TypedDict`s and protocols that only a stub has."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable
from functools import partial

from truestub.annotate.copied.likeness import last_name, plainly
from truestub.annotate.copied.stubs.files import Declared, from_typing
from truestub.emit.copying import Meaning, Resolver, rewritten
from truestub.emit.names import Reference, UnnameableError
from truestub.emit.speller import Declaration, Sketch, Speller
from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Variable
from truestub.index.scopes import Binding, Class, Function, Module, Scope
from truestub.index.syntax import type_parameters

_MAKERS = ("TypeVar", "ParamSpec", "TypeVarTuple", "TypedDict")
# The version from which `typing`'s own makers take these keywords.
_KEYWORDS = {"infer_variance": (3, 12), "default": (3, 13)}
_KEYWORDS |= {"closed": (3, 15), "extra_items": (3, 15)}


class ClashError(UnnameableError):
    pass


class Declarations:
    def __init__(
        self,
        hierarchy: Hierarchy,
        speller: Callable[[Module], Speller],
        resolver: Callable[[Scope], Resolver],
    ) -> None:
        self._hierarchy, self._speller, self._resolver = hierarchy, speller, resolver
        self._copied: dict[tuple[Module, str], tuple[Binding, str]] = {}
        self._open: set[Binding] = set()

    def can_copy(self, binding: Binding) -> bool:
        """A copy of a nominal class would be a type that no value has."""
        if not isinstance(cls := binding.defines, Class):
            return binding.value is not None
        hierarchy = self._hierarchy
        bases = [last_name(node) for each in hierarchy.mro(cls) for node in each.node.bases]
        made = (each.value for name in bases for each in cls.module.names.bindings.get(name, ()))
        bases += [last_name(each) for each in made if isinstance(each, ast.Call)]
        return "TypedDict" in bases or hierarchy.header(cls).is_protocol

    def meaning(self, found: Declared, sketch: Sketch) -> Meaning:
        name, binding, place = found.name, found.binding, sketch.place
        later = Meaning(Reference(name, False))
        if binding in self._open:
            return later._replace(is_ahead=True)
        key, speller = (place.module, name), self._speller(place.module)
        first, known = self._copied.get(key, (None, None))
        if first is binding and any(each.name == name for each in sketch.declarations):
            return later
        # It is written at the top level, whatever function it is first needed for.
        inner = Sketch(Function(place.node, place.module), declarations=[*sketch.declarations])
        text = self.written(found, _for_source(found), inner)
        if present := self._present(name, text, place):
            return Meaning(speller.names.symbol(present, place), value=speller.value_of(present))
        is_taken = known not in (None, text) and first is not binding
        if is_taken or not speller.names.can_declare(name, place):
            raise ClashError(f"the stub's `{name}` would clash with another `{name}` in this file")
        # In a cycle the quotes depend on the order, and the file gets the first order.
        _, text = self._copied.setdefault(key, (binding, text))
        sketch.needs |= inner.needs
        declaration = Declaration(name, text, frozenset(inner.names), True, True)
        sketch.declarations[:] = [*inner.declarations, declaration]
        return later

    def is_open(self, binding: Binding) -> bool:
        return binding in self._open

    def written(self, found: Declared, node: ast.expr | ast.stmt, sketch: Sketch) -> str:
        speller = self._speller(sketch.place.module)
        resolve = self._resolver(found.binding.defines or found.binding.scope)
        keywords = (each.arg or "" for each in ast.walk(node) if isinstance(each, ast.keyword))
        if any(_KEYWORDS.get(each, speller.target) > speller.target for each in keywords):
            resolve = partial(self._backported, resolve)
        self._open.add(found.binding)
        try:
            return rewritten(speller, node, sketch, resolve)
        finally:
            self._open.remove(found.binding)

    def _backported(self, resolve: Resolver, name: str, sketch: Sketch) -> Meaning:
        last = name.rpartition(".")[2]
        if last not in _MAKERS:
            return resolve(name, sketch)
        names = self._speller(sketch.place.module).names
        return Meaning(names.unseen("typing_extensions", last, sketch.place))

    def _present(self, name: str, text: str, place: Function) -> Class | Variable | None:
        """The same declaration, from the file's author or from an earlier run."""
        symbol = self._hierarchy.index.own(place.module, name)
        if isinstance(symbol, Class) and symbol.name == name:
            return symbol if plainly(symbol.node) == plainly(ast.parse(text).body[0]) else None
        wanted = getattr(ast.parse(text).body[0], "value", None)
        if not isinstance(symbol, Variable) or wanted is None or symbol.module.is_stub:
            return None
        bindings = [each for each in symbol.bindings if each.checker_only] or symbol.bindings
        is_same = all(each.value and plainly(each.value) == plainly(wanted) for each in bindings)
        return symbol if is_same else None


def _for_source(found: Declared) -> ast.stmt:
    name, node, value = found.name, found.binding.node, found.binding.value
    if any(map(type_parameters, ast.walk(node))):
        raise UnnameableError(f"`{name}` has `[T]` type parameters, which are not copied")
    if len({plainly(each.node) for each in found.binding.scope.names.bindings[name]}) > 1:
        raise UnnameableError(f"the stub's `{name}` differs between platforms")
    if isinstance(node, ast.ClassDef):  # `type_check_only` exists only in stubs.
        node = copy.copy(node)
        node.decorator_list = [d for d in node.decorator_list if last_name(d) != "type_check_only"]
        return node
    assert value is not None
    target = ast.Name(name, ast.Store())
    if isinstance(node, ast.Assign):
        return ast.copy_location(ast.Assign([target], value), node)
    # A `type` statement would be a syntax error before Python 3.12, even under a guard.
    return ast.AnnAssign(target, found.binding.annotation or from_typing("TypeAlias"), value, 1)
