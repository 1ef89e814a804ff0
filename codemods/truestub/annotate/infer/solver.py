"""Decide each function's return type from its body, its relatives and Python's conventions."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from truestub.annotate.infer.bodies import body_type
from truestub.annotate.infer.expressions import Evaluator
from truestub.annotate.infer.oracle import Oracle
from truestub.annotate.infer.overrides import Relatives
from truestub.annotate.infer.tidy import Tidy
from truestub.annotate.infer.traits import TraitReader
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
    Instance,
    Literal,
    Recursive,
    SelfType,
    Type,
    TypeVariable,
    Unknown,
    alternatives,
    first_unknown,
    is_instance_of,
    members,
    substitute,
    union,
    walk,
    without,
)

# The interpreter raises TypeError for any other result, so the body need not be known.
_ENFORCED = {
    "__bool__": "bool",
    "__bytes__": "bytes",
    "__complex__": "complex",
    "__float__": "float",
    **dict.fromkeys(("__format__", "__repr__", "__str__"), "str"),
    **dict.fromkeys(("__hash__", "__index__", "__int__", "__len__", "__length_hint__"), "int"),
}
# The interpreter discards the result, so None also suits a body that is empty or only raises.
_PROCEDURES = {
    *("__init__", "__init_subclass__", "__post_init__", "__del__", "__set_name__", "__setstate__"),
    *("__set__", "__setattr__", "__setitem__", "__delete__", "__delattr__", "__delitem__"),
}
FIXED_BY_CONVENTION = frozenset((*_ENFORCED, *_PROCEDURES))
_EXITS = ("__exit__", "__aexit__")
# Deeper chains of calls would overflow the stack. The next pass starts from further down.
_MAX_DEPTH = 30


class Verdict(NamedTuple):
    """A type with the reason for it. An `Unknown` carries its own reason."""

    type: Type
    code: str = ""
    reason: str = ""


class Solver:
    """`written` holds the annotations decided so far. Tell `evaluator.memo` when it grows."""

    def __init__(
        self,
        tidy: Tidy,
        traits: TraitReader,
        relatives: Relatives,
        written: Mapping[Function, Type],
        oracle: Oracle | None,
    ) -> None:
        self.evaluator = Evaluator(tidy, traits, self.result, oracle)
        self._tidy = tidy
        self._hierarchy = tidy.hierarchy
        self._annotations = tidy.hierarchy.annotations
        self._traits = traits
        self._relatives = relatives
        self._written = written
        self._memo = self.evaluator.memo
        self._active: set[Function] = set()

    def result(self, function: Function) -> Type:
        """The function's annotation, present or to come."""
        return self._declared(function) or self.decide(function).type

    def _declared(self, function: Function) -> Type | None:
        if declared := self._annotations.returns(function):
            return declared
        self._memo.table(function)  # Whoever asks must hear of it if it gets written.
        return self._written.get(function)

    def decide(self, function: Function) -> Verdict:
        known = self._memo.table(function)
        verdict: Verdict | None = known.get("verdict")
        if verdict is None:
            if len(self._active) >= _MAX_DEPTH:
                return Verdict(Unknown("the chain of calls behind it is too long"))
            verdict = self._memo.run(function, partial(self._decide, function))
            if not _is_open(verdict.type):
                known["verdict"] = verdict
        return verdict

    def _decide(self, function: Function) -> Verdict:
        traits = self._traits(function)
        if function.module.is_stub:
            return Verdict(Unknown(f"the stub of `{function.qualname}` gives no return type"))
        if self._traits.is_overloaded(function):
            return Verdict(Unknown("its overloads decide its type", "overload"))
        own = self._closed(self._body(function), function)
        if verdict := self._by_convention(function, own):
            return verdict
        if not _is_open(own) and (verdict := self._inherited(function, own)):
            return verdict
        others = self._overriding(function)
        type_ = self._closed(union((own, *others)), function)
        if _is_open(type_):
            return Verdict(type_)
        if type_ is NEVER and (bases := self._relatives.overridden(function)):
            return self._like_base(function, bases[0])
        if traits.is_placeholder and not first_unknown(type_):
            if problem := self._placeholder_problem(function, type_, others):
                return Verdict(Unknown(problem, "placeholder"))
        finished = self._finish(function, type_)
        if others and (traits.is_placeholder or finished != self._finish(function, own)):
            return Verdict(finished, "overrides", "the type admits what its overrides return")
        return Verdict(finished, *_describe(function, finished))

    def _body(self, function: Function) -> Type:
        """What the body contributes. A placeholder contributes nothing."""
        known = self._memo.table(function)
        type_: Type | None = known.get("body")
        if type_ is not None:
            return type_
        if function in self._active:
            return Recursive(function.ref)
        if self._traits(function).is_placeholder:
            return NEVER
        self._active.add(function)
        try:
            type_ = self._memo.run(function, partial(body_type, self.evaluator, function))
        finally:
            self._active.remove(function)
        if function.name.startswith("__") and function.name.endswith("__"):
            type_ = without(type_, NOT_IMPLEMENTED)
        known["body"] = type_
        return type_

    def _closed(self, type_: Type, function: Function) -> Type:
        """Resolve recursion: a body that returns its own result adds nothing by that."""
        seen: set[Recursive] = set()
        pending = list(members(type_))
        kept: list[Type] = []
        for member in pending:
            if (
                not isinstance(member, Recursive)
                or self._hierarchy.index.function(member.function) in self._active
            ):
                kept.append(member)
            elif member not in seen:
                seen.add(member)
                own_self = (
                    SelfType(function.owner.ref) if function.owner and member.is_direct else None
                )
                pending += members(
                    substitute(
                        self._body(self._hierarchy.index.function(member.function)), {}, own_self
                    )
                )
        parts = [
            part for member in kept if not isinstance(member, Recursive) for part in walk(member)
        ]
        is_relative = any(isinstance(part, SelfType | TypeVariable) for part in parts)
        if (
            any(isinstance(part, Recursive) for part in parts)
            or (seen and not kept)
            or (is_relative and not all(each.is_direct for each in seen))
        ):
            return Unknown(f"the result of `{function.name}` depends on itself")
        return union(kept)

    def _by_convention(self, function: Function, own: Type) -> Verdict | None:
        traits, name = self._traits(function), function.name
        if function.owner is None or function.yields:
            return None
        if (name in _PROCEDURES or traits.is_accessor) and own in (NEVER, NONE):
            return Verdict(NONE, "convention", "the result of such a method is not used")
        if name in _ENFORCED and not function.is_async and traits.keeps_result:
            enforced = self._annotations.instance(_ENFORCED[name])
            known = union(
                each for each in members(own) if not isinstance(each, Unknown | Recursive)
            )
            if self._hierarchy.fits(without(known, ANY), enforced):
                reason = f"Python requires {_ENFORCED[name]} from `{name}`"
                return Verdict(enforced, "convention", reason)
        return None

    def _inherited(self, function: Function, own: Type) -> Verdict | None:
        """The annotation of the nearest overridden method that has one."""
        bases = self._relatives.overridden(function)
        base = next((each for each in bases if self._declared(each)), None)
        if base is None or self._traits.is_overloaded(base) or not self._is_alike(function, base):
            return None
        declared = self._seen_from(function, base, self.result(base))
        if declared is None or first_unknown(declared):
            return None
        if declared is NEVER or ANY in alternatives(declared) or is_instance_of(declared, "object"):
            return None
        if first_unknown(own) or ANY in alternatives(own):
            return None
        if not self._hierarchy.fits(own, declared):
            if any(isinstance(part, TypeVariable) for part in walk(own)) or ANY in walk(own):
                return None
            if any(self._is_protocol(part) for part in walk(declared)):
                return None  # It may fit by its structure, which is not compared.
            detail = f"what it returns does not fit the annotation of `{base.qualname}`"
            return Verdict(Unknown(detail, "override-conflict"))
        if base.module.origin is Origin.STDLIB and self._says_more(function, own, base, declared):
            return None
        if function.name in _EXITS and own is not NEVER:
            return None  # `bool` would tell checkers that this manager may swallow errors.
        return Verdict(declared, "inherited", f"it overrides `{base.qualname}`, and its body fits")

    def _says_more(self, function: Function, own: Type, base: Function, declared: Type) -> bool:
        """Typeshed types `copy` or `__reduce__` for any subclass. Callers rely on the real type."""
        if first_unknown(self._finish(function, own)) or own is NEVER:
            return False
        nominal = self._hierarchy.nominal(own)
        is_own_kind = (
            nominal is not None
            and self._hierarchy.index.cls(nominal.cls).module.origin is Origin.PROJECT
        )
        is_vague = ANY in walk(declared) or base.fullname == "builtins.object.__dir__"
        return is_vague or (is_own_kind and function.name != "__iter__")

    def _is_protocol(self, type_: Type) -> bool:
        return (
            isinstance(type_, Instance)
            and self._hierarchy.header(self._hierarchy.index.cls(type_.cls)).is_protocol
        )

    def _like_base(self, function: Function, base: Function) -> Verdict:
        """A method that never returns, or is a placeholder, keeps to its base's type."""
        type_ = self.result(base) if self._is_alike(function, base) else None
        type_ = type_ and self._seen_from(function, base, type_)
        if type_ is None or first_unknown(type_) or ANY in alternatives(type_) or _is_open(type_):
            detail = f"its body says nothing, and the type of `{base.qualname}` is unknown"
            return Verdict(Unknown(detail, "placeholder"))
        return Verdict(type_, "inherited", f"it overrides `{base.qualname}`")

    def _seen_from(self, function: Function, base: Function, type_: Type) -> Type | None:
        assert function.owner is not None
        return self.evaluator.calls.seen_from(type_, base.owner, SelfType(function.owner.ref))

    def _is_alike(self, function: Function, other: Function) -> bool:
        """Whether the two annotations mean the same to a caller."""

        def shape(each: Function) -> tuple[bool, ...]:
            traits = self._traits(each)
            is_coroutine = each.is_async and not each.yields
            return (is_coroutine, traits.is_property, traits.is_context_manager)

        return shape(function) == shape(other)

    def _overriding(self, function: Function) -> list[Type]:
        overriders = self._relatives.overriders(function)
        types = [self._override(function, *member) for member in overriders.members]
        for path in overriders.unreadable:
            detail = f"{path.name} may override it, and cannot be parsed"
            types.append(Unknown(detail, "override-unknown"))
        return types

    def _override(self, function: Function, subclass: Class | None, symbol: Symbol) -> Type:
        type_: Type | None = None
        if isinstance(symbol, Function) and self._is_alike(function, symbol):
            same = self._traits(symbol).keeps_result == self._traits(function).keeps_result
            if not self._traits.is_overloaded(symbol):
                type_ = self._declared(symbol) or self._closed(self._body(symbol), symbol)
            if type_ is NEVER and self._traits(symbol).is_empty:
                type_ = NEVER if self._traits(symbol).is_abstract else NONE
            if not same and type_ not in (NONE, NEVER):
                type_ = None
        elif isinstance(symbol, Variable) and self._traits(function).is_property:
            type_ = self.evaluator.variables.class_variable(symbol)
        if type_ and subclass and function.owner:
            type_ = self._lifted(type_, subclass, function.owner)
        if type_ is None or first_unknown(type_) or ANY in alternatives(type_):
            name = symbol.fullname
            return Unknown(
                f"`{name}` can stand in for it, and its type is unknown", "override-unknown"
            )
        return type_

    def _lifted(self, type_: Type, subclass: Class, owner: Class) -> Type | None:
        """An override's type in the terms of the base class."""
        view = self._hierarchy.as_base(self._hierarchy.own_instance(subclass), owner)
        bound = self._hierarchy.arguments(view) if view else {}
        back = {value: param for param, value in bound.items() if isinstance(value, TypeVariable)}
        if any(isinstance(part, TypeVariable) and part not in back for part in walk(type_)):
            return None
        return substitute(type_, dict(back.items()), SelfType(owner.ref))

    def _placeholder_problem(
        self, function: Function, type_: Type, others: list[Type]
    ) -> str | None:
        owner = function.owner
        if owner and self._hierarchy.header(owner).is_protocol:
            return "a Protocol member speaks for classes that need not derive from it"
        if type_ is NEVER:
            return "its body is a placeholder, and no override says what it returns"
        if not self._traits(function).is_abstract and NONE not in alternatives(type_):
            return "its empty body returns None, while its overrides return values"
        if owner and self._hierarchy.header(owner).params and type_ is not NONE:
            if len({self._tidy.widen(each) for each in others} - {NEVER}) > 1 or len(others) < 2:
                return "in a generic class, its type may be one of the type parameters"
        return None

    def _finish(self, function: Function, type_: Type) -> Type:
        if NOT_IMPLEMENTED in walk(type_):
            return Unknown("it can return `NotImplemented`")
        if type_ is NEVER and function.name in ("__getattr__", "__new__"):
            return Unknown("`NoReturn` here would make checkers pass over all code that uses it")
        if function.name in _EXITS:
            false = Literal("False", self._annotations.instance("bool"))
            if false in members(type_) and set(members(type_)) <= {false, NONE}:
                return type_
        type_ = self._tidy.finish(type_, function)
        is_generator = isinstance(type_, Instance) and type_.cls.name.endswith("Generator")
        if function.yields and is_generator and not self._traits(function).is_context_manager:
            return self._tidy.plain_generator(type_, function.module)
        return type_


def _is_open(type_: Type) -> bool:
    return any(isinstance(member, Recursive) for member in members(type_))


def _describe(function: Function, type_: Type) -> tuple[str, str]:
    if function.yields:
        return "generator", "it is a generator, and all that it yields is known"
    if type_ is NEVER:
        return "never-returns", "every path raises, exits or loops for ever"
    if type_ is NONE:
        return "no-value", "no path returns a value"
    return "returned-values", "the type of every returned value is known"
