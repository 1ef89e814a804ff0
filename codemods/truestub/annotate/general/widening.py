"""Widen the samples of a parameter to what its function can take."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Sequence

from truestub.annotate.general.containers import by_interface
from truestub.annotate.general.fitting import has_member
from truestub.annotate.general.generics import as_generic
from truestub.annotate.general.merging import blanked
from truestub.annotate.general.openness import takes_anything, with_open_items
from truestub.annotate.general.words import is_named_after, words
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.annotate.usage.callers import is_private
from truestub.annotate.usage.needs import Needs
from truestub.index.layout import Origin
from truestub.index.scopes import Class
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    Instance,
    Signature,
    Type,
    is_definite,
    members,
    union,
)

_FUNCTION = re.compile(r"(?:func|function|fn|factory|key|callback|predicate|getter)$")


class Widener:
    def __init__(self, subject: Parameter, evaluator: Evaluator) -> None:
        self._subject, self._needs, self._evaluator = subject, subject.needs(evaluator), evaluator
        self._hierarchy, self._instance = evaluator.hierarchy, evaluator.annotations.instance
        self._context = subject.context

    def widen(self, seen: Iterable[Type], required: Sequence[Type]) -> Type:
        """`required` are the types that the code itself lets in."""
        samples = (*seen, *required)
        subject, options = self._subject, [*members(union(samples))]
        if subject.is_variadic and self._is_handed_on(options):
            return ANY
        if generic := as_generic(subject, options, self._needs, self._evaluator):
            return generic
        options = self._context.aliases.for_samples(subject.name, options, subject.function.module)
        options = [self._as_callable(each) for each in self._with_paths(options)]
        if not subject.is_variadic:
            options = by_interface(
                self._evaluator, options, self._needs, is_private(subject.function)
            )
        merged = self._context.merger.merge(options, keeps_apart=self._lacks_members)
        if takes_anything(self._hierarchy, subject.name, merged, self._needs, required):
            return ANY
        merged = union(
            with_open_items(self._hierarchy, subject.name, e, self._needs) for e in members(merged)
        )
        classes = {each.cls for each in options if isinstance(each, Instance)}
        return union(self._widened(each, len(classes) == 1) for each in members(merged))

    def _is_handed_on(self, options: Sequence[Type]) -> bool:
        """What `*args` and `**kwargs` held tells little if the function only passes them on."""
        args = self._subject.function.node.args
        if self._subject.arg is args.kwarg:
            return self._needs.members <= {"keys", "get", "pop", "setdefault", "__setitem__"}
        return bool(args.kwarg and len(options) > 1) or (
            self._subject.name == "args" and bool(args.kwarg)
        )

    def _with_paths(self, options: list[Type]) -> list[Type]:
        """Whoever takes a string or a `Path`, and calls none of its methods, takes any path."""
        text = self._instance("str")
        paths = [
            each
            for each in options
            if isinstance(each, Instance) and each.cls.name in ("Path", "PathLike")
        ]
        paths = [each for each in paths if each.cls.module.startswith(("pathlib", "os"))]
        if not paths or text not in options or self._subject.uses.members:
            return options
        return [*(e for e in options if e not in paths), self._instance("os.PathLike", text)]

    def _as_callable(self, sample: Type) -> Type:
        used = self._needs.members
        if isinstance(sample, ClassOf) and _FUNCTION.search(self._subject.name):
            return Signature(None, NEVER)
        if "__call__" not in used or any(each[:2] != "__" for each in used):
            return sample
        cls = self._hierarchy.class_of(sample)
        is_called = cls and self._hierarchy.member(cls, "__call__")
        return (
            Signature(None, NEVER)
            if is_called and isinstance(sample, Instance) and not self._subject.uses.is_type_tested
            else sample
        )

    def _lacks_members(self, base: Class) -> bool:
        own = self._subject.uses
        used = () if own.is_type_tested else own.members
        return not all(has_member(self._evaluator, base, each) for each in used)

    def _widened(self, type_: Type, is_alone: bool) -> Type:
        match type_:
            case Signature():
                return self._as_called(type_)
            case Instance(name, (Instance() as item,)) if self._needs.item_members:
                if self._hierarchy.index.cls(name).module.origin is Origin.STDLIB:
                    singular = self._subject.name.removesuffix("s")
                    items = Needs(self._needs.item_members, escapes=self._needs.escapes)
                    return Instance(name, (self._as_base(item, singular, items),))
            case Instance() if is_alone:
                return self._as_base(type_, self._subject.name, self._needs)
        return type_

    def _as_called(self, signature: Signature) -> Signature:
        """Its parameters are those that the calls in sight give it."""
        calls, result = self._needs.calls, signature.result
        # A callback's result may be anything, unless it is used or is None by design.
        if not self._needs.uses_result and (result is NONE) != bool(calls):
            result = NEVER
        seen = signature.params if isinstance(signature.params, tuple) else None
        counts = {len(call.args) for _, call in calls}
        starred = (e for _, call in calls for e in call.args if isinstance(e, ast.Starred))
        if not calls and seen is not None and result is not NEVER and all(map(is_definite, seen)):
            return Signature(seen, result)
        if len(counts) != 1 or any(starred) or any(call.keywords for _, call in calls):
            return Signature(None, result)
        count, params = counts.pop(), []
        for number in range(count):
            given = (self._evaluator.own(scope, call.args[number]) for scope, call in calls)
            known = blanked(self._evaluator.joins.detached(union(given)))
            params.append(seen[number] if known is NEVER and seen and len(seen) == count else known)
        return Signature(tuple(params), result)

    def _as_base(self, sample: Instance, name: str, needs: Needs) -> Instance:
        """The highest base that has all that is asked of it, unless a name speaks for its class."""
        hierarchy, function = self._hierarchy, self._subject.function
        cls = hierarchy.index.cls(sample.cls)
        if set(words(cls.name)) <= set(words(function.name)):
            return sample
        # The samples of several subclasses have been merged already.
        is_leaf = not hierarchy.index.survey.descendants(cls.name)
        is_told = is_leaf and bool(needs.members) and not needs.escapes
        for base in hierarchy.mro(cls)[::-1]:
            is_meant = is_named_after(name, base.name) or (
                is_told and not is_named_after(name, cls.name)
            )
            if is_meant and base.module.origin is Origin.PROJECT and self._suffices(base, needs):
                return hierarchy.as_base(sample, base) or sample
        return sample

    def _suffices(self, base: Class, needs: Needs) -> bool:
        return (
            all(self._hierarchy.fits(Instance(base.ref), each) for each in needs.declared)
            and all(has_member(self._evaluator, base, each) for each in needs.members)
            and self._context.visibility.may_name(base, self._subject.function)
        )
