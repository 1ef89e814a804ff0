"""A docstring may give a parameter another type than that of its default."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.index.scopes import Function
from truestub.model.evidence import Evidence
from truestub.model.types import (
    is_instance_of,
)

_WORDS = {"boolean": "bool", "integer": "int", "string": "str"}


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    default = subject.default and evaluator.hierarchy.nominal(subject.default)
    if not default:
        return
    documented = _documented(subject.function, subject.name)
    if not documented:
        if is_instance_of(default, "int") and _speaks_of_fractions(subject.function, subject.name):
            yield subject.at_least(evaluator.annotations.instance("float"))
        return
    if is_instance_of(default, "int") and documented in ("float", "int or float", "float or int"):
        yield subject.at_least(evaluator.annotations.instance("float"))
    elif documented != default.cls.name.lower():
        yield subject.against("its docstring gives it another type")


def _docstrings(function: Function) -> str:
    scopes = (function, function.owner) if function.name == "__init__" else (function,)
    return "\n".join(ast.get_docstring(each.node) or "" for each in scopes if each)


def _speaks_of_fractions(function: Function, name: str) -> bool:
    """In the parameter's entry: its own line, and those that are indented below it."""
    entry = rf"(?m)^( *)(?:[-*] |[:@]param )?[*`]*{name}\b(.*(?:\n\1 +.*)*)"
    said = (found[2] for found in re.finditer(entry, _docstrings(function)))
    return any(re.search(r"(?i)\bfloat|\bfraction|\b\d+\.\d+\b(?!\.\d)", each) for each in said)


def _documented(function: Function, name: str) -> str | None:
    """The type that a Google, NumPy or Sphinx docstring gives, in lower case."""
    # Without NumPy's space before the colon, only a choice of types can be told from prose.
    kind = r"(?:bool|int|float|str)(?:ean|eger|ing)?"
    choice = rf"{kind}(?:,? or \w+|, {kind}\b)"
    forms = rf"{name} \((.*?)\):|{name} : (.*)|:type {name}:(.*)|{name}: ({choice})"
    found = re.search(rf"(?m)^\s*(?:{forms})", _docstrings(function))
    if not found:
        return None
    said = re.sub(
        r"(?i),? *\(?(optional|default.*)\)?|:\w+:|[`~]", "", next(filter(None, found.groups()), "")
    )
    last = said.strip(" []").lower()
    last = last.rpartition(".")[2] if re.fullmatch(r"[\w.]+", last) else last
    return _WORDS.get(last, last)
