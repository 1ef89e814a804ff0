"""The type variables for decorators: the file's own where they suit, or else new private ones."""

from __future__ import annotations

import ast
import itertools
import re
from functools import partial

from truestub.annotate.drafts import Draft
from truestub.annotate.spell.copying import Meaning, Resolver
from truestub.annotate.spell.names import Reference, UnnameableError
from truestub.annotate.spell.speller import Declaration, Sketch
from truestub.index.resolve import Variable
from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.index.syntax import parameters

_MAKERS = {"P": "ParamSpec", "R": "TypeVar", "T": "TypeVar"}


class TypeVariables:
    def __init__(self, draft: Draft, module: Module) -> None:
        self._draft, self._module = draft, module
        self._declared: dict[str, str] = {}

    def resolver(self, decorator: Function) -> Resolver:
        """For expressions in P, R, T and the names of `typing`."""
        return partial(self._meaning, decorator, {})

    def _meaning(
        self, decorator: Function, chosen: dict[str, str], name: str, sketch: Sketch
    ) -> Meaning:
        speller, (letter, dot, rest) = self._draft.speller(self._module), name.partition(".")
        if letter not in _MAKERS:
            return Meaning(speller.names.typing(name, sketch.place), True)
        if letter not in chosen:
            fitting = [
                each for each in self._existing(letter, decorator) if each not in chosen.values()
            ]
            chosen[letter] = fitting[0] if fitting else self._new_name(letter, decorator)
        own = chosen[letter]
        if own in self._declared.values():
            # The declaration goes ahead of everything, where only the first imports are bound.
            anchor = Function(self._module.functions[0].node, self._module)
            maker = speller.names.typing(_MAKERS[letter], anchor)
            is_live = maker.is_live and speller.target >= (3, 10)
            text = f"{own} = {sketch.use(maker)}({speller.quote}{own}{speller.quote})"
            sketch.declarations.append(Declaration(own, text, not is_live))
            reference = Reference(own, is_live)
        else:
            reference = speller.names.symbol(Variable(self._module, own), sketch.place)
        is_live = reference.is_live and speller.target >= (3, 10)
        return Meaning(Reference(f"{own}{dot}{rest}", is_live), True)

    def _existing(self, letter: str, decorator: Function) -> list[str]:
        """Plain ones that no class or function around the decorator has bound."""
        around = " ".join(map(ast.unparse, _headers(decorator)))
        found = []
        for name, (binding, *others) in self._module.names.bindings.items():
            call = binding.value
            if (
                isinstance(call, ast.Call)
                and len(call.args) == 1
                and not call.keywords
                and not others
            ):
                is_kind = (
                    self._draft.index.written_name(self._module, call.func)
                    == f"typing.{_MAKERS[letter]}"
                )
                is_seen = self._draft.index.lookup(decorator, name) == Variable(self._module, name)
                found += [name] * (is_kind and is_seen and not re.search(rf"\b{name}\b", around))
        # A `K` or a `Node` that stands for any result would mislead.
        return [name for name in found if letter == "P" or name.strip("_")[:1] in ("T", letter)]

    def _new_name(self, letter: str, place: Function) -> str:
        if letter not in self._declared:
            names = self._draft.speller(self._module).names
            options = (f"_{letter}{number if number > 1 else ''}" for number in itertools.count(1))
            free = (each for each in itertools.islice(options, 9) if names.can_declare(each, place))
            if (name := next(free, None)) is None:
                raise UnnameableError("no name is free for a type variable")
            self._declared[letter] = name
        return self._declared[letter]


def _headers(function: Function) -> list[ast.expr]:
    found: list[ast.expr | None] = []
    for scope in enclosing(function):
        if isinstance(scope, Class):
            found += scope.node.bases
        elif isinstance(scope, Function):
            found += (each.annotation for each in parameters(scope.node))
    return [each for each in found if each]
