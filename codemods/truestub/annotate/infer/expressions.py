"""What the parts of inference expect of the evaluator that joins them."""

from __future__ import annotations

import abc
import ast
from typing import NamedTuple

from truestub.annotate.infer.finishing import Finisher
from truestub.annotate.infer.joins import Joins
from truestub.annotate.infer.memo import Memo
from truestub.annotate.infer.overrides import Relatives
from truestub.annotate.infer.signatures import Signatures
from truestub.annotate.infer.slots import Slots
from truestub.annotate.infer.traits import TraitReader
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function, Scope
from truestub.index.syntax import Comprehension
from truestub.model.types import Type, Unknown, alternatives, first_unknown, union


class Facts(NamedTuple):
    """What all the evaluators of one run share."""

    hierarchy: Hierarchy
    traits: TraitReader
    relatives: Relatives
    slots: Slots
    memo: Memo
    signatures: Signatures

    @classmethod
    def of(cls, hierarchy: Hierarchy, decides_parameters: bool = False) -> Facts:
        traits, memo = TraitReader(hierarchy), Memo()
        signatures = Signatures(hierarchy.annotations, memo, decides_parameters)
        relatives, slots = Relatives(hierarchy, traits), Slots(hierarchy, traits)
        return cls(hierarchy, traits, relatives, slots, memo, signatures)


class Expressions(abc.ABC):
    def __init__(self, facts: Facts) -> None:
        self.hierarchy, self.traits, self.relatives, self.slots, self.memo, self.signatures = facts
        self.annotations, self.index = self.hierarchy.annotations, self.hierarchy.index
        self.joins = Joins(self.hierarchy)
        self.finisher = Finisher(self.joins, self.signatures, self.traits)
        self.hidden: dict[ast.expr, Comprehension] = {}  # The names that a comprehension binds.

    @abc.abstractmethod
    def own(self, scope: Scope, node: ast.expr) -> Type:
        """The exact type by our own analysis, or `Unknown`."""

    @abc.abstractmethod
    def type_of(self, scope: Scope, node: ast.expr) -> Type:
        """With the oracle's help. Not for a test or a receiver: a probe would stop narrowing."""

    @abc.abstractmethod
    def result(self, function: Function) -> Type:
        """The function's annotation, present or to come."""

    def unknown(self, scope: Scope, node: ast.expr) -> Unknown:
        source = scope.module.source
        start = source.start(node)
        excerpt = source.data[start : min(source.end(node), start + 200)]
        text = " ".join(excerpt.decode(errors="ignore").split())
        return Unknown(f"the type of `{text if len(text) <= 48 else text[:45] + '...'}` is unknown")

    def items_in(self, scope: Scope, node: ast.expr) -> Type:
        """What iterating over an expression gives."""
        iterable = self.type_of(scope, node)
        return self.item_of(iterable) or first_unknown(iterable) or self.unknown(scope, node)

    def entries_in(self, scope: Scope, node: ast.expr) -> tuple[Type, Type]:
        mapping = self.type_of(scope, node)
        key, value = (self.argument_as(mapping, "typing.Mapping", i) for i in (0, 1))
        unknown = first_unknown(mapping) or self.unknown(scope, node)
        return key or unknown, value or unknown

    def item_of(self, iterable: Type) -> Type | None:
        return self.argument_as(iterable, "typing.Iterable")

    def argument_as(self, type_: Type, base_name: str, position: int = 0) -> Type | None:
        """One type argument of a value seen as a generic base, such as the T of `Iterable[T]`."""
        base = self.annotations.instance(base_name).cls
        found = []
        for option in alternatives(type_):
            nominal = self.hierarchy.nominal(option)
            view = nominal and self.hierarchy.as_base(nominal, self.index.cls(base))
            if view is None or len(view.args) <= position:
                return None
            found.append(view.args[position])
        return union(found) if found else None
