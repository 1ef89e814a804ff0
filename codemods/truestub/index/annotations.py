"""Read the annotations that authors wrote, in source and stubs, into type expressions."""

from __future__ import annotations

import ast

from truestub.index.layout import Origin
from truestub.index.resolve import Index, Symbol, Variable, full_name
from truestub.index.scopes import Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import dotted, is_constant, subscript_items, type_parameters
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
    Unknown,
    expand,
    first_unknown,
    substitute,
    union,
    walk,
)

# The capitalised aliases in `typing`, and the classes that they stand for.
TYPING_ALIASES = {
    "ChainMap": "collections.ChainMap",
    "Counter": "collections.Counter",
    "DefaultDict": "collections.defaultdict",
    "Deque": "collections.deque",
    "Dict": "builtins.dict",
    "FrozenSet": "builtins.frozenset",
    "List": "builtins.list",
    "OrderedDict": "collections.OrderedDict",
    "Set": "builtins.set",
    "Tuple": "builtins.tuple",
    "Type": "builtins.type",
}
_SPECIAL: dict[str, Type] = {
    "typing.Any": ANY,
    "typing.Never": NEVER,
    "typing.NoReturn": NEVER,
    "types.NoneType": NONE,
    "types.NotImplementedType": NOT_IMPLEMENTED,
    "builtins._NotImplementedType": NOT_IMPLEMENTED,
}
_WRAPPERS = {
    *(f"typing.{name}" for name in ("Annotated", "ClassVar", "Final", "NotRequired", "Required")),
    *("typing.ReadOnly", "dataclasses.InitVar"),
}
_TYPE_VARIABLE_MAKERS = {"typing.TypeVar", "typing.ParamSpec"}


class Annotations:
    def __init__(self, index: Index) -> None:
        self.index = index
        self._variables: dict[Variable, Type] = {}
        self._classes: dict[str, Class] = {}
        self._returns: dict[Function, Type] = {}

    def instance(self, name: str, *args: Type) -> Instance:
        """An instance of a standard class, such as `int` or `typing.Iterator`."""
        if name not in self._classes:
            self._classes[name] = self.index.stdlib_class(name)
        return Instance(self._classes[name].ref, args)

    def assume(self, variable: Variable, meaning: Type) -> None:
        """For one that is yet to be declared, with a name that is yet to be imported."""
        self._variables[variable] = meaning

    def constant(self, value: object) -> Type:
        if value is None:
            return NONE
        if isinstance(value, int | str | bytes):
            # repr() refuses an integer of more than 4,300 digits.
            text = hex(value) if isinstance(value, int) and abs(value) > 2**64 else repr(value)
            return Literal(text, self.instance(type(value).__name__))
        if isinstance(value, float | complex):
            return self.instance(type(value).__name__)
        return Unknown("`...` is a placeholder value")

    def default(self, variable: TypeVariable) -> Type | None:
        symbol = self.index.variable(variable.symbol)
        if declared := type_parameters(symbol.scope.node).get(symbol.name):
            given = getattr(declared, "default_value", None)
            return self.read(symbol.scope, given, in_header=True) if given else None
        call = symbol.bindings[0].value
        keywords = call.keywords if isinstance(call, ast.Call) else ()
        node = next((each.value for each in keywords if each.arg == "default"), None)
        return self.read(symbol.scope, node) if node else None

    def returns(self, function: Function) -> Type | None:
        if function.node.returns is None:
            return None
        if function not in self._returns:
            self._returns[function] = self.read(function, function.node.returns, in_header=True)
        return self._returns[function]

    def read(self, scope: Scope, node: ast.expr, in_header: bool = False) -> Type:
        """The type that `node` means. `in_header` says that it stands in the scope's own header."""

        def read(inner: ast.expr) -> Type:
            match inner:
                case ast.Constant(value=None):
                    return NONE
                case ast.Constant(value=str(text)):
                    try:
                        return read(ast.parse(f"({text}\n)", mode="eval").body)
                    except (SyntaxError, ValueError):
                        pass
                case ast.BinOp(left, ast.BitOr(), right):
                    return union((read(left), read(right)))
                case ast.Name() | ast.Attribute():
                    return self.of_symbol(self._resolve(scope, inner, in_header), scope)
                case ast.Subscript(value=head):
                    symbol = self._resolve(scope, head, in_header)
                    return subscripted(symbol, subscript_items(inner))
            return Unknown("an annotation that it relies on is not understood")

        def subscripted(symbol: Symbol | None, items: list[ast.expr]) -> Type:
            name = full_name(symbol)
            if name == "typing.Literal":
                return union(literal(item) for item in items)
            if name in _WRAPPERS and items:
                return read(items[0])
            if name in ("typing.Union", "typing.Optional"):
                return union([*map(read, items), NONE if name == "typing.Optional" else NEVER])
            if name in ("typing.TypeGuard", "typing.TypeIs"):
                return self.instance("bool")
            if name == "typing.Callable" and len(items) == 2:
                if isinstance(items[0], ast.List):
                    return Signature(tuple(map(read, items[0].elts)), read(items[1]))
                spec = read(items[0])
                return Signature(spec if isinstance(spec, TypeVariable) else None, read(items[1]))
            if name in ("builtins.tuple", "typing.Tuple"):
                if len(items) == 2 and is_constant(items[1], ...):
                    return self.instance("tuple", read(items[0]))
                return FixedTuple(tuple(map(read, items)))
            return self.applied(self.of_symbol(symbol, scope), [read(item) for item in items])

        def literal(item: ast.expr) -> Type:
            match item:
                case ast.Constant(value):
                    return self.constant(value)
                case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                    return self.constant(-number)
                case ast.Attribute(owner, member):
                    if isinstance(cls := self._resolve(scope, owner, in_header), Class):
                        return Literal(member, Instance(cls.ref))
            return read(item)

        return read(node)

    def _resolve(self, scope: Scope, node: ast.expr, in_header: bool) -> Symbol | None:
        if in_header and scope.parent is not None:
            own = scope.names.bindings.get(dotted(node) or "") if _is_generic(scope) else None
            if not own or own[0].kind is not Kind.TYPE_PARAMETER:
                scope = scope.parent
        symbol = self.index.resolve(scope, node)
        # In `def list(self) -> list[str]` or `date: date`, the member is not what is meant.
        is_member = isinstance(symbol, Function) or (
            isinstance(symbol, Variable) and isinstance(self.of_symbol(symbol, scope), Unknown)
        )
        if isinstance(scope, Class) and (is_member or symbol is None):
            return self.index.resolve(scope.parent, node)
        return symbol

    def applied(self, head: Type, args: list[Type]) -> Type:
        """`head[args]` for a generic class or alias."""
        if isinstance(head, Instance):
            if head.cls.fullname == "builtins.type" and len(args) == 1:
                return ClassOf(args[0])
            return Instance(head.cls, tuple(args))
        if isinstance(head, Named):
            target = expand(head.target)
            free = dict.fromkeys(part for part in walk(target) if isinstance(part, TypeVariable))
            if len(free) == len(args):
                return substitute(target, dict(zip(free, args, strict=True)))
        return first_unknown(head) or Unknown("a generic type that it relies on is not understood")

    def of_symbol(self, symbol: Symbol | None, scope: Scope) -> Type:
        """The type that a bare name means in an annotation."""
        name = full_name(symbol)
        if name in _SPECIAL:
            return _SPECIAL[name]
        if name.startswith("typing."):
            short = name.removeprefix("typing.")
            if short in TYPING_ALIASES:
                return self.instance(TYPING_ALIASES[short])
            if short == "LiteralString":
                return self.instance("str")
            if short == "Callable":
                return Signature(None, ANY)
            owner = next((each for each in enclosing(scope) if isinstance(each, Class)), None)
            if short == "Self" and owner:
                return SelfType(owner.ref)
        if isinstance(symbol, Class):
            return Instance(symbol.ref)
        if isinstance(symbol, Variable):
            if symbol not in self._variables:
                # A recursive alias meets this entry, and stays a name there.
                self._variables[symbol] = Named(symbol.ref, ANY)
                self._variables[symbol] = self._of_variable(symbol)
            return self._variables[symbol]
        return Unknown(f"the type `{name}` cannot be found" if name else "a type cannot be found")

    def _of_variable(self, symbol: Variable) -> Type:
        unknown = Unknown(f"`{symbol.name}` is not understood as a type")
        bindings = [each for each in symbol.bindings if each.checker_only] or symbol.bindings
        binding, scope = bindings[0], symbol.scope
        if binding.kind is Kind.TYPE_PARAMETER:
            return TypeVariable(symbol.ref)
        value = binding.value
        is_ambiguous = len(bindings) > 1 and not scope.module.is_stub
        if binding.kind is not Kind.ASSIGNMENT or value is None or is_ambiguous:
            return unknown
        if binding.annotation is not None:
            if full_name(self.index.resolve(scope, binding.annotation)) != "typing.TypeAlias":
                return unknown
        elif isinstance(value, ast.Constant):
            return unknown
        if isinstance(value, ast.Call):
            maker = full_name(self.index.resolve(scope, value.func))
            if maker in _TYPE_VARIABLE_MAKERS:
                flags = (each.arg for each in value.keywords if is_constant(each.value, True))
                return TypeVariable(symbol.ref, "contravariant" in flags)
            if maker == "typing.NewType" and len(value.args) == 2:
                return Named(symbol.ref, self.read(scope, value.args[1]), is_new_type=True)
            if maker in ("collections.namedtuple", "typing.NamedTuple"):
                return Named(symbol.ref, self.instance("tuple", ANY), is_new_type=True)
            return unknown
        target = self.read(scope, value)
        if isinstance(target, Unknown | TypeVariable):
            return target
        # Typeshed's aliases do not exist at run time, and a local alias cannot be imported.
        is_typesheds = scope.module.origin is Origin.STDLIB and scope.module.name != "wsgiref.types"
        if is_typesheds or not isinstance(scope, Module):
            return target
        return Named(symbol.ref, target)


def _is_generic(scope: Scope) -> bool:
    return bool(getattr(scope.node, "type_params", None))
