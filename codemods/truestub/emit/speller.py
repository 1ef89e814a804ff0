"""Write a type in one file's own style, quoted where it could not be evaluated."""

from __future__ import annotations

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from truestub.emit.forms import A_TYPE, ARITY, UNKNOWN
from truestub.emit.imports import Need
from truestub.emit.names import Names, Reference, UnnameableError
from truestub.emit.sections import find_guard, leading_imports
from truestub.index.annotations import TYPING_ALIASES
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.paths import Nameable
from truestub.index.resolve import Symbol, Variable
from truestub.index.scopes import Class, Function, Module
from truestub.model.codes import Reason
from truestub.model.types import (
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Literal,
    Named,
    SelfType,
    Signature,
    Special,
    Type,
    TypeVariable,
    Union,
    expand,
    first_unknown,
    walk,
)
from truestub.project.settings import Version

MAX_UNION_MEMBERS = 4  # One fewer inside brackets.
MAX_PARTS = 10
MAX_CHARACTERS = 80

_TOO_BIG = Reason("too-complex", "its type is too big to help a reader")
_ALIAS_OF = {target: alias for alias, target in TYPING_ALIASES.items()}
# Their classes take type arguments at run time from Python 3.9.
_SUBSCRIPTABLE = {"collections", "contextlib", "os", "queue", "re", "subprocess"}


class Declaration(NamedTuple):
    """A top-level statement that annotations need."""

    name: str
    text: str
    names: frozenset[str]  # Those that `text` uses.
    is_guarded: bool
    is_last: bool = False  # At the end of the file, and not ahead of its first use.


@dataclass(frozen=True)
class Spelling:
    """An annotation, with what must be added to the file for it."""

    text: str
    names: frozenset[str] = frozenset()  # Dotted, as `text` has them. `None` counts as one.
    needs: frozenset[Need] = frozenset()
    is_live: bool = True
    guard: str | None = None  # The test for a new block of guarded imports.
    declarations: tuple[Declaration, ...] = ()


@dataclass
class Sketch:
    """What a `Spelling` has used so far."""

    place: Function
    names: set[str] = field(default_factory=set)
    needs: set[Need] = field(default_factory=set)
    is_live: bool = True
    declarations: list[Declaration] = field(default_factory=list)

    def use(self, reference: Reference) -> str:
        """Note a reference that goes into the annotation itself."""
        # An alias that is written out in full has noted its own names.
        if all(part.isidentifier() for part in reference.text.split(".")):
            self.names.add(reference.text)
        return self.require(reference)

    def require(self, reference: Reference) -> str:
        """Note a reference that only a declaration or a guard has."""
        self.is_live &= reference.is_live
        if reference.need:
            self.needs.add(reference.need)
        return reference.text


class Speller:
    def __init__(self, hierarchy: Hierarchy, module: Module, target: Version, defers: bool) -> None:
        self._hierarchy = hierarchy
        self._index = hierarchy.index
        self._module = module
        self.target = target
        self._defers = defers
        self.names = Names(hierarchy.index, module, target)
        self._data = module.source.data

    def spell(self, type_: Type, place: Function, is_capped: bool) -> Spelling | Reason:
        if type_ is NONE:
            return Spelling("None", frozenset({"None"}))
        parts = list(walk(type_))
        unions = (part for part in parts if isinstance(part, Union))
        widest = max((len(each.members) + (each is not type_) for each in unions), default=0)
        if is_capped and (widest > MAX_UNION_MEMBERS or len(parts) > MAX_PARTS):
            return _TOO_BIG
        sketch = Sketch(place)
        try:
            text = self._write(type_, sketch)
        except UnnameableError as error:
            return Reason("unnameable", str(error))
        return _TOO_BIG if is_capped and len(text) > MAX_CHARACTERS else self.finish(text, sketch)

    def finish(self, text: str, sketch: Sketch) -> Spelling | Reason:
        try:
            guard = self._guard(sketch)
        except UnnameableError as error:
            return Reason("unnameable", str(error))
        if not sketch.is_live and not self._defers:
            if "\\" in text or ("'" in text and '"' in text):
                return Reason("unnameable", "its type cannot be written inside quotes")
            other = "'" if self.quote == '"' else '"'
            quote = other if self.quote in text else self.quote
            text = f"{quote}{text}{quote}"
        names, needs = frozenset(sketch.names), frozenset(sketch.needs)
        return Spelling(text, names, needs, sketch.is_live, guard, tuple(sketch.declarations))

    def value_of(self, symbol: Symbol | None) -> str:
        """What is known of a name's value at run time, in the terms of `forms`."""
        if isinstance(symbol, Class):
            if symbol.module.name == "builtins":
                return symbol.fullname
            is_type = symbol.module.name != "typing" and self._is_runtime_class(symbol)
            bindings = symbol.parent.names.bindings[symbol.name]
        elif isinstance(symbol, Variable) and not symbol.module.is_stub:
            type_ = self._hierarchy.annotations.of_symbol(symbol, symbol.scope)
            is_type = isinstance(type_, Named | TypeVariable) and self._supports_pipe(type_)
            bindings = symbol.bindings
        else:
            return UNKNOWN
        return A_TYPE if is_type and not any(each.checker_only for each in bindings) else UNKNOWN

    def _guard(self, sketch: Sketch) -> str | None:
        is_needed = any(each.is_guarded for each in sketch.needs)
        is_needed |= any(each.is_guarded for each in sketch.declarations)
        if not is_needed or find_guard(self._module):
            return None
        # The block follows the file's first imports, so only those can be relied on.
        anchor = Function(self._module.functions[0].node, self._module)
        reference = self.names.typing("TYPE_CHECKING", anchor)
        bindings = self._module.names.bindings.get(reference.text.partition(".")[0], ())
        leading = leading_imports(self._module)
        if not reference.need and not any(each.node in leading for each in bindings):
            reference = self.names.add_module(Need("typing", None), "TYPE_CHECKING", anchor)
        return sketch.require(reference._replace(is_live=True))

    @cached_property
    def quote(self) -> str:
        doubles = self._data.count(b'"') - 3 * self._data.count(b'"""')
        singles = len(re.findall(rb"[ (\[=]'", self._data)) * 2
        return "'" if singles > doubles else '"'

    def _write(self, type_: Type, sketch: Sketch) -> str:
        def typing(name: str) -> str:
            return sketch.use(self.names.typing(name, sketch.place))

        match type_:
            case Special.NONE:
                return sketch.use(Reference("None"))
            case Special.ANY:
                return typing("Any")
            case Special.NEVER:
                return typing("NoReturn")
            case SelfType():
                return typing("Self")
            case Union(members):
                return self._union(members, sketch)
            case Literal():
                return self._literals([type_], sketch)
            case Instance(cls, args):
                return self._generic(
                    self._index.cls(cls), [self._write(arg, sketch) for arg in args], sketch
                )
            case FixedTuple(items):
                written = [self._write(item, sketch) for item in items] or ["()"]
                return self._subscript(self._builtin("tuple"), written, sketch)
            case ClassOf(instance):
                return self._subscript(
                    self._builtin("type"), [self._write(instance, sketch)], sketch
                )
            case Signature(params, result):
                if isinstance(params, tuple):
                    first = f"[{', '.join(self._write(param, sketch) for param in params)}]"
                else:
                    first = self._write(params, sketch) if params else "..."
                    sketch.is_live &= not params or self.target >= (3, 10)
                return f"{typing('Callable')}[{first}, {self._write(result, sketch)}]"
            case TypeVariable(symbol):
                return self._symbol(self._index.variable(symbol), sketch)
            case Named():
                return self._alias(type_, sketch)
        raise UnnameableError("its type has no spelling")

    def _builtin(self, name: str) -> Class:
        return self._index.cls(self._hierarchy.annotations.instance(name).cls)

    def _symbol(self, symbol: Nameable, sketch: Sketch) -> str:
        return sketch.use(self.names.symbol(symbol, sketch.place))

    def _alias(self, alias: Named, sketch: Sketch) -> str:
        """Another file's alias is imported if it is public and saves more than a word."""
        symbol = self._index.variable(alias.symbol)
        if alias.is_new_type:
            return self._symbol(symbol, sketch)
        try:
            reference = self.names.symbol(symbol, sketch.place)
        except UnnameableError:
            reference = None
        is_public = not symbol.name.startswith("_") and symbol.module.origin is not Origin.STDLIB
        is_worthy = is_public and len(list(walk(expand(alias)))) > 1
        if reference and (not reference.need or is_worthy or first_unknown(alias.target)):
            return sketch.use(reference)
        return self._write(alias.target, sketch)

    def _generic(self, cls: Class, args: list[str], sketch: Sketch) -> str:
        if cls.module.name == "typing":
            head = sketch.use(self.names.typing(cls.name, sketch.place))
            sketch.is_live &= not args or len(args) == ARITY.get(cls.name)
            return f"{head}[{', '.join(args)}]" if args else head
        if not args:
            return self._symbol(cls, sketch)
        return self._subscript(
            cls, [*args, "..."] if cls.fullname == "builtins.tuple" else args, sketch
        )

    def _subscript(self, cls: Class, args: list[str], sketch: Sketch) -> str:
        alias = _ALIAS_OF.get(cls.fullname)
        if alias and self._prefers_alias(alias, cls.name):
            head = sketch.use(self.names.typing(alias, sketch.place))
            sketch.is_live &= len(args) == ARITY.get(alias, len(args))
        else:
            head = self._symbol(cls, sketch)
            extra = len(args) - len(self._hierarchy.header(cls).params)
            fits = extra >= 0 if cls.module.origin is Origin.STDLIB else extra == 0
            sketch.is_live &= fits and self._is_subscriptable(cls)
        return f"{head}[{', '.join(args)}]"

    def _prefers_alias(self, alias: str, name: str) -> bool:
        """`List[int]` where the target needs it, or where the file writes it so."""
        if self.target < (3, 9) and not self._defers:
            return True
        if alias != name and self._writes(f"{name}["):
            return False
        return alias != name and any(
            self._writes(f"{each}[") for each in ("List", "Dict", "Tuple", alias)
        )

    def _writes(self, text: str) -> bool:
        """Whether any annotation in the file has this in it."""
        return text.encode() in self._data and bool(
            re.search(rf"\b{re.escape(text)}", self._annotation_text)
        )

    @cached_property
    def _annotation_text(self) -> str:
        module = self._module
        scopes = (module, *module.descendants())
        written = [
            each.annotation
            for scope in scopes
            for group in scope.names.bindings.values()
            for each in group
        ]
        written += (function.node.returns for function in module.functions)
        return " ".join(module.source.segment(each).decode() for each in written if each)

    def _is_subscriptable(self, cls: Class) -> bool:
        if cls.module.origin is Origin.STDLIB:
            is_listed = cls.fullname in _ALIAS_OF or cls.module.name in _SUBSCRIPTABLE
            is_listed &= not cls.name.startswith("_")
            return self.target >= (3, 9) and (is_listed or cls.fullname == "builtins.frozenset")
        bases = (base.value for base in cls.node.bases if isinstance(base, ast.Subscript))
        is_generic = any(ast.unparse(base).endswith(("Generic", "Protocol")) for base in bases)
        return is_generic and self._is_runtime_class(cls)

    def _union(self, members: tuple[Type, ...], sketch: Sketch) -> str:
        literals = [each for each in members if isinstance(each, Literal)]
        others = [each for each in members if not isinstance(each, Literal) and each is not NONE]
        written = [self._literals(literals, sketch)] if literals else []
        written += dict.fromkeys(self._write(each, sketch) for each in others)
        is_optional = NONE in members
        if len(written) == 1 and not is_optional:
            return written[0]
        sketch.names |= {"None"} if is_optional else set()
        has_pipe = self.target >= (3, 10) or self._defers
        is_old_style = self._writes("Optional[") or self._writes("Union[")
        if has_pipe and (not is_old_style or "|" in self._annotation_text):
            sketch.is_live &= all(map(self._supports_pipe, others))
            return " | ".join(written + ["None"] * is_optional)
        if len(written) == 1:
            return f"{sketch.use(self.names.typing('Optional', sketch.place))}[{written[0]}]"
        head = sketch.use(self.names.typing("Union", sketch.place))
        return f"{head}[{', '.join(written + ['None'] * is_optional)}]"

    def _supports_pipe(self, type_: Type) -> bool:
        if isinstance(type_, Named):  # An alias may be a string at run time.
            symbol = self._index.variable(type_.symbol)
            value = symbol.bindings[0].value
            return (
                isinstance(value, ast.Subscript | ast.BinOp | ast.Call)
                and not symbol.module.is_stub
            )
        return not isinstance(type_, Instance) or self._is_runtime_class(self._index.cls(type_.cls))

    def _is_runtime_class(self, cls: Class) -> bool:
        """A stub's class may be a function at run time, and a decorator may replace a class."""
        if cls.module.name in (
            "builtins",
            "typing",
            "datetime",
            "collections",
            "decimal",
            "types",
            "re",
            "_io",
        ):
            return True
        if not cls.module.is_stub:
            known = re.compile(
                r"\b(dataclass|define|frozen|final|total_ordering|runtime_checkable|unique)\b"
            )
            return all(known.search(ast.unparse(each)) for each in cls.node.decorator_list)
        path = self._index.layout.runtime_file(cls.module.location)
        pattern = rb"(?m)^class %s\b" % re.escape(cls.name.encode())
        return bool(path and re.search(pattern, path.read_bytes()))

    def _literals(self, literals: list[Literal], sketch: Sketch) -> str:
        values = []
        for literal in literals:
            if literal.base.cls.module != "builtins":
                values.append(
                    f"{self._symbol(self._index.cls(literal.base.cls), sketch)}.{literal.text}"
                )
            elif self.quote == '"' and '"' not in literal.text and "\\" not in literal.text:
                values.append(literal.text.replace("'", '"'))
            else:
                values.append(literal.text)
        return f"{sketch.use(self.names.typing('Literal', sketch.place))}[{', '.join(values)}]"
