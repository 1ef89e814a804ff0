"""What a Google, NumPy or Sphinx docstring says of each parameter, and of the result."""

from __future__ import annotations

import ast
import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from truestub.index.scopes import Function

if TYPE_CHECKING:
    from docstring_parser import Docstring

RETURNS, YIELDS = "->", "yield"
_NUMPY = re.compile(r"(?m)^(?:Parameters|Returns|Yields)\s*\n---")
_SPHINX = re.compile(r"(?m)^:(?:param|type|rtype|arg)\b")
_EPYDOC = re.compile(r"(?m)^@(?:param|type|rtype)\b")
_GOOGLE = re.compile(
    r"(?m)^(Args|Arguments|Parameters|Params|Keyword [Aa]rg(?:ument)?s|Returns?|Yields):[ \t]*\n"
    r"((?:[ \t]+.*\n?|\n)+)"
)


class Entry(NamedTuple):
    type: str  # It may be empty, or prose.
    description: str


def entry(function: Function, name: str) -> Entry | None:
    """For a parameter, `RETURNS` or `YIELDS`. A class may describe its constructor's parameters."""
    is_made = function.name in ("__init__", "__new__") and name.isidentifier()
    for scope in (function, function.owner) if is_made and function.owner else (function,):
        if found := _entries(ast.get_docstring(scope.node) or "").get(name):
            return found
    return None


@lru_cache(maxsize=256)
def _entries(text: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for parsed in _parsed(text):
        for each in parsed.params:
            for name in each.arg_name.split(",") if each.args[0] != "attribute" else ():
                found[name.strip(" *\\")] = Entry(each.type_name or "", each.description or "")
        for kind, yields in ((RETURNS, False), (YIELDS, True)):
            results = [each for each in parsed.many_returns if each.is_generator == yields]
            for result in results if len(results) == 1 else ():
                # As in "Tensor, the sum", and in a section that has only the type.
                opening = re.match(r"[\w.]+(?=, |\.?$)", result.description or "")
                is_google = parsed.style and parsed.style.name == "GOOGLE"
                said = result.type_name or (opening[0].rstrip(".") if opening and is_google else "")
                found[kind] = Entry(said, result.description or "")
            if len(results) > 1 and not yields and all(each.type_name for each in results):
                items = ", ".join(f"({each.type_name})" for each in results)
                found[kind] = Entry(f"tuple[{items},]", "")
    return found


def _parsed(text: str) -> list[Docstring]:
    """Google's sections are read one by one, so that an odd line spoils only its own."""
    styles = (("NUMPYDOC", _NUMPY), ("REST", _SPHINX), ("EPYDOC", _EPYDOC))
    parts = [(text, style) for style, mark in styles if mark.search(text)][:1]
    for title, body in () if parts else _GOOGLE.findall(text):
        usual = "Returns" if title.startswith("R") else "Yields" if title == "Yields" else "Args"
        # The library would end the entry's name at a colon inside its type.
        body = re.sub(r"(?<=\{)([\w.]+): (?=[^{}\n]*\}[^\n]*\):)", r"\1 to ", body)
        parts.append((f"Summary.\n\n{usual}:\n{body}", "GOOGLE"))
    found = []
    for part, style in parts:
        import docstring_parser  # Most runs never need it.

        try:
            found.append(docstring_parser.parse(part, docstring_parser.DocstringStyle[style]))
        except (docstring_parser.ParseError, IndexError):
            continue
    return found
