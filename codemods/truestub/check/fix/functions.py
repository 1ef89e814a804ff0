"""Write functions, overloads and properties as lines of a stub."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Iterator, Sequence
from dataclasses import replace

from truestub.check.fix.printer import StubPrinter
from truestub.check.runtime.callables import Routine
from truestub.check.runtime.objects import Role
from truestub.check.signatures import ANY_CALL, Kind, Parameter, Signature, with_markers
from truestub.check.types.running import UNKNOWN, is_a
from truestub.emit.layout import Layout
from truestub.index.scopes import Class
from truestub.model.types import NONE, Type, members, union


class FunctionWriter:
    """Writes for one class or module, which is the printer's place. Lines have no margin."""

    def __init__(self, printer: StubPrinter, layout: Layout) -> None:
        self._printer, self._layout = printer, layout

    def function(
        self, name: str, actual: Routine, role: Role, marks: Sequence[str] = (), doc: str = ""
    ) -> list[str]:
        """The routine has its types already. The first overload gets the docstring."""
        signatures = list(self._ordered(actual)) or [ANY_CALL]
        marks = [*["overload"] * (len(signatures) > 1), *marks]
        lines: list[str] = []
        for signature in signatures:
            is_async = actual.flow == "async"
            lines += self.variant(name, signature, role, marks, is_async, "" if lines else doc)
        return lines

    def variant(
        self,
        name: str,
        signature: Signature,
        role: Role,
        marks: Sequence[str],
        is_async: bool = False,
        doc: str = "",
    ) -> list[str]:
        printer = self._printer
        decorators = [printer.typing(each) for each in marks if each != "abstractmethod"]
        receiver = "cls" if role is Role.CLASS_METHOD or name == "__new__" else "self"
        if role is Role.CLASS_METHOD and name not in (
            "__new__",
            "__init_subclass__",
            "__class_getitem__",
        ):
            decorators.append(printer.builtin("classmethod"))
        elif role not in (Role.METHOD, Role.CLASS_METHOD):
            receiver = ""
            decorators += (
                [printer.builtin("staticmethod")] if isinstance(printer.place, Class) else []
            )
        decorators += [printer.typing(each) for each in marks if each == "abstractmethod"]
        parts = self._parameters(signature, receiver)
        result = "None" if name == "__init__" else printer.text(as_result(signature.result))
        return self.definition(decorators, f"{'async ' * is_async}def {name}", parts, result, doc)

    def definition(
        self, decorators: Sequence[str], head: str, parts: Sequence[str], result: str, doc: str = ""
    ) -> list[str]:
        layout, end = self._layout, ":" if doc else ": ..."
        *lines, last = layout.signature(head, parts, f" -> {result}{end}")
        header = lines[:1]
        for line in (each.removeprefix(layout.indent) for each in lines[1:]):
            declaration, equals, default = line.removesuffix(",").partition(" = ")
            after = equals + default + "," * line.endswith(",")
            header += layout.indented(layout.deeper.statement(declaration, after=after))
        header += layout.statement(result, last.removesuffix(result + end), end)
        body = [*self._layout.indented(docstring(doc)), ""] if doc else []
        marks = (line for each in decorators for line in layout.statement(each, "@"))
        return [*marks, *header, *body]

    def getter(self, name: str, result: str, doc: str = "") -> list[str]:
        decorator = self._printer.builtin("property")
        return self.definition([decorator], f"def {name}", ["self"], result, doc)

    def setter(self, name: str, value: str) -> list[str]:
        parts = ["self", f"value: {value}"]
        return self.definition([f"{name}.setter"], f"def {name}", parts, "None")

    def _parameters(self, signature: Signature, receiver: str) -> list[str]:
        kinds, parts = [each.kind for each in signature.parameters], []
        taken = {receiver, *(each.name for each in signature.parameters)}
        for each in signature.parameters:
            name, type_ = each.name, each.type
            if keyword.iskeyword(name) or name == receiver:
                while name in taken:
                    name += "_"
            if each.default and each.default.value is None and type_ is not UNKNOWN:
                type_ = type_ if is_a(type_, "object") else union((type_, NONE))
            default = f" = {self._printer.default(each.default, type_)}" if each.default else ""
            parts.append(f"{each.kind.stars}{name}: {self._printer.text(type_)}{default}")
        # Bindings allow a required parameter after an optional one, and Python does not.
        required = [i for i, each in enumerate(signature.positional) if each.is_required]
        for position in range(max(required, default=0)):
            parts[position] = parts[position].partition(" = ")[0]
        if receiver:
            is_closed = Kind.POSITIONAL_ONLY in kinds
            kinds.insert(0, Kind.POSITIONAL_ONLY if is_closed else Kind.POSITIONAL_OR_KEYWORD)
            parts.insert(0, receiver)
        return with_markers(kinds, parts)

    def _ordered(self, actual: Routine) -> Iterator[Signature]:
        """In the binding's order, without the repeats that C++ types such as `long` make.

        A binding first tries each overload without conversions. So one for `int` wins over an
        earlier one for `float`, and has to precede it where their results differ.
        """
        found: list[Signature] = []
        for signature in actual.signatures:
            parameters = tuple(replace(p, annotation=None) for p in signature.parameters)
            signature = replace(signature, parameters=parameters, returns=None)
            texts = self._parameters(signature, "")
            if any(self._parameters(each, "") == texts for each in found):
                continue
            places = (i for i, each in enumerate(found) if _takes_by_promotion(each, signature))
            is_binding = actual.dialect.is_binding
            found.insert(next(places, len(found)) if is_binding else len(found), signature)
        return iter(found)


def _takes_by_promotion(wide: Signature, narrow: Signature) -> bool:
    def is_promoted(first: Parameter, second: Parameter) -> bool:
        has_float = any(is_a(each, "float") for each in members(first.type))
        return has_float and is_a(second.type, "int")

    pairs = list(zip(wide.parameters, narrow.parameters, strict=False))
    is_alike = len(wide.parameters) == len(narrow.parameters) and wide.result != narrow.result
    differing = [(first, second) for first, second in pairs if first.type != second.type]
    return is_alike and bool(differing) and all(is_promoted(*each) for each in differing)


def as_result(type_: Type) -> Type:
    """A native `object` is a result that nobody described."""
    return UNKNOWN if is_a(type_, "object") else type_


def docstring(text: str) -> list[str]:
    """Any text as the lines of a docstring."""
    text = inspect.cleandoc(text).strip().replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    text = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)
    first, *rest = (line.rstrip() for line in text.split("\n"))
    first = " " * first.startswith('"') + first
    if not rest:
        return [f'"""{first}{" " * first.endswith(chr(34))}"""']
    return [f'"""{first}', *rest, '"""']
