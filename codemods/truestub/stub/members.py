"""Write a running member, with all that a first stub can go by: flags, docstrings and traces."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from truestub.check.compare.functions import CONSTRUCTORS
from truestub.check.compare.presence import is_writable
from truestub.check.corrections import NewMember
from truestub.check.fix.functions import as_result
from truestub.check.fix.members import MemberWriter
from truestub.check.fix.printer import StubPrinter
from truestub.check.observed.natives import Call
from truestub.check.observed.values import merged
from truestub.check.runtime.callables import Dialect, Routine
from truestub.check.runtime.docstrings import parse_signature
from truestub.check.runtime.objects import Object
from truestub.check.signatures import ANY_CALL, Default, Kind, Parameter, Signature
from truestub.check.types.reading import Reader
from truestub.check.types.running import UNKNOWN, instance, is_a
from truestub.check.types.special import with_conventions
from truestub.emit.layout import Layout
from truestub.model.types import NEVER, NONE, FixedTuple, Type, Unknown, members, union
from truestub.observe.tracer.operations import CALL, SET
from truestub.stub.sketches import as_passed, sketched

_BY_CONVENTION = {
    "nothing": Signature(),
    "one": Signature((Parameter("arg", Kind.POSITIONAL_ONLY),)),
    "positional": Signature(ANY_CALL.parameters[:1]),
}
_WIDEST_UNION = 5


class Sources(NamedTuple):
    reader: Reader
    calls: Mapping[Object, Sequence[Call]]
    keeps_docstrings: bool


class FirstWriter(MemberWriter):
    def __init__(self, sources: Sources, printer: StubPrinter, layout: Layout) -> None:
        super().__init__(sources.reader, printer, layout, set())
        self._sources = sources

    def routine(self, new: NewMember, member: Object | None) -> Routine:
        found, cls = super().routine(new, member), new.owner.as_class
        subject = new.owner if new.name in CONSTRUCTORS else member
        if subject is None or (found.dialect is Dialect.PYTHON and found.signatures):
            return found
        calls = [each for each in self._sources.calls.get(subject, ()) if each.use == CALL]
        if not found.is_readable:
            results = union(each.result for each in found.signatures or [ANY_CALL])
            signatures = self._undeclared(new, subject, calls)
            signatures = [
                replace(e, result=results) if e.result is UNKNOWN else e for e in signatures
            ]
            found = replace(found, signatures=tuple(signatures))
            found = with_conventions(found, cls, new.name) if cls else found
        if len(found.signatures) != 1:
            return found
        return replace(found, signatures=(self._filled(found.signatures[0], calls),))

    def _undeclared(
        self, new: NewMember, subject: Object, calls: Sequence[Call]
    ) -> list[Signature]:
        cls, convention = subject.as_class, subject.ask("convention")
        sketches = sketched(subject.ask("doc") or "", cls.name if cls else new.name)
        checked = [as_passed(each, convention) for each in sketches]
        signatures = tuple(each for each in checked if each) if all(checked) else ()
        if signatures and all(any(c.bind(e) is not None for e in signatures) for c in calls):
            return [*self._reader.typed(Routine(signatures, home=new.scope.module.name)).signatures]
        if calls and convention not in ("nothing", "one"):
            return [_as_seen(calls, takes_keywords=convention != "positional")]
        return [_BY_CONVENTION.get(convention, ANY_CALL)]

    def _filled(self, signature: Signature, calls: Sequence[Call]) -> Signature:
        bound = [each for call in calls for each in call.bind(signature) or ()]
        parameters = tuple(
            replace(
                each, type=self._taken(each, [seen for name, seen in bound if name == each.name])
            )
            if each.type is UNKNOWN
            else each
            for each in signature.parameters
        )
        result = as_result(signature.result)
        if isinstance(result, Unknown) and calls and not self._printer.is_named(result):
            result = _joined([each.result for each in calls])
        return replace(signature, parameters=parameters, result=result)

    def _taken(self, parameter: Parameter, seen: list[Type]) -> Type:
        """An `int` default says little, because C code that takes a float often has one."""
        value = parameter.default.value if parameter.default else None
        if isinstance(value, bool | str | float) or (seen and isinstance(value, int | bytes)):
            seen = [*seen, instance(self._bridge.runtime.builtin(type(value).__name__))]
        return (
            UNKNOWN if (found := _joined(list(map(self._of_any_length, seen)))) is NONE else found
        )

    def _of_any_length(self, seen: Type) -> Type:
        if isinstance(seen, FixedTuple) and len(set(seen.items)) < 2:
            return instance(self._bridge.runtime.builtin("tuple"), seen.items[:1])
        return seen

    def type_of(self, new: NewMember, member: Object | None) -> Type:
        stated, calls = (
            super().type_of(new, member),
            self._sources.calls.get(member or new.owner, ()),
        )
        if stated is not UNKNOWN or member is None:
            return stated
        return _joined([each.arguments[0] if each.use == SET else each.result for each in calls])

    def doc(self, member: Object | None) -> str:
        """Without the signatures that a binding has put into it."""
        text = member.ask("doc") if member and self._sources.keeps_docstrings else None
        if member is None or not text or member.type.name == "wrapper_descriptor":
            return ""
        if member.type.name == "builtin_function_or_method" and "help(type)" in text:
            return ""
        lines = (line for line in text.split("\n") if not _is_signature(line))
        return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()


def _is_signature(line: str) -> bool:
    text = re.sub(r"^\d+\. ", "", line).strip("`")
    signature = parse_signature(text, allows_c_types=True) if text[:1] not in " (" else None
    is_listed = signature is not None and (bool(signature.returns) or signature.says_nothing)
    return is_listed or line == "Overloaded function."


def _joined(seen: Sequence[Type]) -> Type:
    """What was seen, unless that was nothing or too much to read."""
    found = merged(each for each in seen if each is not UNKNOWN)
    parts = members(found)
    if any(is_a(each, "int") for each in parts):
        found = union(each for each in parts if not is_a(each, "bool"))
    return UNKNOWN if found is NEVER or len(members(found)) > _WIDEST_UNION else found


def _as_seen(calls: Sequence[Call], takes_keywords: bool) -> Signature:
    """The parameters that the calls show. Others may exist, under names that nothing records."""
    counts, optional = [len(each.arguments) for each in calls], Default("...")
    parameters = [
        Parameter(f"arg{i}", Kind.POSITIONAL_ONLY, optional if i >= min(counts) else None)
        for i in range(max(counts))
    ]
    names = {name for each in calls for name in each.keywords} - {p.name for p in parameters}
    usable = sorted(filter(is_writable, names - {"kwargs"}))
    parameters += (Parameter(name, Kind.KEYWORD_ONLY, optional) for name in usable)
    return Signature((*parameters, *ANY_CALL.parameters[1:] * takes_keywords))
