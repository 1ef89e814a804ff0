"""Compare the decorators that only checkers act on, and metaclasses. All of these are warnings."""

from __future__ import annotations

import ast

from truestub.check.compare.bases import has_unknown_base
from truestub.check.compare.context import Context
from truestub.check.findings import Site
from truestub.check.runtime.callables import is_binder_metaclass
from truestub.check.runtime.objects import Object, RuntimeClass
from truestub.check.stubs.declarations import Declared, decorators
from truestub.index.scopes import Class, Function

_CODES = {
    "abstractmethod": "missing-abstract",
    "deprecated": "missing-deprecated",
    "final": "missing-final",
}


def compare_function_marks(
    context: Context, site: Site, declared: Declared, member: Object
) -> None:
    own = {"abstractmethod" if each.startswith("abstract") else each for each in declared.marks}
    _compare_marks(context, site, own, member)


def compare_class_marks(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    own = decorators(context.index, cls)
    if not actual.is_subclassable and "final" not in own:
        context.report(site, "missing-final", "lacks `@final`", "cannot be subclassed")
    else:
        _compare_marks(context, site, own, actual.as_object)
    _compare_metaclass(context, site, cls, actual)


def compare_checker_only(
    context: Context, site: Site, own: Class | Function, member: Object
) -> None:
    cls = member.as_class
    is_alike = bool(cls and cls.name == own.name) if isinstance(own, Class) else member.is_callable
    if is_alike and "type_check_only" in decorators(context.index, own):
        context.report(site, "exists-at-runtime", "has `@type_check_only`", "has it too")


def _compare_marks(context: Context, site: Site, own: set[str], member: Object) -> None:
    for mark in sorted(set(member.ask("marks")) - own):
        context.report(site, _CODES[mark], f"lacks `@{mark}`", "has it")


def _compare_metaclass(context: Context, site: Site, cls: Class, actual: RuntimeClass) -> None:
    keywords = ((each, k) for each in context.hierarchy.mro(cls) for k in each.node.keywords)
    holder, written = next(((e, k.value) for e, k in keywords if k.arg == "metaclass"), (cls, None))
    named = context.index.resolve(holder.parent, written) if written else None
    own, found = (
        context.bridge.running(named) if isinstance(named, Class) else None,
        actual.metaclass,
    )
    # A stub needs `ABCMeta` to have abstract methods, and gets it from many a protocol.
    if written and holder is cls and own and own not in found.mro and own.name != "ABCMeta":
        said = f"has the metaclass `{ast.unparse(written)}`"
        context.report(site, "wrong-metaclass", said, f"has `{found.qualname}`")
    elif not written and is_worth_naming(found) and not has_unknown_base(context, cls):
        if all(base.metaclass is not found for base in actual.bases):
            context.report(site, "wrong-metaclass", "has no metaclass", f"has `{found.qualname}`")


def is_worth_naming(metaclass: RuntimeClass) -> bool:
    is_plumbing = metaclass.module in ("builtins", "abc") or is_binder_metaclass(metaclass)
    return not is_plumbing and not metaclass.name.startswith("_")
