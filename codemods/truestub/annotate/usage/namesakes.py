"""What else in the project has a parameter's name: other parameters, and classes."""

from __future__ import annotations

import ast
from collections import Counter, defaultdict
from functools import cache, cached_property

from truestub.annotate.general.words import initial, is_named_after
from truestub.annotate.infer.expressions import Facts
from truestub.annotate.infer.memo import Table
from truestub.index.scopes import Class, Function, Module
from truestub.model.types import Type, is_definite

_MOST_READ = 60


class Namesakes:
    def __init__(self, facts: Facts) -> None:
        self._facts, self._index = facts, facts.hierarchy.index
        self._types = Table[tuple[str, Module | str], Counter[Type]](facts.memo)
        self.classes = cache(self._named)

    def types(self, name: str, within: Module | str) -> Counter[Type]:
        """Of the parameters of that name in a module or a package."""
        return self._types.get((name, within), None, None, self._count, name, within)

    def _named(self, name: str, package: str) -> list[Class]:
        """The classes of a package that a variable of this name may be named after."""
        found = self._classes.get((package, initial(name)), [])
        return [each for each in found if is_named_after(name, each.name)]

    def _count(self, name: str, within: Module | str) -> Counter[Type]:
        found = self._parameters.get((name, within), [])
        sample = found[:: len(found) // _MOST_READ + 1]
        declared = (self._facts.signatures.parameter(*each) for each in sample)
        return Counter(each for each in declared if each and is_definite(each))

    @cached_property
    def _modules(self) -> list[Module]:
        index = self._index
        loaded = (index.load_file(each) for each in index.survey.texts if each in index.targets)
        return sorted((e for e in loaded if isinstance(e, Module)), key=lambda each: each.path)

    @cached_property
    def _parameters(self) -> dict[tuple[str, Module | str], list[tuple[Function, ast.arg]]]:
        found = defaultdict[tuple[str, Module | str], list[tuple[Function, ast.arg]]](list)
        for module in self._modules:
            for function in module.functions:
                args = function.node.args
                for arg in self._facts.traits.own_parameters(function):
                    for home in (module, module.package):
                        found[arg.arg, home] += [(function, arg)] * (
                            arg not in (args.vararg, args.kwarg)
                        )
        return found

    @cached_property
    def _classes(self) -> dict[tuple[str, str], list[Class]]:
        found = defaultdict[tuple[str, str], list[Class]](list)
        for module in self._modules:
            for each in (each for each in module.children if isinstance(each, Class)):
                found[module.package, initial(each.name)].append(each)
        return found
