"""What an expression may stand for at run time, as far as is needed to follow a call.

Unlike inference, it looks behind stubs and declared types, and lists every candidate.
"""

from __future__ import annotations

import ast
import contextlib
import enum
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from truestub.annotate.guards.readers.footprints import Footprints, defined, mentioned
from truestub.annotate.infer.traits import TraitReader
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Missing, Symbol, Variable, definitions, full_name
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import default_of, dotted, statements, subscript_items
from truestub.model.sites import Site
from truestub.model.types import NEVER, ClassOf, Type, alternatives
from truestub.project.source import occurrences

_DEPTH = 9
_SAYS_NOTHING = (
    "typing.",
    "collections.abc.",
    "_collections_abc.",
    "builtins.object",
    "types.ModuleType",
)


class Home(enum.Enum):
    STDLIB = enum.auto()
    NATIVE = enum.auto()  # It has a stub and no source.
    MISSING = enum.auto()
    UNKNOWN = enum.auto()


class Foreign(NamedTuple):
    """Something without source, named by the way to it, as in `fastapi.FastAPI().get`."""

    name: str
    home: Home


class Callee(NamedTuple):
    function: Function
    filled: int  # The number of its leading parameters that already have a value.


class Object(NamedTuple):
    cls: Class


Value = Module | Class | Callee | Object | Foreign
Values = frozenset[Value]
UNKNOWN = Foreign("", Home.UNKNOWN)


class Objects:
    def __init__(
        self, hierarchy: Hierarchy, footprints: Footprints, decided: Mapping[Site, Type]
    ) -> None:
        """`decided` counts as if it were written already."""
        self._decided = decided
        self._hierarchy, self._index, self._footprints = hierarchy, hierarchy.index, footprints
        self.traits = TraitReader(hierarchy)

    def of(self, scope: Scope, node: ast.expr, depth: int = _DEPTH) -> Values:
        return self._footprints.ask(self._of, scope, node, depth) if depth > 0 else frozenset()

    def member(self, owner: Value, name: str) -> Values:
        return frozenset(self._attribute(owner, name, _DEPTH))

    def lineage(self, cls: Class) -> list[Class]:
        """Its MRO, with the source of each class that has any."""
        order = self._hierarchy.mro(cls)
        for each in order:
            self._footprints.note(defined(each.name))
        twins = (self._twin(each) for each in order if each.module.origin is not Origin.STDLIB)
        return [each for each in twins if isinstance(each, Class)]

    def _of(self, scope: Scope, node: ast.expr, depth: int) -> Values:
        self._footprints.note_code(scope)
        return frozenset(self._candidates(scope, node, depth))

    def _candidates(self, scope: Scope, node: ast.expr, depth: int) -> Iterable[Value]:
        match node:
            case ast.Name(name):
                self._footprints.note(defined(name))
                before = None if isinstance(scope, Function) else node.lineno
                return self._symbol(self._index.lookup(scope, name, before), depth)
            case ast.Attribute(ast.Call(ast.Name("super")), name):
                return self._inherited(scope, name, depth)
            case ast.Attribute(owner, name):
                owners = self.of(scope, owner, depth)
                return (found for each in owners for found in self._attribute(each, name, depth))
            case ast.Call(head):
                heads = self.of(scope, head, depth)
                return (found for each in heads for found in self._call(scope, node, each, depth))
            case ast.Subscript(head):
                heads = self.of(scope, head, depth)
                return [each if isinstance(each, Class) else UNKNOWN for each in heads]
            case ast.IfExp(_, first, second):
                return self.of(scope, first, depth) | self.of(scope, second, depth)
            case ast.BoolOp(_, options):
                return (found for each in options for found in self.of(scope, each, depth))
            case ast.Await(value) | ast.NamedExpr(_, value):
                return self.of(scope, value, depth)
            case ast.Lambda(_, ast.Call(head)):  # It is taken to hand on its arguments.
                return self.of(scope, head, depth - 1) - {UNKNOWN}
        return ()

    def _symbol(self, symbol: Symbol | None, depth: int) -> Iterable[Value]:
        if symbol is None:
            return [UNKNOWN]
        if isinstance(symbol, Missing):
            return [Foreign(symbol.fullname, Home.MISSING)]
        name = full_name(symbol)
        if symbol.module.origin is Origin.STDLIB or name.startswith("typing."):
            return [Foreign(name, Home.STDLIB)]
        if isinstance(symbol, Module):
            return [symbol]
        self._footprints.note(defined(symbol.name))
        twin = self._twin(symbol)
        if isinstance(twin, Class | Function) and not twin.module.is_stub:
            bindings = twin.parent.names.bindings[twin.name]
            if len({each.checker_only for each in bindings}) > 1:  # A checker sees only one.
                twin = Variable(twin.parent, twin.name)
        if isinstance(twin, Variable):
            return self._footprints.ask(self._variable, twin, depth - 1) if depth > 1 else ()
        if isinstance(twin, Function):
            real = (each for each in definitions(twin) if not self.traits(each).is_overload)
            return [Callee(each, 0) for each in real if not self.traits(each).is_accessor]
        return [twin if isinstance(twin, Class) else Foreign(name, Home.NATIVE)]

    def _twin(self, symbol: Class | Function | Variable) -> Symbol | None:
        """What the source has in the place of a stub's definition."""
        module = symbol.module
        if not module.is_stub:
            return symbol
        path = self._index.layout.runtime_file(module.location)
        loaded = path and self._index.load(module.location._replace(path=path))
        found: Symbol | None = loaded if isinstance(loaded, Module) else None
        for part in symbol.ref.qualname.split("."):
            found = self._index.attribute(found, part)
        if isinstance(found, Class | Function | Variable) and not found.module.is_stub:
            return found
        return symbol if isinstance(symbol, Variable) else None

    def _variable(self, variable: Variable, depth: int) -> Values:
        bound = (self._bound(each, variable.name, depth) for each in variable.bindings)
        found = frozenset(value for values in bound for value in values)
        return found - {UNKNOWN} or found

    def _bound(self, binding: Binding, name: str, depth: int) -> Iterator[Value]:
        scope, node = binding.scope, binding.node
        if binding.defines or binding.imported:
            yield from self._symbol(self._index.meaning(name, binding), depth)
            return
        if binding.annotation:
            around = scope.parent if isinstance(node, ast.arg) else None
            yield from self._instances(around or scope, binding.annotation, depth)
        if isinstance(node, ast.arg) and isinstance(scope, Function):
            yield from self._as_decided(scope, name, depth)
            if scope.owner and name == self.traits.receiver(scope):
                yield scope.owner if self.traits(scope).takes_class else Object(scope.owner)
            elif default := default_of(scope.node, node):
                yield from self.of(scope.parent, default, depth)
            yield UNKNOWN
        elif binding.kind is Kind.ASSIGNMENT and binding.value:
            yield from self.of(scope, binding.value, depth)
        elif binding.kind is Kind.LOOP and isinstance(binding.value, ast.List | ast.Tuple):
            for item in binding.value.elts:
                yield from self.of(scope, item, depth)
        elif value := _unpacked(node, name):
            yield from self.of(scope, value, depth)
        elif binding.kind is not Kind.ASSIGNMENT:
            yield UNKNOWN

    def _as_decided(self, function: Function, name: str | None, depth: int) -> Iterator[Value]:
        type_ = self._decided.get(Site.in_signature(function.ref, name)) if self._decided else None
        for option in alternatives(type_ or NEVER):
            cls = self._hierarchy.class_of(
                option.instance if isinstance(option, ClassOf) else option
            )
            for value in self._of_class(cls, depth) if cls else ():
                yield (
                    value.cls
                    if isinstance(option, ClassOf) and isinstance(value, Object)
                    else value
                )

    def _instances(self, scope: Scope, annotation: ast.expr, depth: int) -> Iterator[Value]:
        match annotation:
            case ast.Constant(str(text)):
                with contextlib.suppress(SyntaxError, ValueError):
                    parsed = ast.parse(text, mode="eval").body
                    yield from self._instances(scope, parsed, depth)
            case ast.BinOp(left, _, right):
                for each in (left, right):
                    yield from self._instances(scope, each, depth)
            case ast.Subscript(head) if (dotted(head) or "").endswith(("Optional", "Union")):
                for each in subscript_items(annotation):
                    yield from self._instances(scope, each, depth)
            case ast.Subscript(head, item) if (dotted(head) or "").lower().endswith("type"):
                classes = self._instances(scope, item, depth)
                yield from (e.cls if isinstance(e, Object) else UNKNOWN for e in classes)
            case ast.Subscript(head):
                yield from self._instances(scope, head, depth)
            case ast.Name() | ast.Attribute():
                self._footprints.note(defined((dotted(annotation) or "").partition(".")[0]))
                yield from self._of_class(self._index.resolve(scope, annotation), depth)

    def _of_class(self, symbol: Symbol | None, depth: int) -> Iterator[Value]:
        if not isinstance(symbol, Class | Missing) or full_name(symbol).startswith(_SAYS_NOTHING):
            yield UNKNOWN
            return
        for value in self._symbol(symbol, depth):
            if isinstance(value, Class):
                yield UNKNOWN if self._hierarchy.header(value).is_protocol else Object(value)
            elif isinstance(value, Foreign):
                yield value._replace(name=f"{value.name}()")

    def _attribute(self, owner: Value, name: str, depth: int) -> Iterable[Value]:
        self._footprints.note(defined(name))
        if isinstance(owner, Foreign):
            return [owner if owner is UNKNOWN else owner._replace(name=f"{owner.name}.{name}")]
        if isinstance(owner, Module):
            return self._symbol(self._index.attribute(owner, name), depth)
        if isinstance(owner, Callee):  # As in `show.register`, of what its decorators made of it.
            function = owner.function
            heads = (self.of(function.parent, n, depth - 1) for n in function.node.decorator_list)
            made = {result for each in heads for v in each for result in self._result(v, depth - 1)}
            made = {each for each in made if not isinstance(each, Callee)}
            return [found for each in made for found in self._attribute(each, name, depth - 1)]
        return self._footprints.ask(self._member, owner, name, 0, depth)

    def _inherited(self, scope: Scope, name: str, depth: int) -> Iterable[Value]:
        self._footprints.note(defined(name))
        cls = next((each for each in enclosing(scope) if isinstance(each, Class)), None)
        return self._member(Object(cls), name, 1, depth) if cls else ()

    def _member(self, owner: Class | Object, name: str, start: int, depth: int) -> Values:
        cls = owner.cls if isinstance(owner, Object) else owner
        if name == "__class__":
            return frozenset({cls})
        lineage, found = self.lineage(cls)[start:], set[Value]()
        homes = [each for each in lineage if name in each.names.bindings]
        if home := min(homes, key=lambda each: _only_declares(each, name), default=None):
            for value in self._symbol(self._index.own(home, name), depth):
                found.update(self._accessed(value, isinstance(owner, Object), name, depth))
        if not any(isinstance(each, Callee) for each in found) and depth > 1:
            self._footprints.note(mentioned(name, False))
            for write in (write for each in lineage for write in self._writes(each, name)):
                found.update(self._bound(write, name, depth - 1))
        if not found and not home:
            return frozenset(self._from_foreign_base(cls, name, depth))
        return frozenset(found - {UNKNOWN} or found)

    def _accessed(self, value: Value, on_object: bool, name: str, depth: int) -> Iterable[Value]:
        if not isinstance(value, Callee):
            return [value]
        traits = self.traits(value.function)
        if traits.is_property:
            return self._result(value, depth)
        is_bound = (on_object or traits.takes_class) and not traits.is_static and name != "__new__"
        return [value._replace(filled=value.filled + is_bound)]

    def _writes(self, cls: Class, name: str) -> Iterator[Binding]:
        for method in cls.children:
            if isinstance(method, Function) and any(occurrences(method.text, name.encode(), b".")):
                if f".{name} =".encode() in method.text or f".{name}:".encode() in method.text:
                    self._footprints.note(defined(method.qualname))
                    for target, write in method.names.attributes:
                        if target.attr == name and dotted(target.value) in ("self", "cls"):
                            yield write

    def _from_foreign_base(self, cls: Class, name: str, depth: int) -> Iterator[Value]:
        for each in self._hierarchy.mro(cls):
            if each.module.is_stub and name in each.names.bindings:
                home = Home.STDLIB if each.module.origin is Origin.STDLIB else Home.NATIVE
                yield Foreign(f"{each.fullname}.{name}", home)
                return
            for base in each.node.bases if self._hierarchy.header(each).has_unknown_base else ():
                for value in self.of(each.parent, base, depth - 1):
                    if isinstance(value, Foreign) and value.home is Home.MISSING:
                        yield Foreign(f"{value.name}().{name}", Home.MISSING)

    def _call(self, scope: Scope, call: ast.Call, head: Value, depth: int) -> Iterable[Value]:
        name = head.name if isinstance(head, Foreign) else ""
        if name == "typing.cast" and len(call.args) == 2:
            return self.of(scope, call.args[1], depth)
        if name in ("builtins.staticmethod", "functools.partial") and call.args:
            more = len(call.args) - 1
            inner = self.of(scope, call.args[0], depth)
            return [
                e._replace(filled=e.filled + more) if isinstance(e, Callee) else e for e in inner
            ]
        if name == "builtins.type" and len(call.args) == 1:
            return [e.cls for e in self.of(scope, call.args[0], depth) if isinstance(e, Object)]
        if name == "builtins.getattr":
            return [UNKNOWN]
        return self._result(head, depth)

    def _result(self, head: Value, depth: int) -> Iterable[Value]:
        if isinstance(head, Foreign):
            return [head if head is UNKNOWN else head._replace(name=f"{head.name}()")]
        if isinstance(head, Class):
            return [Object(head)]
        if depth <= 1 or isinstance(head, Module):
            return ()
        if isinstance(head, Object):
            methods = self._attribute(head, "__call__", depth - 1)
            return [found for each in methods for found in self._result(each, depth - 1)]
        return self._footprints.ask(self._returned, head.function, depth - 1)

    def _returned(self, function: Function, depth: int) -> Values:
        self._footprints.note(defined((function.outermost or function).qualname))
        declared = function.node.returns
        found = set(self._instances(function.parent, declared, depth) if declared else ())
        found.update(self._as_decided(function, None, depth))
        if not found or UNKNOWN in found:
            for node in statements(function.node.body):
                if isinstance(node, ast.Return) and node.value:
                    found |= self.of(function, node.value, depth)
        return frozenset(found - {UNKNOWN})


def _unpacked(node: ast.AST, name: str) -> ast.expr | None:
    """`x` for `a` in `a, b = x, y`."""
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            names = [(dotted(each) or "").rpartition(".")[2] for each in targets]
            return values[names.index(name)] if name in names else None
    return None


def _only_declares(cls: Class, name: str) -> bool:
    return all(each.checker_only for each in cls.names.bindings[name])
