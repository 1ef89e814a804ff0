"""Find the functions whose annotations are read at run time, by a decorator or a call."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from fnmatch import translate
from functools import cache, cached_property

from truestub.annotate.guards import candidates
from truestub.annotate.guards.references import CALLED, Reference, References
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.resolve import Symbol, Variable, definitions, full_name
from truestub.index.scopes import Class, Function, Kind, Module, Scope, enclosing
from truestub.index.syntax import dotted, own_nodes, parameters
from truestub.model.codes import Reason
from truestub.project.settings import Settings

_CHECKERS = ("beartype.*", "typeguard.*", "jaxtyping.*")
_READERS = (
    *_CHECKERS,
    *("functools.singledispatch*", "typing.get_type_hints", "inspect.get_annotations"),
    *("torch.*custom_op", "torch.*triton_op", "torch.*infer_schema", "torch.*_custom_op*"),
    *("fastapi.*", "litestar.*", "ninja.*", "typer.*", "pydantic.*", "strawberry.*"),
    *("mcp.*", "fastmcp.*", "plum.*", "cython.*"),
    *("multimethod.*", "injector.*", "taichi.*", "warp.*", "triton.*jit"),
)
# They convert arguments by their annotations, and make commands of a class's methods.
_COMMAND_LINES = (
    *("argh.*", "jsonargparse.*", "fire.*", "defopt.*", "tyro.*", "cyclopts.*", "clize.*"),
    *("plac.*", "simple_parsing.*"),
)
# Known to be harmless, so they need not be installed.
_HARMLESS = (
    *("pytest.*", "_pytest.*", "pytest_asyncio.*", "mock.*", "parameterized.*", "freezegun.*"),
    *("click.*", "flask.*", "django.*", "attr.*", "attrs.*", "six.*", "tenacity.*"),
    *("torch.no_grad", "torch.enable_grad", "torch.inference_mode"),
)
_READS = re.compile(
    rb"__annotations__|__annotate__|get_type_hints|get_annotations|return_annotation"
)
_READS_PARAMETERS = re.compile(_READS.pattern + rb"|\.annotations?\b")
_VISITS_METHODS = re.compile(
    rb"""return_annotation|["']return["']|callable\(|isfunction|FunctionType|getmembers|vars\("""
)
_SIGNATURES = ("inspect.signature", "inspect.getfullargspec", "inspect.Signature.from_callable")
# A file with one of these words may pass any of its names to a reader.
_TELLING = (
    *("Depends", "Security"),
    *(each[:-2] for each in (*_READERS, *_COMMAND_LINES) if re.fullmatch(r"\w+\.\*", each)),
)
_MAX_HOPS = 4

_READ, _UNKNOWN = "runtime-annotations", "unknown-decorator"


def mentions_annotations(text: bytes) -> bool:
    return bool(_READS.search(text))


class Introspection:
    def __init__(
        self, hierarchy: Hierarchy, settings: Settings, of_parameters: bool = False
    ) -> None:
        self._of_parameters = of_parameters
        self._pattern = _READS_PARAMETERS if of_parameters else _READS
        self._known = (*_READERS, *_COMMAND_LINES) if of_parameters else _READERS
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self._settings = settings
        self._hooks: dict[Class, Class | Function | None] = {}
        self._reads: dict[tuple[Class | Function, int], bool] = {}
        self._class_readers = cache(self._readers_of_class)

    def consulted(self) -> list[Class | Function]:
        """The definitions whose bodies have been searched for a reader."""
        return [definition for definition, _ in self._reads]

    def objects(self, function: Function) -> Reason | None:
        for node in function.node.decorator_list:
            if code := self._judge(function.parent, node):
                name = ast.unparse(_callee(node))
                if code == _READ:
                    return Reason(code, f"`@{name}` reads annotations at run time")
                return Reason(code, f"`@{name}` cannot be inspected, and may read annotations")
        for node in function.owner.node.decorator_list if function.owner else ():
            around = function.parent.parent or function.module
            is_signature = self._of_parameters and function.name in CALLED
            if self._class_decorator_reads(around, node) or (
                is_signature and self._judge(around, node) == _READ
            ):
                return Reason(
                    _READ, f"`@{ast.unparse(_callee(node))}` on its class reads annotations"
                )
        if function.owner and (hook := self._class_hook(function.owner)):
            return Reason(_READ, f"`{hook.qualname}` reads the annotations of methods")
        if reader := self._passed_to_reader(function):
            return Reason(_READ, f"`{reader}` reads its annotations at run time")
        return None

    def _class_decorator_reads(self, scope: Scope, node: ast.expr) -> bool:
        # Most of them, like dataclasses, read the annotations of fields and not those of methods.
        symbol = self._index.resolve(scope, _callee(node))
        names = self._names(scope, _callee(node), symbol)
        if self._configured(names, _callee(node), self._settings.safe_decorators):
            return False
        if self._configured(names, _callee(node), (*self._settings.runtime_decorators, *_CHECKERS)):
            return True
        if isinstance(symbol, Function | Class) and symbol.module.origin is Origin.PROJECT:
            return self._reads_methods(symbol)
        return False

    def _class_hook(self, cls: Class) -> Class | Function | None:
        """A metaclass or `__init_subclass__` of the project that inspects the class's methods."""
        if cls not in self._hooks:
            hooks: list[Symbol | None] = []
            for each in self._hierarchy.mro(cls):
                if each.module.origin is Origin.PROJECT:
                    hooks.append(
                        None if each is cls else self._index.own(each, "__init_subclass__")
                    )
                    hooks += (self._index.resolve(each.parent, k.value) for k in each.node.keywords)
            found = (hook for hook in hooks if isinstance(hook, Class | Function))
            self._hooks[cls] = next(filter(self._reads_methods, found), None)
        return self._hooks[cls]

    def _reads_methods(self, definition: Class | Function) -> bool:
        text = _text(definition)
        is_visiting = _VISITS_METHODS.search(text) or (
            self._of_parameters and b"__init__" in text and b"signature(" in text
        )
        return bool(self._pattern.search(text) and is_visiting)

    def _names(self, scope: Scope, node: ast.expr, symbol: Symbol | None) -> set[str]:
        return {self._index.written_name(scope, node), full_name(symbol)}

    def _configured(self, names: set[str], node: ast.expr, patterns: Sequence[str]) -> bool:
        """The user may also name a decorator as it is written at the `@`."""
        return _matches({*names, dotted(node) or ""}, patterns)

    def _judge(self, scope: Scope, node: ast.expr, hops: int = 0) -> str | None:
        """The skip code for handing a function to this expression, if there is one."""
        head = _callee(node)
        symbol = self._index.resolve(scope, head, before=node.lineno)
        names = self._names(scope, head, symbol)
        if self._configured(names, head, self._settings.safe_decorators):
            return None
        if self._configured(names, head, self._settings.runtime_decorators):
            return _READ
        if _matches(names, self._known):
            return _READ
        if _matches(names, _HARMLESS):
            return None
        if hops > _MAX_HOPS:
            return _UNKNOWN
        if full_name(symbol) == "functools.partial" and isinstance(node, ast.Call) and node.args:
            return self._judge(scope, node.args[0], hops + 1)
        if isinstance(symbol, Variable) and symbol.module.origin is not Origin.STDLIB:
            return _worst([self._judge(*each, hops + 1) for each in _origins(symbol)] or [_UNKNOWN])
        if isinstance(symbol, Function | Class | Variable):
            return self._judge_definition(symbol, hops)
        if isinstance(head, ast.Attribute):
            return self._judge_method(scope, node, head, hops + 1)
        return _UNKNOWN

    def _judge_definition(self, symbol: Function | Class | Variable, hops: int) -> str | None:
        if symbol.module.origin is Origin.STDLIB or isinstance(symbol, Variable):
            return None
        if symbol.module.is_stub:
            path = self._index.layout.runtime_file(symbol.module.location)
            source = path and self._index.load(symbol.module.location._replace(path=path))
            twin = self._index.own(source, symbol.qualname) if isinstance(source, Module) else None
            if not isinstance(twin, Function | Class) or twin.module.is_stub:
                return _UNKNOWN
            symbol = twin
        return _READ if self._definition_reads(symbol, hops) else None

    def _judge_method(
        self, scope: Scope, node: ast.expr, head: ast.Attribute, hops: int
    ) -> str | None:
        """A decorator such as `@app.get`, by what made `app`."""
        if head.attr in ("getter", "setter", "deleter"):
            return None
        owner = self._index.resolve(scope, head.value, before=node.lineno)
        makers = [(scope, head.value)]
        if isinstance(owner, Variable):
            makers = list(_origins(owner))
        elif isinstance(owner, Function):
            makers = [(owner.parent, each) for each in owner.node.decorator_list]
            is_explicit = head.attr == "register" and isinstance(node, ast.Call) and node.args
            if is_explicit and any("singledispatch" in ast.unparse(each) for _, each in makers):
                return None  # Given the class, `register` has no use for annotations.
        codes = []
        for maker_scope, maker in makers:
            cls = self._index.resolve(maker_scope, _callee(maker))
            code = self._judge(maker_scope, maker, hops)
            if code is None and isinstance(cls, Class):
                found = self._hierarchy.member(cls, head.attr)
                if found is None:
                    code = _UNKNOWN
                elif not _matches({found[0].fullname}, _HARMLESS):
                    is_listed = _matches({found[0].fullname}, self._known)
                    code = _READ if is_listed else self._judge_definition(found[0], hops)
            codes.append(code)
        return _worst(codes or [_UNKNOWN])

    def _definition_reads(self, definition: Class | Function, hops: int) -> bool:
        key = (definition, hops)
        if key not in self._reads:
            self._reads[key] = False
            group = definitions(definition) if isinstance(definition, Function) else [definition]
            self._reads[key] = any(self._body_reads(each, hops) for each in group)
        return self._reads[key]

    def _body_reads(self, definition: Class | Function, hops: int) -> bool:
        """Whether it reads annotations, or hands one of its parameters to something that does."""
        if self._pattern.search(_text(definition)):
            return True
        if hops >= _MAX_HOPS:
            return False
        for scope in (definition, *definition.descendants()):
            if not isinstance(scope, Function):
                continue
            homes = (each for each in enclosing(scope) if isinstance(each, Function))
            given = {arg.arg for home in homes for arg in parameters(home.node)} - {"self", "cls"}
            for node in own_nodes(scope.node.body):
                if _stores(node, given) and self._pattern.search(scope.module.source.data):
                    return True  # A registry, in a module that reads annotations.
                if isinstance(node, ast.Call) and not given.isdisjoint(
                    map(dotted, _arguments(node))
                ):
                    if self._callee_reads(scope, node, hops + 1):
                        return True
        return False

    def _callee_reads(self, scope: Function, call: ast.Call, hops: int) -> bool:
        head = _callee(call)
        symbol = self._index.resolve(scope, head)
        owner = next((each for each in enclosing(scope) if isinstance(each, Class)), None)
        if owner and isinstance(head, ast.Attribute) and dotted(head.value) in ("self", "cls"):
            found = self._hierarchy.member(owner, head.attr)
            symbol = found and found[1]
        names = self._names(scope, head, symbol)
        if _matches(names, (*self._known, *self._settings.runtime_decorators)):
            return True
        if not isinstance(symbol, Function | Class) or symbol.module.is_stub:
            return False
        return self._definition_reads(symbol, hops)

    def _passed_to_reader(self, function: Function) -> str | None:
        name, owner = function.name, function.owner
        takers: list[Reference] = []
        if not (name.startswith("__") and name.endswith("__")):
            takers += filter(self._takes, self._references.of_function(function))
        if owner and self._of_parameters:
            if name in CALLED:
                takers += self._class_readers(owner, name == "__call__")
            elif not name.startswith("_"):
                both = (*self._class_readers(owner, False), *self._class_readers(owner, True))
                takers += filter(self._takes_methods, both)
        return ast.unparse(_callee(takers[0].taker)) if takers else None

    def _readers_of_class(self, cls: Class, as_instance: bool) -> list[Reference]:
        return list(filter(self._takes, self._references.of_class(cls, as_instance)))

    def _takes(self, reference: Reference) -> bool:
        scope, call = reference.scope, reference.taker
        if not isinstance(call, ast.Call):
            return True
        if self._index.written_name(scope, call.func) in _SIGNATURES:
            return bool(self._pattern.search(scope.module.source.data))
        if isinstance(scope, Function) and dotted(getattr(call.func, "value", call)) == "self":
            if self._callee_reads(scope, call, _MAX_HOPS - 1):
                return True
        return self._judge(scope, call.func, hops=_MAX_HOPS - 1) == _READ

    def _takes_methods(self, reference: Reference) -> bool:
        scope, head = reference.scope, _callee(reference.taker)
        names = self._names(scope, head, self._index.resolve(scope, head))
        return _matches(names, _COMMAND_LINES) or self._class_decorator_reads(scope, head)

    @cached_property
    def _references(self) -> References:
        survey = self._index.survey
        if not self._of_parameters:
            return References(self._hierarchy, candidates.for_results(survey), False)
        own = (re.findall(r"\w+", each)[-1:] for each in self._settings.runtime_decorators)
        telling = frozenset(word.encode() for group in (_TELLING, *own) for word in group)
        files = candidates.for_parameters(survey, self._pattern, telling)
        return References(self._hierarchy, files, True)


def _callee(node: ast.expr) -> ast.expr:
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _stores(node: ast.AST, names: set[str]) -> bool:
    match node:
        case ast.Assign([ast.Subscript()], ast.Name(name)):
            return name in names
        case ast.Call(ast.Attribute(attr="append" | "add"), [ast.Name(name)]):
            return name in names
    return False


def _origins(variable: Variable) -> Iterator[tuple[Scope, ast.expr]]:
    """The expressions that say what a variable holds. Empty unless every binding has one."""
    bindings = [each for each in variable.bindings if each.kind is not Kind.DELETION]
    said = [
        (each.scope, each.value if each.kind is Kind.ASSIGNMENT and each.value else each.annotation)
        for each in bindings
    ]
    if all(node for _, node in said):
        yield from ((scope, node) for scope, node in said if node)


def _text(definition: Class | Function) -> bytes:
    return definition.module.source.segment(definition.node)


def _matches(names: set[str], patterns: Sequence[str]) -> bool:
    return bool(patterns) and any(map(_any_of(tuple(patterns)).match, names))


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))


def _worst(codes: Sequence[str | None]) -> str | None:
    return _READ if _READ in codes else _UNKNOWN if _UNKNOWN in codes else None
