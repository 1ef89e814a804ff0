"""Declare running classes and extension modules, for which there is no source to read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from truestub.check.compare.bases import SCAFFOLDING
from truestub.check.compare.marks import is_worth_naming
from truestub.check.corrections import NewMember
from truestub.check.fix.members import enum_member
from truestub.check.fix.printer import Place, StubPrinter
from truestub.check.runtime.callables import Dialect, constructor, lacks_constructor
from truestub.check.runtime.objects import Object, Role, RuntimeClass
from truestub.check.signatures import Kind, NoLiteral, literal_value
from truestub.check.types.running import UNKNOWN, instance
from truestub.emit.blocks import Block, is_variable
from truestub.emit.imports import Need
from truestub.emit.layout import Layout
from truestub.emit.printer import subscripted
from truestub.index.scopes import Class, Module
from truestub.stub.members import FirstWriter, Sources
from truestub.stub.modules import Running
from truestub.stub.outlines import Outlines, is_listed
from truestub.stub.texts import class_block, stub_text

_OF_RECORDS = ("__match_args__", "__eq__", "__hash__", "__lt__", "__le__", "__gt__", "__ge__")
_OF_NAMED_TUPLES = ("_make", "_replace", "_asdict", "_fields", "_field_defaults", "__getnewargs__")


class Header(NamedTuple):
    bases: list[str]
    merged: list[RuntimeClass]  # The bases that have no name, whose members it must declare.


class ObjectWriter:
    def __init__(self, sources: Sources, printer: StubPrinter, layout: Layout) -> None:
        self.sources, self.printer, self.layout = sources, printer, layout

    def at(self, place: Place) -> FirstWriter:
        return FirstWriter(self.sources, self.printer.at(place), self.layout)

    def module(self, running: Running, outlines: Outlines) -> bytes:
        stub, blocks = self.printer.place.module, []
        needs = {Need(".", f"{e} as {e}") for e in running.parts if e in running.module.members}
        for name in outlines.members(running):
            if home := outlines.imported_from(running, name):
                needs.add(Need(home, f"{name} as {name}"))
            else:
                blocks.append(self.member(stub, name, running.module))
        doc, exports = self.at(stub).doc(running.module), running.module.ask("module")["exports"]
        needs |= self.printer.names.needs
        return stub_text(stub, self.layout, doc, needs, exports, _in_order(blocks))

    def member(self, place: Place, name: str, owner: Object) -> Block:
        member, new = owner.attribute(name), NewMember(place, name, owner)
        cls = member.as_class if member else None
        if (holder := owner.as_class) and name in (holder.enum or ()):
            if holder.derives_from("enum.Enum"):
                return [enum_member(holder, name)]
        if member is None or cls is None:
            is_construct = member and member.role is Role.VALUE and member.ask("as_type") != "?"
            if member and is_construct and isinstance(place, Module):
                return self._alias(place, name, member)
            return self.at(place).declaration(new)
        own = next((each for each in place.variants(name) if isinstance(each, Class)), None)
        other = None if own else self.printer.at(place).class_name(cls)
        if cls.fullname == "NoneType":
            return [f"{name}: {self.printer.at(place).builtin('type', ['None'])}"]
        if other == name and isinstance(place, Module):  # As after `map = map`.
            self.printer.names.needs.add(Need(cls.module, f"{name} as {name}"))
            return []
        return [f"{name} = {other}"] if other else self.cls(own or place, name, cls)

    def _alias(self, stub: Module, name: str, member: Object) -> Block:
        meaning = self.sources.reader.read(member.ask("as_type"), Dialect.PYTHON, stub.name)
        text = f"{name}: {self.printer.typing('TypeAlias')} = {self.printer.text(meaning)}"
        return self.layout.statement(text)

    def header(self, place: Place, cls: RuntimeClass) -> Header:
        printer, named, merged = self.printer.at(place), [], []
        pending = list(cls.bases)
        while pending:
            base = pending.pop(0)
            if base.fullname in SCAFFOLDING:
                continue
            if printer.can_name(base):
                named.append(base)
            elif base not in merged:
                merged.append(base)
                pending[:0] = base.bases
        needed = [b for b in dict.fromkeys(named) if not any(b in o.mro[1:] for o in named)]
        texts = [
            printer.builtin("type") if each.fullname == "type" else printer.text(instance(each))
            for each in needed
        ]
        meta = cls.metaclass
        is_own = all(base.metaclass is not meta for base in needed)
        if is_own and is_worth_naming(meta) and printer.can_name(meta):
            texts.append(f"metaclass={printer.class_name(meta)}")
        return Header(texts, merged)

    def cls(self, place: Place, name: str, cls: RuntimeClass) -> Block:
        """`place` is the class itself in the outline, or else the scope that it is to stand in."""
        outer = place.parent if isinstance(place, Class) and place.name == name else place
        assert isinstance(outer, Module | Class)
        printer, depth = self.printer.at(outer), len(outer.fullname.split("."))
        layout = self.layout.at(self.layout.indent * (depth - len(outer.module.name.split("."))))
        bases, merged = self.header(outer, cls)
        is_tuple = cls.is_named_tuple and cls.owner("_fields") in (cls, *merged)
        fields = {} if cls.is_named_tuple and not is_tuple else dict(self.fields(place, cls))
        is_final = not cls.is_subclassable or "final" in cls.as_object.ask("marks")
        decorators = [printer.typing("final")] if is_final else []
        if is_tuple:
            bases, merged = [printer.typing("NamedTuple")], []
        elif cls.is_typed_dict:
            bases, merged = [printer.typing("TypedDict")], []
        elif "__dataclass_fields__" in cls.members:
            options = (("frozen", cls.is_frozen), ("order", cls.is_ordered))
            chosen = ", ".join(f"{key}=True" for key, is_set in options if is_set)
            decorators.append(printer.typing("dataclass") + f"({chosen})" * bool(chosen))
        elif cls.is_protocol:
            bases.append(printer.typing("Protocol"))
        others = (each for each in self.names(cls, merged) if each not in fields)
        body = [self.member(place, each, cls.as_object) for each in others]
        head = f"{name}({', '.join(bases)})" if bases else name
        doc = self.at(place).doc(cls.as_object)
        return class_block(layout, decorators, head, doc, [*fields.values(), *_in_order(body)])

    def names(self, cls: RuntimeClass, merged: list[RuntimeClass]) -> Iterator[str]:
        """Those that its declaration needs, other than its fields."""
        owners = [cls, *merged]
        if cls.derives_from("enum.Enum"):
            owned = (name for name in cls.members if name[0] != "_")
            listed = dict.fromkeys((*(cls.enum or ()), *owned))
            yield from (name for name in listed if is_listed(name, cls.members[name]))
            return
        makers = [e for e in ("__init__", "__new__") if cls.owner(e) in owners]
        if makers and not cls.is_record and not cls.is_protocol and not lacks_constructor(cls):
            is_bound_new = (
                "__new__" in makers
                and cls.members.get("__new__", cls.as_object).type.name == "nb_func"
            )
            yield "__new__" if is_bound_new else makers[0]
        made = (*_OF_RECORDS, *_OF_NAMED_TUPLES, "__replace__") if cls.is_record else ()
        for name in dict.fromkeys(name for each in owners for name in each.members):
            member = cls.member(name)
            if (
                member
                and cls.owner(name) in owners
                and is_listed(name, member)
                and name not in made
            ):
                yield name
        if cls.is_buffer and not any(e.is_buffer and e not in owners for e in cls.mro):
            yield "__buffer__"

    def fields(self, place: Place, cls: RuntimeClass) -> Iterator[tuple[str, Block]]:
        printer, declared = self.printer.at(place), cls.declared if cls.is_record else {}
        signatures = constructor(cls).signatures if cls.is_record else ()
        taken = {each.name: each for each in (signatures[0].parameters if signatures else ())}
        for name in (cls.listed("_fields") or ()) if cls.is_named_tuple else declared:
            type_ = self.sources.reader.read(declared.get(name), Dialect.PYTHON, cls.module)
            text, parameter = printer.text(type_ if name in declared else UNKNOWN), taken.get(name)
            if cls.is_typed_dict:
                if cls.required_keys is not None and name not in cls.required_keys:
                    text = subscripted(printer.typing("NotRequired"), [text])
            elif parameter is None or parameter.kind is Kind.KEYWORD_ONLY:
                options = ["kw_only=True" if parameter else "init=False"]
                if parameter and parameter.default:
                    options.insert(0, f"default={printer.default(parameter.default, type_)}")
                text += f" = {printer.typing('field')}({', '.join(options)})"
            elif parameter.default:
                text += f" = {printer.default(parameter.default, type_)}"
            yield name, [f"{name}: {text}"]


def _in_order(blocks: list[Block]) -> list[Block]:
    """Variables come first, and aliases after all that they could name."""

    def rank(block: Block) -> int:
        is_alias = is_variable(block) and block[0].partition(" = ")[0].isidentifier()
        is_alias &= literal_value(block[0].partition(" = ")[2]) is NoLiteral.UNSTATED
        return (
            2 if is_alias and not block[0].endswith(("...", "(")) else int(not is_variable(block))
        )

    return sorted(filter(None, blocks), key=rank)
