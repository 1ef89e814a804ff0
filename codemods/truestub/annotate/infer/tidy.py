"""Turn an exact type into the one that a person would write."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Variable, absolute_module
from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.index.syntax import parameters
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Named,
    SelfType,
    Signature,
    Type,
    TypeVariable,
    Union,
    Unknown,
    alternatives,
    expand,
    first_unknown,
    is_instance_of,
    map_parts,
    members,
    substitute,
    union,
    walk,
)

# People name these by what they offer, not by their class.
_BY_INTERFACE = {
    *(f"builtins.{name}" for name in ("enumerate", "filter", "map", "reversed", "zip")),
    *(f"_collections_abc.dict_{name}" for name in ("items", "keys", "values")),
    *("types.AsyncGeneratorType", "types.CoroutineType", "types.GeneratorType"),
}
_NOT_INTERFACES = {"builtins.object", "abc.ABC"}


def definite(type_: Type) -> Type:
    """A value that is merely `Any` tells as little as an unknown one."""
    return Unknown("one of its values is of type `Any`") if ANY in alternatives(type_) else type_


class Tidy:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self._annotations = hierarchy.annotations
        self._aliases: dict[Module, dict[Type, Named]] = {}

    def join(self, types: Iterable[Type]) -> Type:
        """One wide, collapsed type for values that end up in the same place."""
        return self.collapse(self.widen(union(map(definite, types))))

    def widen(self, type_: Type) -> Type:
        """Replace literals by their classes. In a declared `list[Literal[...]]` they must stay."""
        if isinstance(type_, Literal):
            return type_.base
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            options = [each for arg in type_.args for each in members(arg) if each is not NONE]
            is_mixed = len(type_.args) == 1 and not all(isinstance(o, Literal) for o in options)
            return (
                map_parts(type_, self.widen)
                if is_mixed or is_instance_of(type_, "tuple")
                else type_
            )
        if isinstance(type_, Signature):
            return Signature(type_.params, self.widen(type_.result))
        return map_parts(type_, self.widen)

    def collapse(self, type_: Type) -> Type:
        """Drop the members of a union that another member covers, and merge those of one shape."""
        if not isinstance(type_, Union):
            return type_
        kept: list[Type] = []
        for member in type_.members:
            if any(self._covers(other, member) for other in kept):
                continue
            kept = [other for other in kept if not self._covers(member, other)]
            for position, other in enumerate(kept):
                if merged := self._merge(other, member):
                    kept[position] = merged
                    break
            else:
                kept.append(member)
        return union(self._by_common_base(kept))

    def _covers(self, wide: Type, narrow: Type) -> bool:
        return wide is not ANY and not first_unknown(narrow) and self.hierarchy.fits(narrow, wide)

    def _merge(self, first: Type, second: Type) -> Type | None:
        match first, second:
            case FixedTuple(left), FixedTuple(right) if len(left) == len(right):
                pairs = list(zip(left, right, strict=True))
                # In `tuple[str, str] | tuple[None, None]` the items go together.
                if len(pairs) > 1 and (NONE,) * len(pairs) in (left, right):
                    return None
                return FixedTuple(tuple(a if a == b else self.join((a, b)) for a, b in pairs))
            case FixedTuple(left), FixedTuple(right):
                item = self.join((*left, *right))
                return (
                    self._annotations.instance("tuple", item) if len(members(item)) == 1 else None
                )
            case Instance(cls, left), Instance(other, right) if cls == other:
                if cls.module == "typing" and len(left) == len(right):
                    return Instance(cls, tuple(map(self.join, zip(left, right, strict=True))))
            case Instance(cls), Instance(other) if "Iterator" in (cls.name, other.name):
                iterable = self._annotations.instance("typing.Iterable").cls
                view = self.hierarchy.as_base(first, self.hierarchy.index.cls(iterable))
                if (
                    view
                    and view.args
                    and view == self.hierarchy.as_base(second, self.hierarchy.index.cls(iterable))
                ):
                    return view
        return None

    def _by_common_base(self, types: list[Type]) -> list[Type]:
        """Three or more relatives read better as the class that they share."""
        classes = [each for each in types if isinstance(each, Instance) and not each.args]
        if len(classes) < 3 or len(classes) < len([each for each in types if each is not NONE]):
            return types
        for base in self.hierarchy.mro(self.hierarchy.index.cls(classes[0].cls)):
            if base.module.origin is Origin.STDLIB or self.hierarchy.header(base).params:
                continue
            if all(
                self.hierarchy.is_subclass(self.hierarchy.index.cls(each.cls), base)
                for each in classes
            ):
                return [Instance(base.ref), *(each for each in types if each is NONE)]
        return types

    def finish(self, type_: Type, function: Function) -> Type:
        """The type for a function's header, or `Unknown` if it holds something unspeakable."""
        type_ = self._fold(self._nameable(type_, function), function.module)
        type_ = self._fold(self._collapse_all(self.widen(type_)), function.module)
        if unknown := first_unknown(type_):
            return unknown
        if ANY in alternatives(type_) or is_instance_of(type_, "object"):
            return Unknown("a returned value is declared only as `Any` or `object`")
        for part in walk(type_):
            if isinstance(part, Union) and ANY in part.members:
                return definite(part)
            if part == FixedTuple(()) or (isinstance(part, Instance) and part.args[:1] == (NEVER,)):
                return Unknown("it gives an empty collection, whose element type is unknown")
            if isinstance(part, TypeVariable) and not self._is_in_scope(part, function):
                return Unknown(f"the type variable `{part.symbol.name}` is not bound here")
        return type_

    def plain_generator(self, type_: Type, module: Module) -> Type:
        """`Iterator[T]` for a generator that only yields, unless the file spells them in full."""
        if not isinstance(type_, Instance) or any(arg is not NONE for arg in type_.args[1:]):
            return type_
        long, short = type_.cls.name, type_.cls.name.replace("Generator", "Iterator")
        text = module.source.data
        if f"{long}[".encode() in text and f"{short}[".encode() not in text:
            return type_
        return self._annotations.instance(f"typing.{short}", *type_.args[:1])

    def _collapse_all(self, type_: Type) -> Type:
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            return type_
        return self.collapse(map_parts(type_, self._collapse_all))

    def _nameable(self, type_: Type, function: Function) -> Type:
        """Replace each class that cannot or should not be named here by its nearest base."""
        if isinstance(type_, SelfType) and not self._allows_self(
            self.hierarchy.index.cls(type_.cls), function
        ):
            type_ = self.hierarchy.own_instance(self.hierarchy.index.cls(type_.cls))
        if isinstance(type_, Instance) and not self._has_name(
            self.hierarchy.index.cls(type_.cls), function
        ):
            for base in filter(
                None, (*self.hierarchy.ancestors(type_), self.hierarchy.as_iterator(type_))
            ):
                if base.cls.fullname not in _NOT_INTERFACES and self._has_name(
                    self.hierarchy.index.cls(base.cls), function
                ):
                    return self._nameable(base, function)
            return Unknown(f"`{type_.cls.qualname}` cannot be named here", "unnameable")
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            type_ = self._without_defaults(type_)
        if isinstance(type_, ClassOf) and isinstance(type_.instance, Instance):
            if type_.instance.cls.fullname == "builtins.object":
                return self._annotations.instance("type")
        return map_parts(type_, lambda part: self._nameable(part, function))

    def _without_defaults(self, instance: Instance) -> Instance:
        """Stubs give some classes more parameters than people write, or than Python accepts."""
        args = list(instance.args)
        params = (
            self.hierarchy.header(self.hierarchy.index.cls(instance.cls)).params if args else ()
        )
        while args and len(args) <= len(params):
            param = params[len(args) - 1]
            default = self._annotations.default(param) if isinstance(param, TypeVariable) else None
            if (
                default is None
                or substitute(default, self.hierarchy.arguments(instance)) != args[-1]
            ):
                break
            args.pop()
        return Instance(instance.cls, tuple(args))

    def _allows_self(self, cls: Class, function: Function) -> bool:
        owner = next((each for each in enclosing(function) if isinstance(each, Class)), None)
        return owner is cls and not self.hierarchy.derives_from(cls, "builtins.type")

    def _has_name(self, cls: Class, function: Function) -> bool:
        homes = [each for each in enclosing(cls) if isinstance(each, Function)]
        if homes:
            return homes[0] in enclosing(function.parent)
        if cls.module.origin is Origin.PROJECT:
            return True
        is_iterator = cls.module.name == "itertools" or cls.fullname in _BY_INTERFACE
        return not is_iterator and not cls.name.startswith("_")

    def _is_in_scope(self, variable: TypeVariable, function: Function) -> bool:
        for scope in enclosing(function):
            if isinstance(scope, Class) and variable in self.hierarchy.header(scope).params:
                return True
            if isinstance(scope, Function):
                for annotation in filter(None, (arg.annotation for arg in parameters(scope.node))):
                    declared = self._annotations.read(scope, annotation, in_header=True)
                    if variable in walk(expand(declared)):
                        return True
        return False

    def _fold(self, type_: Type, module: Module) -> Type:
        """Use the file's aliases for the types that they stand for."""
        if not isinstance(type_, Union | FixedTuple | Signature) and not (
            isinstance(type_, Instance) and type_.args
        ):
            return type_
        aliases = self._aliases_in(module)
        if not aliases:
            return type_
        expanded = expand(type_)
        if alias := aliases.get(type_) or aliases.get(expanded):
            return alias
        parts = [each for each in members(expanded) if each is not NONE]
        # An alias that covers a long union reads better than the union.
        for target, alias in aliases.items() if len(parts) > 2 else ():
            if isinstance(target, Union) and self.hierarchy.fits(union(parts), target):
                return union((alias, NONE if NONE in members(expanded) else NEVER))
        options = members(expanded)
        for target, alias in aliases.items():
            if isinstance(target, Union) and set(target.members) < set(options):
                rest = union(each for each in options if each not in target.members)
                return union((alias, self._fold(rest, module)))
        return map_parts(type_, lambda part: self._fold(part, module))

    def _aliases_in(self, module: Module) -> dict[Type, Named]:
        if module not in self._aliases:
            found: dict[Type, list[Named]] = {}
            for name in module.names.bindings:
                if alias := self._alias(module, name):
                    for form in (expand(alias), alias.target):  # They differ if it is recursive.
                        found.setdefault(form, []).append(alias)
            # Of two aliases for one type, only the author knows which is meant.
            self._aliases[module] = {
                target: aliases[0]
                for target, aliases in found.items()
                if len(set(aliases)) == 1 and not first_unknown(target)
            }
        return self._aliases[module]

    def _alias(self, module: Module, name: str) -> Named | None:
        index = self.hierarchy.index
        binding = module.names.bindings[name][0]
        if imported := binding.imported:
            # Loading every imported module would be slow, so rule out most names by sight.
            package = absolute_module(imported, module).partition(".")[0]
            original = (imported.name or "").lstrip("_")
            if package != module.name.partition(".")[0] or not original[:1].isupper():
                return None
            if (imported.name or "").encode() in index.survey.class_names:
                return None
        elif not isinstance(binding.value, ast.Subscript | ast.BinOp) and not binding.annotation:
            return None
        symbol = index.own(module, name)
        alias = (
            self._annotations.of_symbol(symbol, module) if isinstance(symbol, Variable) else None
        )
        if not isinstance(alias, Named) or alias.is_new_type:
            return None
        return None if any(isinstance(p, TypeVariable) for p in walk(expand(alias))) else alias
