"""What a name in a stub is called in a source file."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from truestub.annotate.copied.likeness import last_name, plainly, unquoted
from truestub.annotate.copied.stubs.declarations import ClashError, Declarations
from truestub.annotate.copied.stubs.files import Declared, StubFiles
from truestub.emit.copying import Meaning, Resolver
from truestub.emit.forms import SINCE
from truestub.emit.names import ABC_NAMES, Reference, UnnameableError
from truestub.emit.speller import Sketch, Speller
from truestub.index.hierarchy import Hierarchy
from truestub.index.paths import Nameable
from truestub.index.resolve import Variable
from truestub.index.scopes import Class, Function, Kind, Module, Scope
from truestub.index.syntax import dotted, subscript_items
from truestub.model.types import Named, TypeVariable

INCOMPLETE = "_typeshed.Incomplete"
_CLASS_MAKERS = ("Enum", "Flag", "IntEnum", "IntFlag", "StrEnum", "TypedDict")


class StubNames:
    def __init__(
        self, hierarchy: Hierarchy, speller: Callable[[Module], Speller], files: StubFiles
    ) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self._speller, self._files = speller, files
        self._declarations = Declarations(hierarchy, speller, self.resolver)

    def resolver(self, scope: Scope) -> Resolver:
        return partial(self._meaning, scope)

    def is_incomplete(self, stub: Function, annotation: ast.expr) -> bool:
        """Whether it is `Incomplete`, or a union with that."""
        return self.has_incomplete(stub, _members(annotation))

    def has_incomplete(self, stub: Function, nodes: Iterable[ast.AST]) -> bool:
        names = filter(None, map(dotted, nodes))
        return any(self._files.locate(stub, each) == INCOMPLETE for each in names)

    def _meaning(self, scope: Scope, name: str, sketch: Sketch) -> Meaning:
        found = self._files.locate(scope, name)
        if own := self._class_variable(scope, name, sketch.place):
            return _extended(own, found.rest if isinstance(found, Declared) else ())
        if isinstance(found, str):
            return self._outside(found, sketch)
        if found.binding.kind is Kind.TYPE_PARAMETER:
            raise UnnameableError(f"`{found.name}` is a `[T]` type parameter, which is not copied")
        home = found.binding.scope
        if isinstance(home, Module) and self._files.modules.get(home.name) is not home:
            if not found.is_type_variable:
                return self._outside(".".join((home.name, found.name, *found.rest)), sketch)
        return _extended(self._declared(found, sketch), found.rest)

    def _outside(self, name: str, sketch: Sketch) -> Meaning:
        place = sketch.place
        names, (home, _, last) = self._speller(place.module).names, name.rpartition(".")
        if name == INCOMPLETE:
            home, last = "typing", "Any"
        is_typing = home in ("typing", "typing_extensions")
        if (is_typing and last in SINCE) or (home == "collections.abc" and last in ABC_NAMES):
            return Meaning(names.typing(last, place), value=f"typing.{last}")
        parts = name.split(".")
        for cut in () if is_typing else range(len(parts) - 1, 0, -1):
            module = self._index.module(".".join(parts[:cut]), place.module)
            symbol = self._index.attribute(module, parts[cut])
            if isinstance(symbol, Class | Variable):
                if made_up := self._made_up(symbol, sketch):
                    return _extended(made_up, parts[cut + 1 :])
                if symbol.name == parts[cut] or symbol.module.name == home == "builtins":
                    return _extended(self._symbol(symbol, place), parts[cut + 1 :])
        if not home:
            raise UnnameableError(f"`{last}` is a module, not a type")
        if parts[0] == "builtins":
            message = f"its stub does not import `{parts[1]}`, and the target has no such builtin"
            raise UnnameableError(message)
        return Meaning(names.unseen(home, last, place))

    def _made_up(self, symbol: Class | Variable, sketch: Sketch) -> Meaning | None:
        """For a name that only another package's stub has. All checkers know `_typeshed`."""
        home = symbol.parent if isinstance(symbol, Class) else symbol.scope
        is_known = symbol.module.package == "_typeshed" or not isinstance(home, Module)
        if is_known or self._speller(sketch.place.module).values.exists(symbol):
            return None
        found = Declared(symbol.name, home.names.bindings[symbol.name][0])
        if (value := found.binding.value) and (other := dotted(value)):
            return self._meaning(home, other, sketch)
        if not self._declarations.can_copy(found.binding):
            return None  # A class that the module has under this private name, or nothing would do.
        return self._copied(found, sketch)

    def _symbol(self, symbol: Nameable, place: Function) -> Meaning:
        speller = self._speller(place.module)
        return Meaning(speller.names.symbol(symbol, place), value=speller.value_of(symbol))

    def _class_variable(self, scope: Scope, name: str, place: Function) -> Meaning | None:
        """The source's own name for a type variable of the method's class."""
        found = self._files.variable(scope, name)
        if not (found and isinstance(scope, Function) and scope.owner):
            return None
        if found not in (theirs := self._files.class_variables(scope.owner)):
            return None
        ours = self._hierarchy.header(place.owner).params if place.owner else ()
        own = ours[theirs.index(found)] if len(ours) == len(theirs) else None
        if not isinstance(own, TypeVariable):
            message = f"only the stub makes `{scope.owner.name}` generic in `{found.name}`"
            raise UnnameableError(message)
        return self._symbol(self._index.variable(own.symbol), place)

    def _declared(self, found: Declared, sketch: Sketch) -> Meaning:
        name, binding, home = found.name, found.binding, found.binding.scope
        if binding.value and (other := dotted(binding.value)):
            # Another name for a class loses its arguments where the class does.
            cls = self._files.locate(home, other)
            if (
                isinstance(cls, Declared)
                and not cls.rest
                and isinstance(cls.binding.defines, Class)
            ):
                if self._files.class_variables(cls.binding.defines) and self._twin(cls):
                    return self._declared(cls, sketch)
        if twin := self._twin(found):
            meaning = self._symbol(twin, sketch.place)
            is_plain = isinstance(binding.defines, Class) and not self._may_be_generic(twin)
            return meaning._replace(drops_arguments=is_plain)
        if isinstance(home, Class) and self._hierarchy.derives_from(home, "enum.Enum"):
            enum = Declared(home.name, home.parent.names.bindings[home.name][0])
            return _extended(self._declared(enum, sketch), [name])
        if not self._declarations.can_copy(binding):
            kind = "class" if isinstance(binding.defines, Class) else "variable"
            raise UnnameableError(f"the {kind} `{name}` is only in the stub")
        return self._copied(found, sketch)

    def _copied(self, found: Declared, sketch: Sketch) -> Meaning:
        """As a declaration, or if its name is taken, written out in full."""
        name, binding, home = found.name, found.binding, found.binding.scope
        problem = ClashError(f"`{name}` is only in the stub's class, and cannot be copied")
        if not isinstance(home, Class):
            try:
                return self._declarations.meaning(found, sketch)
            except ClashError as error:
                problem = error
        value = binding.value
        if value is None or isinstance(value, ast.Call) or self._files.variables(home, value):
            raise problem
        if self._declarations.is_open(binding) or self._mentions_itself(found, value):
            raise problem
        return Meaning(Reference(self._declarations.written(found, value, sketch), False))

    def _mentions_itself(self, found: Declared, value: ast.expr) -> bool:
        words = (getattr(n, "id", None) or getattr(n, "value", None) for n in ast.walk(value))
        return found.name in words

    def _twin(self, found: Declared) -> Nameable | None:
        """What the source has under that name, if it is the type that the stub means."""
        binding, value = found.binding, found.binding.value
        twin = self._files.twin(binding.scope, found.name)
        if not isinstance(twin, Class | Variable):
            return None
        home = twin.parent if isinstance(twin, Class) else twin.scope
        bindings = home.names.bindings[twin.name]
        if all(each.checker_only for each in bindings) and self._declarations.can_copy(binding):
            # An earlier run may have copied it, from any stub. To use it would change the next run.
            if isinstance(twin, Variable) or bindings[0].block is _last_block(twin):
                return None
        is_class = value is None or dotted(value) or isinstance(value, ast.Call)
        if isinstance(twin, Class):
            return twin if is_class and not found.is_type_variable else None
        if twin.module.is_stub or isinstance(home, Class):
            return None
        if value and all(each.value and plainly(each.value) == plainly(value) for each in bindings):
            return twin
        type_ = self._hierarchy.annotations.of_symbol(twin, home)
        if value and isinstance(type_, Named) and not isinstance(value, ast.Call):
            is_same = type_.target == self._hierarchy.annotations.read(binding.scope, value)
            return twin if is_same else None
        makes_class = isinstance(type_, Named) or any(
            each.imported
            or isinstance(each.defines, Class)
            or (isinstance(each.value, ast.Call) and last_name(each.value) in _CLASS_MAKERS)
            for each in bindings
        )
        return twin if is_class and makes_class and not found.is_type_variable else None

    def _may_be_generic(self, twin: Nameable) -> bool:
        if isinstance(twin, Variable):
            return any(isinstance(each.value, ast.Subscript) for each in twin.bindings)
        header = self._hierarchy.header(twin)
        has_arguments = any(isinstance(each, ast.Subscript) for each in twin.node.bases)
        return bool(header.params) or (header.has_unknown_base and has_arguments)


def _members(node: ast.expr) -> list[ast.expr]:
    node = unquoted(node)
    if isinstance(node, ast.BinOp):
        return [*_members(node.left), *_members(node.right)]
    if isinstance(node, ast.Subscript) and last_name(node) in ("Optional", "Union"):
        return [member for each in subscript_items(node) for member in _members(each)]
    return [node]


def _last_block(cls: Class) -> list[ast.stmt] | None:
    last = cls.module.node.body[-1]
    return last.body if isinstance(last, ast.If) else None


def _extended(meaning: Meaning, rest: Sequence[str]) -> Meaning:
    if not rest:
        return meaning
    text = ".".join((meaning.reference.text, *rest))
    return Meaning(meaning.reference._replace(text=text, is_live=False))
