"""What a stub declares: its names, their decorators and their signatures."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from truestub.check.findings import Site
from truestub.check.runtime.objects import Role
from truestub.check.signatures import Default, Kind, Parameter, Signature, literal_value
from truestub.emit.header import find_header
from truestub.index.resolve import Index, definitions, full_name, is_exported
from truestub.index.scopes import Binding, Class, Function, Module, Scope, enclosing
from truestub.index.syntax import FunctionNode, default_of, dotted, parameters
from truestub.project.source import last_line

_ROLES = {
    "staticmethod": Role.STATIC_METHOD,
    "abstractstaticmethod": Role.STATIC_METHOD,
    "classmethod": Role.CLASS_METHOD,
    "abstractclassmethod": Role.CLASS_METHOD,
    **dict.fromkeys(
        ("property", "abstractproperty", "cached_property", "DynamicClassAttribute"), Role.PROPERTY
    ),
    "_magic_enum_attr": Role.PROPERTY,
}
_MARKS = {
    *("overload", "abstractmethod", "final", "override", "deprecated", "type_check_only"),
    *("no_type_check", "dataclass_transform", "runtime_checkable", "disjoint_base", "unique"),
    *("setter", "deleter", "getter", "total_ordering"),
    *("contextmanager", "asynccontextmanager", "lru_cache", "cache"),
}
_IMPLICIT_CLASS_METHODS = ("__new__", "__init_subclass__", "__class_getitem__")


def decorators(index: Index, scope: Class | Function) -> set[str]:
    """The last parts of their imported names."""
    heads = (n.func if isinstance(n, ast.Call) else n for n in scope.node.decorator_list)
    return {index.written_name(scope.parent, head).rpartition(".")[2] for head in heads}


def class_options(index: Index, cls: Class) -> dict[str, object]:
    """The keywords of its `class` statement and of its `dataclass` decorator."""
    calls = (each for each in cls.node.decorator_list if isinstance(each, ast.Call))
    own = (e for e in calls if index.written_name(cls.parent, e.func) == "dataclasses.dataclass")
    keywords = (*cls.node.keywords, *(keyword for each in own for keyword in each.keywords))
    return {each.arg: literal_value(ast.unparse(each.value)) for each in keywords if each.arg}


def has_unknown_decorator(index: Index, scope: Class | Function) -> bool:
    return not all(map(is_known_decorator, decorators(index, scope)))


def is_known_decorator(name: str) -> bool:
    return name in _MARKS or name in _ROLES


def is_checker_only(index: Index, scope: Class | Function) -> bool:
    scopes = (each for each in enclosing(scope) if not isinstance(each, Module))
    return any("type_check_only" in decorators(index, each) for each in scopes)


def exported(index: Index, module: Module, seen: frozenset[Module] = frozenset()) -> dict[str, int]:
    """The names that a stub offers, each with the line that declares or imports it."""
    found = {}
    for node in (each for each in ast.walk(module.node) if isinstance(each, ast.ImportFrom)):
        for star in module.names.stars if node.names[0].name == "*" else ():
            other = index.imported_module(star, module)
            if (star.module, star.level) != (node.module or "", node.level) or other in seen:
                continue
            for name in exported(index, other, seen | {module}) if other else ():
                if other and (name[0] != "_" if other.exports is None else name in other.exports):
                    found[name] = node.lineno
    for name, bindings in module.names.bindings.items():
        if any(is_exported(binding, name) for binding in bindings):
            found[name] = bindings[0].node.lineno
        elif name in found and bindings[-1].node.lineno > found[name]:
            del found[name]
    return found


def site_of(symbol: str, scope: Scope, node: ast.AST | None = None) -> Site:
    """The place of a scope's header, or of one statement in its body."""
    source, node = scope.module.source, node or scope.node
    if isinstance(node, ast.Module):
        starts = (_first_line(each) for each in node.body[:1] if not isinstance(each, ast.Expr))
        return Site(symbol, source.path, 1, range(1, next(starts, _after_docstring(node))))
    assert isinstance(node, ast.stmt)
    if isinstance(node, FunctionNode):
        end = source.line_at(find_header(source, node).colon)
        is_bare = len(node.body) == 1 and last_line(node) <= end + 1
        end = last_line(node) if is_bare else end
    elif isinstance(node, ast.ClassDef):
        end = max((last_line(each) + 1 for each in node.bases), default=node.lineno)
        end = max(node.lineno, min(end, _first_line(node.body[0]) - 1))
        end = last_line(node) if isinstance(node.body[-1], ast.Expr) else end
    else:
        end = last_line(node)
    return Site(symbol, source.path, node.lineno, range(_first_line(node), end + 1))


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _after_docstring(node: ast.Module) -> int:
    return _first_line(node.body[1]) if len(node.body) > 1 else 100


@dataclass(frozen=True)
class Declared:
    """A function or a property, with all its overloads or accessors."""

    variants: list[Function]
    role: Role
    marks: set[str]
    is_opaque: bool  # A decorator or an unknown condition decides what it is.

    @property
    def is_settable(self) -> bool:
        return bool(self.marks & {"setter", "cached_property"})


def declared_function(index: Index, function: Function) -> Declared:
    group = definitions(function)
    marks = {mark for each in group for mark in decorators(index, each)}
    overloads = [each for each in group if "overload" in decorators(index, each)]
    role = next((_ROLES[mark] for mark in sorted(marks) if mark in _ROLES), None)
    if function.owner and function.name in _IMPLICIT_CLASS_METHODS:
        role = Role.CLASS_METHOD
    role = role or (Role.METHOD if function.owner else Role.FUNCTION)
    bindings = function.parent.names.bindings[function.name]
    has_rivals = not overloads and len({id(each.block) for each in bindings}) > 1
    is_opaque = any(has_unknown_decorator(index, each) for each in group)
    is_opaque |= (has_rivals and role is not Role.PROPERTY) or {"property", "classmethod"} <= marks
    return Declared(overloads or group[:1], role, marks, is_opaque)


def setter_of(index: Index, getter: Function) -> Function | None:
    return next((each for each in definitions(getter) if "setter" in decorators(index, each)), None)


def takes_receiver(declared: Declared) -> bool:
    return declared.role in (Role.METHOD, Role.CLASS_METHOD)


def signature_of(index: Index, function: Function, has_receiver: bool) -> Signature:
    """Its types are left open, because most runtimes state no type to hold them against."""
    node = function.node
    found = []
    for arg, kind in zip(parameters(node), kinds_of(node), strict=True):
        default = default_of(node, arg)
        annotation = ast.unparse(arg.annotation) if arg.annotation else None
        found.append(Parameter(arg.arg, kind, _default(index, function, default), annotation))
    signature = Signature(tuple(found), ast.unparse(node.returns) if node.returns else None)
    # Before `/`, two leading underscores marked a parameter as positional-only.
    marked = [i + 1 for i, each in enumerate(found) if is_marked_positional(each.name)]
    if marked and not node.args.posonlyargs:
        signature = signature.positional_up_to(marked[-1])
    return signature.bound() if has_receiver else signature


def is_marked_positional(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def kinds_of(node: FunctionNode) -> Iterator[Kind]:
    args = node.args
    counts = [len(args.posonlyargs), len(args.args), bool(args.vararg)]
    counts += [len(args.kwonlyargs), bool(args.kwarg)]
    return (kind for kind, count in zip(Kind, counts, strict=True) for _ in range(count))


def _default(index: Index, function: Function, node: ast.expr | None) -> Default | None:
    if node is None:
        return None
    text = ast.unparse(node)
    if isinstance(node, ast.Attribute):
        if isinstance(owner := index.resolve(function.parent, node.value), Class):
            values = [each.value for each in owner.names.bindings.get(node.attr, ())]
            value = literal_value(ast.unparse(values[0]) if values and values[0] else None)
            return Default(text, value, node.attr)
    return Default(text, literal_value(text))


def qualifier(index: Index, binding: Binding) -> str:
    """`Final`, `ClassVar` or `TypeAlias` if the annotation is one, and otherwise its head."""
    node = binding.annotation
    head = node.value if isinstance(node, ast.Subscript) else node
    if head is None or not dotted(head):
        return ""
    return full_name(index.resolve(binding.scope, head)).removeprefix("typing.")
