"""An override whose body fits has the annotation of the nearest method that it replaces."""

from __future__ import annotations

from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Result
from truestub.index.layout import Origin
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.special_methods import EXITS
from truestub.model.types import (
    ANY,
    NEVER,
    Type,
    TypeVariable,
    alternatives,
    first_unknown,
    is_instance_of,
    is_recursive,
    walk,
)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function, own = subject.function, subject.returned
    if is_recursive(own) or first_unknown(own) or ANY in alternatives(own):
        return
    base, declared = _nearest(function, evaluator) or (None, None)
    if base is None or declared is None or first_unknown(declared):
        return
    if declared is NEVER or ANY in alternatives(declared) or is_instance_of(declared, "object"):
        return
    if not evaluator.hierarchy.fits(own, declared):
        is_vague = any(isinstance(part, TypeVariable) or part is ANY for part in walk(own))
        # It may fit a Protocol by its structure, which is not compared.
        if not is_vague and not any(map(evaluator.hierarchy.is_protocol, walk(declared))):
            reason = f"what it returns does not fit the annotation of `{base.qualname}`"
            yield subject.against(reason, "override-conflict")
        return
    if base.module.origin is Origin.STDLIB and _says_more(subject, base, declared, evaluator):
        return
    # On `__exit__`, `bool` would tell checkers that this manager may swallow errors.
    if function.name not in EXITS or own is NEVER:
        yield subject.exactly(declared, f"it overrides `{base.qualname}`, and its body fits")


def _nearest(function: Function, evaluator: Evaluator) -> tuple[Function, Type | None] | None:
    """The first overridden method that has an annotation, and what that means here."""
    for base in evaluator.relatives.overridden(function):
        if declared := evaluator.signatures.result(base):
            traits = evaluator.traits
            if traits.is_overloaded(base) or not traits.are_alike(function, base):
                return None
            return base, evaluator.calls.as_inherited(declared, base, function)
    return None


def _says_more(subject: Result, base: Function, declared: Type, evaluator: Evaluator) -> bool:
    """Typeshed types `copy` or `__reduce__` for any subclass. Callers rely on the real type."""
    function, own = subject.function, subject.returned
    if own is NEVER or first_unknown(evaluator.finisher.result(function, own)):
        return False
    cls = evaluator.hierarchy.class_of(own)
    is_own_kind = cls is not None and cls.module.origin is Origin.PROJECT
    is_vague = ANY in walk(declared) or base.fullname == "builtins.object.__dir__"
    return is_vague or (is_own_kind and function.name != "__iter__")
