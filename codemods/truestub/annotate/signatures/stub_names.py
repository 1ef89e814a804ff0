"""What a name in a stub is called in a source file, and what must be declared there for that."""

from __future__ import annotations

import ast
import copy
from collections.abc import Mapping
from functools import partial

from truestub.annotate.drafts import Draft
from truestub.annotate.spell.copying import Meaning, Resolver, rewritten
from truestub.annotate.spell.names import ABC_NAMES, Reference, UnnameableError
from truestub.annotate.spell.speller import Declaration, Sketch
from truestub.index.resolve import Symbol, Variable, absolute_module
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import type_parameters


class StubNames:
    def __init__(self, draft: Draft, stubs: Mapping[str, Module]) -> None:
        self._draft, self._index, self._stubs = draft, draft.index, stubs
        self._copied: dict[tuple[Module, str], ast.AST] = {}  # Into a file, under a name.

    def source_of(self, stub: Module) -> Module | None:
        module = self._index.module(stub.name)
        if module and module.is_stub:
            path = self._index.layout.runtime_file(module.location)
            found = self._index.load_file(path) if path else None
            return found if isinstance(found, Module) else None
        return module

    def resolver(self, scope: Scope) -> Resolver:
        return partial(self._meaning, scope, frozenset())

    def _meaning(self, scope: Scope, open_: frozenset[str], name: str, sketch: Sketch) -> Meaning:
        """`open_` has the names whose own declarations are being written."""
        head, *rest = name.split(".")
        stub, names = scope.module, self._draft.speller(sketch.place.module).names
        for each in enclosing(scope):
            bindings = each.names.bindings.get(head, ())
            if bindings and bindings[0].kind is Kind.TYPE_PARAMETER:
                raise UnnameableError(f"the type parameter `{head}` is not copied")
            if (
                bindings
                and isinstance(each, Class)
                and not isinstance(bindings[0].defines, Function)
            ):
                if bindings[0].value or bindings[0].defines:
                    return self._meaning(stub, open_, f"{each.qualname}.{name}", sketch)
        binding = next(iter(stub.names.bindings.get(head, ())), None)
        if binding is None:
            builtin = self._index.attribute(self._index.module("builtins"), head)
            if not isinstance(builtin, Class):
                raise UnnameableError(f"its stub does not say where `{head}` comes from")
            return Meaning(_extended(names.symbol(builtin, sketch.place), rest), True)
        if imported := binding.imported:
            module = absolute_module(imported, stub).split(".")
            return self._imported([*module, *filter(None, [imported.name]), *rest], open_, sketch)
        source = self.source_of(stub)
        twin = self._index.own(source, head) if source else None
        if isinstance(twin, Class | Variable) and not twin.module.is_stub:
            return Meaning(_extended(names.symbol(twin, sketch.place), rest))
        return Meaning(_extended(self._declared(head, binding, open_, sketch), rest))

    def _imported(self, parts: list[str], open_: frozenset[str], sketch: Sketch) -> Meaning:
        place, (*modules, last) = sketch.place, parts
        names, home = self._draft.speller(place.module).names, ".".join(modules)
        if home in ("typing", "typing_extensions") or (
            home == "collections.abc" and last in ABC_NAMES
        ):
            if last not in ("Buffer", "CapsuleType"):
                return Meaning(names.typing(last, place), True)
        for cut in range(len(parts) - 1, 0, -1):
            module, (name, *rest) = ".".join(parts[:cut]), parts[cut:]
            if (stub := self._stubs.get(module)) and name in stub.names.bindings:
                return self._meaning(stub, open_, ".".join(parts[cut:]), sketch)
            symbol: Symbol | None = self._index.attribute(
                self._index.module(module, place.module), name
            )
            if isinstance(symbol, Class | Variable) and symbol.name == name:
                return Meaning(_extended(names.symbol(symbol, place), rest))
        if not home:
            raise UnnameableError(f"`{last}` is a module, not a type")
        return Meaning(names.unseen(home, last, place))

    def _declared(
        self, name: str, binding: Binding, open_: frozenset[str], sketch: Sketch
    ) -> Reference:
        """An alias, a type variable, a `TypedDict` or a protocol that only the stub has."""
        place, node = sketch.place, binding.node
        speller = self._draft.speller(place.module)
        if not (binding.value or isinstance(node, ast.ClassDef)) or type_parameters(node):
            raise UnnameableError(f"`{name}` is only in the stub, and cannot be copied")
        if isinstance(node, ast.ClassDef) and not self._is_structural(binding):
            raise UnnameableError(f"the class `{name}` is only in the stub")
        if self._copied.get((place.module, name)) is not node:
            if (place.module, name) in self._copied or not speller.names.can_declare(name, place):
                raise UnnameableError(f"the stub's `{name}` would clash with a name in this file")
            self._copied[place.module, name] = node
        if name not in open_:
            # It is written at the top level, whatever function it is first needed for.
            inner = Sketch(
                Function(place.node, place.module), sketch.needs, True, sketch.declarations
            )
            resolve = partial(self._meaning, binding.scope, open_ | {name})
            text = rewritten(speller, _for_source(node), inner, resolve)
            sketch.declarations.append(Declaration(name, text, True, True))
        return Reference(name, False)

    def _is_structural(self, binding: Binding) -> bool:
        """A copy of any other class would be a type that no value has."""
        cls = binding.defines
        assert isinstance(cls, Class)
        order = self._draft.hierarchy.mro(cls)
        heads = (
            (each, getattr(node, "value", node) if isinstance(node, ast.Subscript) else node)
            for each in order
            for node in each.node.bases
        )
        bases = {self._index.written_name(each.parent, node) for each, node in heads}
        return "typing.TypedDict" in bases or self._draft.hierarchy.header(cls).is_protocol


def _for_source(node: ast.AST) -> ast.AST:
    if isinstance(node, ast.ClassDef):  # `type_check_only` exists only in stubs.
        marks = [each for each in node.decorator_list if "type_check_only" not in ast.unparse(each)]
        node = copy.copy(node)
        node.decorator_list = marks
    return node


def _extended(reference: Reference, rest: list[str]) -> Reference:
    text = ".".join((reference.text, *rest))
    return reference._replace(text=text, is_live=reference.is_live and not rest)
