"""Turn an exact type into the one that a person would write."""

from __future__ import annotations

import ast
from functools import lru_cache

from truestub.annotate.infer.joins import Joins, definite
from truestub.annotate.infer.signatures import Signatures
from truestub.annotate.infer.traits import TraitReader
from truestub.index.layout import Origin
from truestub.index.resolve import Variable, absolute_module
from truestub.index.scopes import Class, Function, Module, enclosing
from truestub.index.syntax import parameters
from truestub.model.special_methods import EXITS
from truestub.model.types import (
    ANY,
    NEVER,
    NONE,
    NOT_IMPLEMENTED,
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
_ARITHMETIC = "add sub mul matmul truediv floordiv mod divmod pow lshift rshift and xor or"
_OPERATORS = {f"__{side}{name}__" for side in ("", "r", "i") for name in _ARITHMETIC.split()}
_PROTOCOLS = "call enter aenter iter aiter next await len getitem"
_USES = {*_OPERATORS, *(f"__{name}__" for name in _PROTOCOLS.split())}
_NOT_INTERFACES = {"builtins.object", "abc.ABC"}


@lru_cache(maxsize=4)
def generator_habit(text: bytes) -> list[str]:
    """The kinds of generator that a file spells in full, and never as an iterator."""
    kinds = (each for each in ("", "Async") if f"{each}Generator[".encode() in text)
    return [f"{each}Generator" for each in kinds if f"{each}Iterator[".encode() not in text]


def _needs_overloads(function: Function, type_: Type) -> bool:
    """A union would be an error at each use, where the caller knows which member it gets."""
    options = alternatives(type_) if function.owner else []
    if function.name == "__get__":
        return len(options) > 1
    is_mixed = sum(each is not NONE for each in options) > 1
    if function.name == "__getitem__":
        return is_mixed and b"slice" in function.text
    return is_mixed and (function.name in _OPERATORS or function.name == "__getattr__")


class Finisher:
    def __init__(self, joins: Joins, signatures: Signatures, traits: TraitReader) -> None:
        self._joins, self._signatures, self._traits = joins, signatures, traits
        self.hierarchy, self._annotations = joins.hierarchy, joins.hierarchy.annotations
        self._aliases: dict[Module, dict[Type, Named]] = {}

    def result(self, function: Function, type_: Type) -> Type:
        """The annotation for a function that returns values of this type, or `Unknown`."""
        if NOT_IMPLEMENTED in walk(type_):
            return Unknown("it can return `NotImplemented`")
        if type_ is NEVER and function.name in (
            "__get__",
            "__getattr__",
            "__getattribute__",
            "__new__",
        ):
            return Unknown("`NoReturn` here would make checkers pass over all code that uses it")
        if function.name == "__getattr__" and function.parent is function.module:
            return Unknown("its result depends on the name that is asked for", "overload")
        if function.name in EXITS:
            false = Literal("False", self._annotations.instance("bool"))
            if false in members(type_) and set(members(type_)) <= {false, NONE}:
                return type_
        type_ = self._finish(type_, function)
        if not first_unknown(type_) and _needs_overloads(function, type_):
            return Unknown("its result depends on its argument, which takes overloads", "overload")
        is_generator = isinstance(type_, Instance) and type_.cls.name.endswith("Generator")
        if function.yields and is_generator and not self._traits(function).is_context_manager:
            type_ = self._plain_generator(type_, function.module)
            # A hook's result is what the protocol allows, and not what this body happens to yield.
            is_hook = function.name.startswith("__") and function.name != "__iter__"
            return (is_hook and self._named_stream(type_, function.module)) or type_
        return type_

    def sampled_result(self, function: Function, type_: Type) -> Type:
        if function.name == "__getattr__" or _needs_overloads(function, type_):
            return Unknown("its result depends on its argument, which takes overloads", "overload")
        if function.yields and isinstance(type_, Instance):
            if not self._traits(function).is_context_manager:
                type_ = self._plain_generator(type_, function.module)
        return self.loosely(function, type_)

    def loosely(self, function: Function, type_: Type) -> Type:
        """For a type that is made of samples, and may have `Any` among its parts."""
        type_ = self._fold(self._nameable(type_, function), function.module)
        unbound = (p for p in walk(type_) if isinstance(p, TypeVariable))
        return substitute(type_, {e: ANY for e in unbound if not self._is_in_scope(e, function)})

    def _named_stream(self, type_: Type, module: Module) -> Named | None:
        """The file's one alias for such a stream of values."""
        found = {
            alias
            for target, alias in self._aliases_in(module).items()
            if isinstance(target, Instance) and target.cls.name in ("Iterable", "Iterator")
            if ANY not in walk(expand(target)) and self.hierarchy.fits(type_, target)
        }
        return found.pop() if len(found) == 1 else None

    def _finish(self, type_: Type, function: Function) -> Type:
        """The type for a function's header, or `Unknown` if it holds something unspeakable."""
        if unknown := next((each for each in members(type_) if isinstance(each, Unknown)), None):
            return unknown
        type_ = self._fold(self._nameable(type_, function), function.module)
        type_ = self._fold(self._collapse_all(self._joins.widen(type_)), function.module)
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

    def _plain_generator(self, type_: Type, module: Module) -> Type:
        """`Iterator[T]` for a generator that only yields, unless the file spells them in full."""
        if not isinstance(type_, Instance) or any(arg is not NONE for arg in type_.args[1:]):
            return type_
        long, short = type_.cls.name, type_.cls.name.replace("Generator", "Iterator")
        if long in generator_habit(module.source.data):
            return type_
        return self._annotations.instance(f"typing.{short}", *type_.args[:1])

    def _collapse_all(self, type_: Type) -> Type:
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            return type_
        return self._joins.collapse(map_parts(type_, self._collapse_all))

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
                    if self._offers_all(base, type_):
                        return self._nameable(base, function)
                    break
            return Unknown(f"`{type_.cls.qualname}` cannot be named here", "unnameable")
        if isinstance(type_, Instance) and type_.cls.module != "typing":
            type_ = self._without_defaults(type_)
        if isinstance(type_, ClassOf) and isinstance(type_.instance, Instance):
            if type_.instance.cls.fullname == "builtins.object":
                return self._annotations.instance("type")
        return map_parts(type_, lambda part: self._nameable(part, function))

    def _offers_all(self, base: Instance, instance: Instance) -> bool:
        """Whether a caller can do with the base all that it can do with the class."""
        cls = self.hierarchy.index.cls(instance.cls)
        if cls.module.name == "itertools" or cls.fullname in _BY_INTERFACE:
            return True
        return self._public_members(cls) <= self._public_members(self.hierarchy.index.cls(base.cls))

    def _public_members(self, cls: Class) -> set[str]:
        names = set[str]()
        for each in self.hierarchy.mro(cls):
            names.update(each.names.bindings)
            for method in each.variants("__init__") if not each.module.is_stub else ():
                names.update(target.attr for target, _ in method.names.attributes)
        return {each for each in names if each[0] != "_" or each in _USES}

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
                for arg in parameters(scope.node):
                    declared = self._signatures.parameter(scope, arg)
                    if declared and variable in walk(expand(declared)):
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
