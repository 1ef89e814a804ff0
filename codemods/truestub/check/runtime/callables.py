"""How a runtime object is called: its signatures, from whichever source has them."""

from __future__ import annotations

import enum
import keyword
import re
from dataclasses import dataclass, replace
from typing import Any

from truestub.check.runtime.docstrings import parse_docstring, parse_signature
from truestub.check.runtime.objects import Object, Role, RuntimeClass
from truestub.check.signatures import ANY_CALL, Default, Kind, Parameter, Signature


class Dialect(enum.StrEnum):
    PYTHON = "python"
    TEXT = "text"  # `__text_signature__`
    CYTHON = "cython"
    PYBIND11 = "pybind11"
    NANOBIND = "nanobind"

    @property
    def is_binding(self) -> bool:
        return self in (Dialect.PYBIND11, Dialect.NANOBIND)


@dataclass(frozen=True)
class Routine:
    """The signatures leave out `self` and `cls`. There are none if they cannot be read."""

    signatures: tuple[Signature, ...] = ()
    dialect: Dialect = Dialect.TEXT
    home: str = ""  # The module in which the names in its annotations are looked up.
    flow: str | None = None  # "plain", "async" or "async generator", where that is known.
    is_slot: bool = False  # A C slot, whose signature is the same for every class.
    implementation: Signature | None = None  # Behind the source's own overloads.

    @property
    def is_readable(self) -> bool:
        return bool(self.signatures) and not any(each.says_nothing for each in self.signatures)


def routine(value: Object, takes_receiver: bool = False) -> Routine:
    facts = value.ask("call")
    if not facts:
        return Routine()
    dialect = Dialect(facts["dialect"])

    def as_called(signature: Signature) -> Signature:
        first = signature.parameters[0].name if signature.parameters else ""
        is_bound = takes_receiver or facts.get("is_bound", False)
        if dialect is Dialect.TEXT:  # People who write these by hand often leave `self` out.
            is_bound = first.startswith("$") or (is_bound and first in ("self", "cls", "type"))
        return _as_called(signature.bound() if is_bound else signature, facts, dialect)

    signatures = tuple(map(as_called, _signatures(facts, dialect)))
    behind = facts.get("implementation")
    home, flow, is_slot = facts.get("home") or "", facts.get("flow"), facts.get("is_slot", False)
    return Routine(
        signatures, dialect, home, flow, is_slot, behind and as_called(_structured(behind))
    )


def member_routine(member: Object) -> Routine:
    return routine(member, takes_receiver=member.role in (Role.METHOD, Role.CLASS_METHOD))


def _signatures(facts: dict[str, Any], dialect: Dialect) -> list[Signature]:
    doc = facts.get("doc")
    documented = parse_docstring(doc, facts["name"], dialect is Dialect.CYTHON) if doc else None
    if dialect is Dialect.PYBIND11 and not all(each.returns for each in documented or ()):
        return []  # pybind11 always writes a result, so a person wrote this.
    if "texts" in facts:
        parsed = [parse_signature(" ".join(text.split("\n"))) for text in facts["texts"]]
        return [each for each in parsed if each] if all(parsed) else []
    exact = [_structured(each) for each in facts.get("signatures", ())]
    if exact and documented:
        return [_with_types(exact[0], documented[0])]
    return exact or documented or []


def _structured(facts: dict[str, Any]) -> Signature:
    parameters = (
        Parameter(name, Kind(kind), Default.parse(default) if default else None, annotation)
        for name, kind, default, annotation in facts["parameters"]
    )
    return Signature(tuple(parameters), facts["returns"])


def _with_types(exact: Signature, documented: Signature) -> Signature:
    """Cython's function objects know the parameters, but only the docstring has their C types."""
    if [each.name for each in exact.parameters] != [each.name for each in documented.parameters]:
        return exact
    pairs = zip(exact.parameters, documented.parameters, strict=True)
    typed = (replace(own, annotation=own.annotation or other.annotation) for own, other in pairs)
    return Signature(tuple(typed), exact.returns or documented.returns)


def _as_called(signature: Signature, facts: dict[str, Any], dialect: Dialect) -> Signature:
    # pybind11 numbers the parameters that have no name. A name such as `from` cannot be written.
    unnamed = [
        position + 1
        for position, each in enumerate(signature.positional)
        if keyword.iskeyword(each.name)
        or (dialect.is_binding and re.fullmatch(r"arg\d+", each.name))
    ]
    signature = signature.positional_up_to(max(unnamed, default=0))
    usable = [p for p in signature.parameters if p.is_positional or not keyword.iskeyword(p.name)]
    if len(usable) < len(signature.parameters):
        usable += [] if signature.of_kind(Kind.VAR_KEYWORD) else [ANY_CALL.parameters[1]]
        signature = replace(signature, parameters=tuple(usable))
    if facts.get("hides_parameter_types"):
        untyped = tuple(replace(each, annotation=None) for each in signature.parameters)
        signature = replace(signature, parameters=untyped)
    return replace(signature, returns=None) if facts.get("hides_result") else signature


def _is_built_by_metaclass(cls: RuntimeClass) -> bool:
    owner = cls.metaclass.owner("__call__")
    return owner is not None and owner.fullname != "type" and not is_binder_metaclass(owner)


def is_binder_metaclass(cls: RuntimeClass) -> bool:
    return cls.name.startswith(("pybind11_type", "nb_type", "nb_meta"))


def lacks_constructor(cls: RuntimeClass) -> bool:
    if _is_built_by_metaclass(cls):
        return False
    if cls.binder in ("pybind11", "nanobind"):
        init, new = cls.member("__init__"), cls.member("__new__")
        is_native_new = new is not None and new.type.name == "builtin_function_or_method"
        return is_native_new and init is not None and init.type.name == "wrapper_descriptor"
    # A C type with no `__new__` of its own takes its base's, or the lack of one.
    deciding = (each for each in cls.mro if not each.is_instantiable or "__new__" in each.members)
    return not next(deciding, cls).is_instantiable


def constructor(cls: RuntimeClass, preferred: str = "__init__") -> Routine:
    """What a call of the class accepts, by the nearest `__init__` or `__new__` that says so."""
    if cls.is_protocol or _is_built_by_metaclass(cls):
        return Routine()
    names = sorted(("__init__", "__new__"), key=lambda name: name != preferred)
    for owner in cls.mro[:-1]:
        if own := [owner.members[name] for name in names if name in owner.members]:
            found = [routine(each, takes_receiver=True) for each in own]
            if cls.binder == "nanobind":  # Beside a real `__new__` it puts an empty `__init__`.
                found.sort(key=lambda each: not any(s.parameters for s in each.signatures))
            readable = next((each for each in found if each.is_readable), None)
            if readable or any(each.dialect is Dialect.PYTHON for each in found):
                return readable or Routine()
            return routine(owner.as_object)
    return Routine((Signature(),), Dialect.PYTHON)
