"""Write the declarations of one module or class of a source file."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from truestub.check.compare.presence import is_dunder
from truestub.check.fix.functions import FunctionWriter
from truestub.check.fix.printer import Place
from truestub.check.runtime.objects import Object, Role, RuntimeClass
from truestub.check.stubs.declarations import decorators, is_known_decorator, qualifier
from truestub.check.types.running import UNKNOWN, of_value
from truestub.emit.blocks import Block, is_variable
from truestub.emit.printer import expression
from truestub.index.resolve import Missing, Variable, full_name
from truestub.index.scopes import Binding, Class, Function, Kind
from truestub.index.syntax import callee_of, dotted, parameters
from truestub.model.types import Unknown, alternatives
from truestub.stub.objects import ObjectWriter
from truestub.stub.source.expressions import Expressions, simple_value
from truestub.stub.source.functions import FunctionCopier, generics
from truestub.stub.texts import class_block

_TYPE_MAKERS = tuple(
    f"typing.{name}" for name in ("TypeVar", "ParamSpec", "TypeVarTuple", "NewType", "TypedDict")
)
_KEPT_VALUES = ("__hash__", "__match_args__", "__version__", "__author__")
_OF_EVERY_OBJECT = ("__repr__", "__str__", "__del__")
_RECORD_PACKAGES = ("dataclasses", "attr", "attrs", "pydantic")
_FIELD_OPTIONS = ("init", "kw_only", "alias")
_FIELD_DEFAULTS = ("default", "default_factory", "factory")


class ScopeWriter:
    """`owner` is the running module or class. There is none for a class of checkers alone."""

    def __init__(
        self, objects: ObjectWriter, place: Place, owner: Object | None, aliases: dict[str, str]
    ) -> None:
        self._objects, self._place, self._owner, self._aliases = objects, place, owner, aliases
        self._printer = objects.printer.at(place)
        self._hierarchy, self._index = self._printer.bridge.hierarchy, self._printer.bridge.index
        self._cls = owner.as_class if owner else None
        self._attributes = _attributes(place) if isinstance(place, Class) else {}
        hidden = self._hiding_members() if isinstance(place, Class) else set()
        self._types = Expressions(self._printer, hidden, aliases)
        depth = place.qualname.count(".") + 1 if isinstance(place, Class) else 0
        self._layout = objects.layout.at(objects.layout.indent * depth)
        writer = FunctionWriter(self._printer, self._layout)
        self._functions = FunctionCopier(objects, writer, self._types)

    def _hiding_members(self) -> set[str]:
        bindings = self._place.names.bindings
        types = {name for name in bindings if isinstance(self._index.own(self._place, name), Class)}
        types |= {name for name, (b, *_) in bindings.items() if self._defines_type(name, b)}
        return {name for name in (*bindings, *self._attributes) if name[0] != "_"} - types

    def block(self, name: str, bindings: list[Binding]) -> Block:
        """For a name that is not imported."""
        member = self._owner.members.get(name) if self._owner else None
        defined = next((each.defines for each in bindings if each.defines), None)
        if isinstance(defined, Class) and (member is None or member.as_class):
            return self._class(defined, member)
        if isinstance(defined, Function):
            if (block := self._functions.block(defined, member)) is not None:
                return block
        elif defined is None and (block := self._variable(name, bindings, member)) is not None:
            return block
        if self._owner is None or (member is None and self._cls is None):
            return [f"{name}: {self._printer.gap()}"]
        return self._objects.member(self._place, name, self._owner)

    def _variable(self, name: str, bindings: list[Binding], member: Object | None) -> Block | None:
        """None where the running value says more than the source."""
        last = bindings[-1]
        if name in ("__hash__", "__match_args__") and member and member.role is Role.VALUE:
            return None
        if self._cls and name in (self._cls.enum or ()):
            return None
        made = member.as_class if member and isinstance(last.value, ast.Call) else None
        if made and (made.is_record or made.name == name) and not self._defines_type(name, last):
            return None
        if last.is_type_alias and last.value:
            return self._layout.statement(
                f"type {name}{generics(last.node)} = {self._types.type(last.value)}"
            )
        writes = (*bindings, *self._attributes.get(name, ()))
        if declared := next((each for each in writes if each.annotation), None):
            return self._layout.statement(self._annotated(name, declared))
        if last.value is not None and last.kind is Kind.ASSIGNMENT:
            if self._defines_type(name, last) and dotted(last.value) != name:
                is_made = isinstance(last.value, ast.Call) or dotted(last.value)
                text = expression(last.value) if is_made else self._types.type(last.value)
                return self._layout.statement(f"{name} = {text}")
            target = self._index.resolve(self._place, last.value, last.node.lineno)
            is_method = isinstance(target, Function) and target.parent is self._place
            if (
                isinstance(target, Class)
                or is_method
                or (isinstance(target, Function) and not self._cls)
            ):
                if len(bindings) == 1 and dotted(last.value) != name:
                    return [f"{name} = {dotted(last.value)}"]
        return [f"{name}: {self._printer.gap()}"] if name in self._attributes else None

    def _defines_type(self, name: str, binding: Binding) -> bool:
        if isinstance(binding.value, ast.Call):
            return full_name(self._index.resolve(self._place, binding.value.func)) in _TYPE_MAKERS
        if binding.is_type_alias or qualifier(self._index, binding) == "TypeAlias":
            return True
        if not isinstance(binding.value, ast.Subscript | ast.BinOp | ast.Name | ast.Attribute):
            return False
        meaning = self._hierarchy.annotations.of_symbol(Variable(self._place, name), self._place)
        return not any(isinstance(each, Unknown) for each in alternatives(meaning))

    def _annotated(self, name: str, binding: Binding) -> str:
        marker, value = qualifier(self._index, binding), binding.value
        text = f"{name}: {self._types.type(binding.annotation)}"
        if marker == "TypeAlias":
            return f"{text} = {self._types.type(value)}"
        if marker == "Final" and not isinstance(binding.annotation, ast.Subscript):
            if value and simple_value(value) not in ("...", "[]", "{}"):
                return f"{text} = {simple_value(value)}"
            member = self._owner.members.get(name) if self._owner else None
            return f"{text}[{self._printer.text(of_value(member) if member else UNKNOWN)}]"
        if not isinstance(self._place, Class) or not self._has_fields(self._place):
            return text
        if binding.scope is not self._place:  # An attribute that a method sets is no field.
            return f"{text} = {self._printer.typing('field')}(init=False)"
        return f"{text} = {default}" if value and (default := self._field(value)) else text

    def _has_fields(self, cls: Class) -> bool:
        running = self._cls
        marks = (
            "__dataclass_fields__",
            "__attrs_attrs__",
            "__pydantic_fields__",
            "__struct_fields__",
        )
        if running is None:
            return "dataclass" in decorators(self._index, cls)
        return running.is_named_tuple or not running.members.keys().isdisjoint(marks)

    def _field(self, value: ast.expr) -> str | None:
        """All that counts is whether it has a default, and how the constructor takes it."""
        maker = dotted(value.func) if isinstance(value, ast.Call) else None
        if not isinstance(value, ast.Call) or not maker:
            return simple_value(value)
        if maker.rpartition(".")[2].lower() not in ("field", "ib", "attrib"):
            return "..."
        has_default = any(each.arg in _FIELD_DEFAULTS for each in value.keywords)
        has_default |= bool(value.args) and expression(value.args[0]) != "..."
        options = [expression(each) for each in value.keywords if each.arg in _FIELD_OPTIONS]
        if not options:
            return "..." if has_default else None
        if has_default and "init=False" not in options:
            given = (simple_value(each.value) for each in value.keywords if each.arg == "default")
            options.insert(0, f"default={next(given, '...')}")
        return f"{maker}({', '.join(options)})"

    def _class(self, cls: Class, member: Object | None) -> Block:
        running = member.as_class if member else None
        bases, merged = self._bases(cls, running)
        inner = ScopeWriter(self._objects, cls, member, self._aliases)
        body = list(inner.members())
        if running and running.is_named_tuple and running.owner("_fields") in merged:
            bases = [self._printer.typing("NamedTuple")]
            body[:0] = (block for _, block in self._objects.fields(cls, running))
        elif running and member and merged:
            names = (e for e in self._objects.names(running, merged) if running.owner(e) in merged)
            wanted = (name for name in names if name[0] != "_" or is_dunder(name))
            body += (self._objects.member(cls, name, member) for name in wanted)
        kept = [expression(each) for each in cls.node.decorator_list if self._is_kept(each)]
        head = cls.name + generics(cls.node) + (f"({', '.join(bases)})" if bases else "")
        doc = (ast.get_docstring(cls.node) or "") * self._objects.sources.keeps_docstrings
        return class_block(self._layout, kept, head, doc, body)

    def _is_kept(self, decorator: ast.expr) -> bool:
        name = self._index.written_name(self._place, callee_of(decorator))
        symbol = self._index.resolve(self._place, callee_of(decorator))
        if isinstance(symbol, Function) and "dataclass_transform" in decorators(
            self._index, symbol
        ):
            return True
        return name.partition(".")[0] in _RECORD_PACKAGES or is_known_decorator(
            name.rpartition(".")[2]
        )

    def _bases(
        self, cls: Class, running: RuntimeClass | None
    ) -> tuple[list[str], list[RuntimeClass]]:
        """Those of the source, unless a call or a variable stands among them."""

        def is_static(node: ast.expr) -> bool:
            head = node.value if isinstance(node, ast.Subscript) else node
            symbol = self._index.resolve(self._place, head, cls.node.lineno)
            if isinstance(symbol, Variable) and not symbol.fullname.startswith("typing"):
                return not isinstance(self._hierarchy.annotations.of_symbol(symbol, cls), Unknown)
            return isinstance(symbol, Class | Variable | Missing) and dotted(head) != cls.name

        if running and not all(map(is_static, cls.node.bases)):
            return self._objects.header(self._place, running)
        bases = [self._types.type(each) for each in cls.node.bases if dotted(each) != "object"]
        options = (each for each in cls.node.keywords if each.arg)
        plain = (e for e in options if dotted(e.value) or isinstance(e.value, ast.Constant))
        bases += map(expression, plain)
        # mypy asks a stub to say so if a class stays abstract only by what it inherits.
        if running and running.abstract and running.members.keys().isdisjoint(running.abstract):
            if running.metaclass.fullname == "abc.ABCMeta" and not cls.node.keywords:
                bases.append(f"metaclass={self._printer.typing('ABCMeta')}")
        return bases, []

    def members(self) -> Iterator[Block]:
        """Those of a class: its variables, its attributes, and then the rest."""
        cls, running = self._place, self._cls
        assert isinstance(cls, Class)
        own = {name: live(each) for name, each in cls.names.bindings.items()}
        aliased = {dotted(b.value) for group in own.values() for b in group if b.value}
        blocks = [
            self.block(name, bindings)
            for name, bindings in own.items()
            if bindings and (name in aliased or self._is_listed(name, bindings[0]))
        ]
        is_closed = running and (
            running.is_named_tuple or running.is_protocol or running.is_typed_dict
        )
        inherited = {
            name
            for e in self._hierarchy.mro(cls)[1:]
            for name in (*e.names.bindings, *_attributes(e))
        }
        attributes: list[Block] = []
        for name, writes in self._attributes.items() if not is_closed else ():
            if name[0] != "_" and name not in own and name not in inherited:
                unknown = replace(writes[0], annotation=None)
                declared = next((each for each in writes if each.annotation), unknown)
                attributes.append(self._layout.statement(self._annotated(name, declared)))
        first = next((i for i, each in enumerate(blocks) if not is_variable(each)), len(blocks))
        return iter([*blocks[:first], *attributes, *blocks[first:]])

    def _is_listed(self, name: str, binding: Binding) -> bool:
        cls, running = self._place, self._cls
        assert isinstance(cls, Class)
        if binding.kind in (Kind.IMPORT, Kind.TYPE_PARAMETER) or name in _OF_EVERY_OBJECT:
            return False
        is_there = running is None or name in running.members or binding.annotation is not None
        if is_dunder(name):
            is_routine = (
                running is not None
                and name in running.members
                and running.members[name].is_callable
            )
            return is_there and (bool(binding.defines) or is_routine or name in _KEPT_VALUES)
        if name[0] != "_":
            inherited = self._hierarchy.member(cls, name, 1)
            is_value = running is not None and name in running.members and not running.enum
            if is_value and running and running.members[name].role is Role.VALUE and inherited:
                if binding.annotation is None and isinstance(inherited[1], Variable):
                    return False  # It is another value for the variable of a base.
            return is_there or binding.checker_only
        is_field = binding.annotation is not None and (
            self._has_fields(cls) or bool(running and running.is_typed_dict)
        )
        is_needed = running is not None and name in (*running.abstract, *(running.enum or ()))
        is_type = isinstance(binding.defines, Class) or self._defines_type(name, binding)
        is_abstract_above = running is not None and any(name in e.abstract for e in running.mro)
        return is_there and (
            is_field or is_needed or is_type or is_abstract_above or name == "_value_"
        )


def live(bindings: list[Binding]) -> list[Binding]:
    """Those that checkers would go by."""
    found = [each for each in bindings if each.kind not in (Kind.DELETION, Kind.AUGMENTED)]
    return [each for each in found if each.checker_only] or found


def _attributes(cls: Class) -> dict[str, list[Binding]]:
    """What its methods assign to `self`."""
    found: dict[str, list[Binding]] = {}
    for method in (each for each in cls.children if isinstance(each, Function)):
        receiver = next((each.arg for each in parameters(method.node)), None)
        for target, write in method.names.attributes if receiver == "self" else ():
            if dotted(target.value) == receiver and write.kind is not Kind.DELETION:
                found.setdefault(target.attr, []).append(write)
    return found
