"""Modules, classes and functions as scopes, each with the names that it binds."""

from __future__ import annotations

import ast
import bisect
import enum
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from truestub.index.layout import Location
from truestub.index.syntax import (
    FunctionNode,
    Target,
    blocks,
    is_type_checking,
    own_nodes,
    parameters,
    static_test,
    type_parameters,
)
from truestub.model.names import Name
from truestub.project.source import Source, last_line

NodeT = TypeVar("NodeT", ast.Module, ast.ClassDef, FunctionNode, covariant=True)

_DEFINITION = re.compile(rb"[\r\n][ \t\f]*(?:async|def|class)[\s\\]")


class Kind(enum.Enum):
    ASSIGNMENT = enum.auto()  # `x = value`, `x: T` or `x: T = value`
    AUGMENTED = enum.auto()  # `x += value`
    DEFINITION = enum.auto()
    DELETION = enum.auto()
    IMPORT = enum.auto()
    LOOP = enum.auto()  # `for x in value`
    PARAMETER = enum.auto()
    TYPE_PARAMETER = enum.auto()
    OTHER = enum.auto()  # Unpacking, `as`, captures and `:=`


class Imported(NamedTuple):
    """`from <level dots><module> import <name>`, or `import <module>` if there is no name."""

    module: str
    name: str | None = None
    level: int = 0


@dataclass(eq=False, slots=True)
class Binding:
    """One place that gives a name, or an attribute, a value."""

    kind: Kind
    scope: Scope
    node: ast.stmt | ast.arg | ast.expr
    block: Sequence[ast.stmt]
    value: ast.expr | None = None
    annotation: ast.expr | None = None
    imported: Imported | None = None
    defines: Class | Function | None = None
    checker_only: bool = False

    @property
    def is_type_alias(self) -> bool:
        """After `type X = int`, the value of `X` is neither a class nor an int."""
        return type(self.node).__name__ == "TypeAlias"


@dataclass
class Names:
    """Everything that the statements of one scope bind."""

    bindings: dict[str, list[Binding]] = field(default_factory=dict)
    attributes: list[tuple[ast.Attribute, Binding]] = field(default_factory=list)
    stars: list[Imported] = field(default_factory=list)
    globals: set[str] = field(default_factory=set)
    nonlocals: set[str] = field(default_factory=set)
    children: list[Class | Function] = field(default_factory=list)


class _Scope(Generic[NodeT]):
    node: NodeT
    module: Module

    @cached_property
    def names(self) -> Names:
        assert isinstance(self, Module | Class | Function)
        return _Binder(self).run()

    @cached_property
    def children(self) -> list[Class | Function]:
        if isinstance(self, Function):  # Most functions define nothing: do not walk those.
            text = self.text[len("async def") :] if self.is_async else self.text[len("def") :]
            if (b"def" not in text and b"class" not in text) or not _DEFINITION.search(text):
                return []
        return self.names.children

    def variants(self, name: str) -> list[Class | Function]:
        """Each `class` or `def` of that name in this scope."""
        return [each.defines for each in self.names.bindings.get(name, ()) if each.defines]

    def descendants(self) -> Iterator[Class | Function]:
        for child in self.children:
            yield child
            yield from child.descendants()


class Module(_Scope[ast.Module]):
    parent = None
    outermost = None

    def __init__(
        self, location: Location, source: Source, node: ast.Module, target: Target
    ) -> None:
        self.location = location
        self.path, self.name, self.origin = location
        self.source = source
        self.node = node
        self.target = target
        self.module = self
        self.fullname = self.name
        self.package = self.name.partition(".")[0]  # The outermost, or the module itself.
        self.is_stub = self.path.suffix == ".pyi"
        self.is_package = self.path.stem == "__init__" or (
            not self.path.suffix and self.path.is_dir()
        )
        self.ref = Name(self.name, "", str(self.path))

    @cached_property
    def functions(self) -> list[Function]:
        return [scope for scope in self.descendants() if isinstance(scope, Function)]

    @cached_property
    def defers_annotations(self) -> bool:
        bindings = self.names.bindings.get("annotations", ())
        return any(each.imported and each.imported.module == "__future__" for each in bindings)

    @cached_property
    def exports(self) -> frozenset[str] | None:
        """The names in `__all__`, or None where it is missing or computed."""
        values = [binding.value for binding in self.names.bindings.get("__all__", ())]
        listed = [value for value in values if isinstance(value, ast.List | ast.Tuple)]
        if not listed or len(listed) < len(values) or b"__all__." in self.source.data:
            return None
        items = [item for value in listed for item in value.elts]
        names = [item.value for item in items if isinstance(item, ast.Constant)]
        return frozenset(map(str, names)) if len(names) == len(items) else None

    def declare(self, statement: ast.stmt, checker_only: bool) -> None:
        """Bind the names of a statement that is yet to be written, as if it stood at the top."""
        for node in ast.walk(statement):
            vars(node).update(lineno=0, end_lineno=0, col_offset=0, end_col_offset=0)
        binder = _Binder(self)
        binder.statement(statement, self.node.body, checker_only)
        for name, bindings in binder.names.bindings.items():
            self.names.bindings.setdefault(name, bindings)

    def definition(self, ref: Name) -> Scope | None:
        """The scope that has this `ref`."""
        scope: Scope = self
        parts = ref.qualname.split(".") if ref.qualname else []
        for part, number in zip(parts, ref.variant or [0] * len(parts), strict=True):
            variants = scope.variants(part)
            if number >= len(variants):
                return None
            scope = variants[number]
        return scope

    def scope_at(self, line: int) -> Scope:
        """The innermost scope whose statement covers a line."""
        scope: Scope = self
        while True:
            children = scope.children
            position = bisect.bisect_right(children, line, key=lambda child: child.node.lineno)
            if not position or last_line(children[position - 1].node) < line:
                return scope
            scope = children[position - 1]

    def scopes_mentioning(self, word: str, before: bytes = b"") -> list[Scope]:
        return self.scopes_at(self.source.occurrences(word, before))

    def scopes_at(self, offsets: Iterable[int]) -> list[Scope]:
        lines = (self.source.line_at(offset - 1) for offset in offsets)
        return list(dict.fromkeys(map(self.scope_at, lines)))


class _Definition:
    def __init__(self, name: str, parent: Scope) -> None:
        self.name = name
        self.parent: Scope = parent
        self.module: Module = parent.module
        self.qualname: str = name if isinstance(parent, Module) else f"{parent.qualname}.{name}"
        self.fullname = f"{self.module.name}.{self.qualname}"
        self.outermost: Function | None = parent.outermost  # Of the functions that it is, or is in.

    @cached_property
    def ref(self) -> Name:
        assert isinstance(self, Class | Function)
        nodes = [each.node for each in self.parent.variants(self.name)]
        number = nodes.index(self.node) if self.node in nodes else 0
        outer = self.parent.ref
        variant = (*(outer.variant or [0] * self.qualname.count(".")), number)
        return Name(outer.module, self.qualname, outer.file, variant if any(variant) else ())

    def __repr__(self) -> str:
        return self.fullname


class Class(_Definition, _Scope[ast.ClassDef]):
    node: ast.ClassDef

    def __init__(self, node: ast.ClassDef, parent: Scope) -> None:
        super().__init__(node.name, parent)
        self.node = node

    def is_same(self, other: object) -> bool:
        """True for this class, and for its twin in the stub beside its source."""
        return other is self or (isinstance(other, Class) and self.ref.is_same(other.ref))


class Function(_Definition, _Scope[FunctionNode]):
    node: FunctionNode

    def __init__(self, node: FunctionNode, parent: Scope) -> None:
        super().__init__(node.name, parent)
        self.node = node
        self.owner = parent if isinstance(parent, Class) else None
        self.is_async = isinstance(node, ast.AsyncFunctionDef)
        self.outermost = parent.outermost or self

    @property
    def text(self) -> bytes:
        return self.module.source.segment(self.node)

    @cached_property
    def yields(self) -> list[ast.Yield | ast.YieldFrom]:
        nodes = own_nodes(self.node.body) if b"yield" in self.text else ()
        return [node for node in nodes if isinstance(node, ast.Yield | ast.YieldFrom)]


Scope = Module | Class | Function


def enclosing(scope: Scope) -> Iterator[Scope]:
    """`scope` and the scopes around it, innermost first."""
    current: Scope | None = scope
    while current is not None:
        yield current
        current = current.parent


def visible_scopes(scope: Scope) -> Iterator[Scope]:
    """The scopes that Python searches for a name used in `scope`."""
    return (each for each in enclosing(scope) if each is scope or not isinstance(each, Class))


class _Binder:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.names = Names()

    def run(self) -> Names:
        scope, node = self._scope, self._scope.node
        for name in type_parameters(node):
            assert not isinstance(node, ast.Module)
            self._add(name, Binding(Kind.TYPE_PARAMETER, scope, node, node.body))
        if isinstance(scope, Function):
            for arg in parameters(scope.node):
                binding = Binding(Kind.PARAMETER, scope, arg, node.body, annotation=arg.annotation)
                self._add(arg.arg, binding)
        self._block(node.body, checker_only=False)
        source = scope.module.source
        if b":=" in (source.data if isinstance(node, ast.Module) else source.segment(node)):
            body = (each for each in node.body if not isinstance(each, FunctionNode | ast.ClassDef))
            for inner in own_nodes(each for each in body if b":=" in source.segment(each)):
                if isinstance(inner, ast.NamedExpr):
                    self._add(inner.target.id, Binding(Kind.OTHER, scope, inner, ()))
        return self.names

    def _add(self, name: str, binding: Binding) -> None:
        self.names.bindings.setdefault(name, []).append(binding)

    def _block(self, block: Sequence[ast.stmt], checker_only: bool) -> None:
        module = self._scope.module
        for node in block:
            if isinstance(node, ast.If):
                holds = static_test(node.test, module.target) if module.is_stub else None
                if holds is not False:
                    self._block(node.body, checker_only or is_type_checking(node.test))
                if holds is not True:
                    self._block(node.orelse, checker_only)
            elif not isinstance(node, ast.Expr | ast.Return):
                self.statement(node, block, checker_only)
                for inner in blocks(node):
                    self._block(inner, checker_only)

    def statement(self, node: ast.stmt, block: Sequence[ast.stmt], checker_only: bool) -> None:
        def binding(kind: Kind, value: ast.expr | None = None) -> Binding:
            return Binding(kind, self._scope, node, block, value, checker_only=checker_only)

        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                made = binding(Kind.DEFINITION)
                made.defines = (
                    Class(node, self._scope)
                    if isinstance(node, ast.ClassDef)
                    else Function(node, self._scope)
                )
                self.names.children.append(made.defines)
                self._add(node.name, made)
            case ast.Assign():
                for target in node.targets:
                    self._target(target, binding(Kind.ASSIGNMENT, node.value))
            case ast.AnnAssign():
                made = binding(Kind.ASSIGNMENT, node.value)
                made.annotation = node.annotation
                self._target(node.target, made)
            case ast.Import() | ast.ImportFrom():
                for name, imported in _imports(node):
                    made = binding(Kind.IMPORT)
                    made.imported = imported
                    if name == "*":
                        self.names.stars.append(imported)
                    else:
                        self._add(name, made)
            case ast.AugAssign():
                self._target(node.target, binding(Kind.AUGMENTED, node.value))
            case ast.For():
                self._target(node.target, binding(Kind.LOOP, node.iter))
            case ast.AsyncFor():
                self._target(node.target, binding(Kind.OTHER))
            case ast.With() | ast.AsyncWith():
                for item in node.items:
                    self._target(item.optional_vars, binding(Kind.OTHER))
            case ast.Delete():
                for target in node.targets:
                    self._target(target, binding(Kind.DELETION))
            case ast.Global():
                self.names.globals.update(node.names)
            case ast.Nonlocal():
                self.names.nonlocals.update(node.names)
            case ast.Try() | ast.TryStar() | ast.Match():
                for name in _captures(node):
                    self._add(name, binding(Kind.OTHER))
            case _ if type(node).__name__ == "TypeAlias":  # Python 3.12 and later
                fields = vars(node)
                self._target(fields["name"], binding(Kind.ASSIGNMENT, fields["value"]))

    def _target(self, target: ast.expr | None, binding: Binding) -> None:
        if isinstance(target, ast.Name):
            self._add(target.id, binding)
        elif isinstance(target, ast.Attribute):
            self.names.attributes.append((target, binding))
        elif isinstance(target, ast.Tuple | ast.List | ast.Starred):
            for part in [target.value] if isinstance(target, ast.Starred) else target.elts:
                kind = Kind.DELETION if binding.kind is Kind.DELETION else Kind.OTHER
                self._target(part, Binding(kind, binding.scope, binding.node, binding.block))


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, Imported]]:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            yield alias.asname or alias.name, Imported(node.module or "", alias.name, node.level)
        elif alias.asname:
            yield alias.asname, Imported(alias.name)
        else:
            top = alias.name.partition(".")[0]
            yield top, Imported(top)


def _captures(node: ast.Try | ast.TryStar | ast.Match) -> Iterator[str]:
    if isinstance(node, ast.Match):
        parts = [part for case in node.cases for part in ast.walk(case.pattern)]
        names = [getattr(part, "name", None) or getattr(part, "rest", None) for part in parts]
    else:
        names = [handler.name for handler in node.handlers]
    return filter(None, names)
