"""Parse the signatures that native code keeps as text. Many of them are not valid Python.

No input raises an error here: text that cannot be read with certainty gives None.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from truestub.check.signatures import Default, Kind, Parameter, Signature

_OPENERS = {")": "(", "]": "[", "}": "{", ">": "<"}
_TOKEN = re.compile(
    r"""(?<!\w)[bru]?(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")|->|::|[][(){}<>,=|:]"""
)
_HEAD = re.compile(r"(?:def )?[\w.]*(?:\[[^()]*\])?\(")
_NAME = re.compile(r"(\*{0,2})(\$?[^\W\d]\w*)")
# Cython writes `unsigned int count`, `char *text`, `double[:, ::1] data` or `list x not None`.
_C_DECLARATION = re.compile(r"([A-Za-z_].*[ *\]])([^\W\d]\w*)")
_MAX_LENGTH = 20_000


def top_level(text: str) -> Iterator[re.Match[str]]:
    """The punctuation that is outside all brackets and strings, and any bracket left unopened."""
    stack: list[str] = []
    for token in _TOKEN.finditer(text):
        mark = token[0]
        if mark in ("(", "[", "{", "<"):
            stack.append(mark)
        elif mark == ">":
            if stack[-1:] == ["<"]:
                stack.pop()
        elif mark in _OPENERS:
            while stack[-1:] == ["<"]:  # It was a comparison or a shift.
                stack.pop()
            if stack[-1:] == [_OPENERS[mark]]:
                stack.pop()
            else:
                yield token
        elif not stack:
            yield token


def split(text: str, separator: str, limit: int | None = None) -> list[str]:
    cuts = [token.start() for token in top_level(text) if token[0] == separator][:limit]
    starts, ends = [0, *(cut + len(separator) for cut in cuts)], [*cuts, len(text)]
    return [text[start:end].strip() for start, end in zip(starts, ends, strict=True)]


def parse_signature(line: str, allows_c_types: bool = False) -> Signature | None:
    """Read `name(parameters) -> result`, where the name and the result are optional."""
    head = _HEAD.match(line) if len(line) < _MAX_LENGTH else None
    rest = line[head.end() :] if head else ""
    close = next((token for token in top_level(rest) if token[0] in _OPENERS), None)
    if close is None or close[0] != ")":
        return None
    tail = rest[close.end() :].strip()
    inside = rest[: close.start()].strip().removesuffix(",")
    if (tail and not tail.startswith("->")) or tail == "->" or not _is_closed(inside):
        return None
    parameters = _parameters(split(inside, ",") if inside else [], allows_c_types)
    return None if parameters is None else Signature(parameters, tail[2:].strip() or None)


def _is_closed(text: str) -> bool:
    """An unclosed `<` would swallow the parameters after it."""
    return len(split(text + ",", ",")[-1]) == 0


def _parameters(pieces: list[str], allows_c_types: bool) -> tuple[Parameter, ...] | None:
    found: list[Parameter] = []
    kind = Kind.POSITIONAL_OR_KEYWORD
    for piece in pieces:
        if piece == "/":
            if kind is Kind.KEYWORD_ONLY:
                return None
            found = [replace(each, kind=Kind.POSITIONAL_ONLY) for each in found]
        elif piece == "*":
            kind = Kind.KEYWORD_ONLY
        elif parameter := _parameter(piece, kind, allows_c_types):
            found.append(parameter)
            kind = Kind.KEYWORD_ONLY if parameter.kind.stars else kind
        else:
            return None
    kinds = [each.kind for each in found]
    repeats = any(kinds.count(each) > 1 for each in (Kind.VAR_POSITIONAL, Kind.VAR_KEYWORD))
    if repeats or kinds != sorted(kinds) or len({each.name for each in found}) < len(found):
        return None
    return tuple(found)


def _parameter(text: str, kind: Kind, allows_c_types: bool) -> Parameter | None:
    declaration, *default = split(text, "=", 1)
    name, *annotation = split(declaration, ":", 1)
    if allows_c_types:
        name = name.removesuffix(" not None").removesuffix(" or None")
        if typed := _C_DECLARATION.fullmatch(name):
            name, annotation = typed[2], annotation or [typed[1].strip()]
    found = _NAME.fullmatch(name)
    if not found or "" in (*default, *annotation):
        return None
    kind = {"*": Kind.VAR_POSITIONAL, "**": Kind.VAR_KEYWORD}.get(found[1], kind)
    value = Default.parse(default[0]) if default and not kind.stars else None
    return Parameter(found[2], kind, value, annotation[0] if annotation else None)


def parse_docstring(doc: str, name: str, allows_c_types: bool = False) -> list[Signature] | None:
    """The signature on the first line, or every entry of a numbered list of overloads."""
    lines = doc.split("\n")
    if "Overloaded function." not in lines[:8]:
        is_named = re.match(rf"(?:(?:[\w.]+\.)?{re.escape(name)})?\(", lines[0])
        signature = parse_signature(lines[0], allows_c_types) if is_named else None
        return [signature] if signature else None
    found: list[Signature | None] = []
    for line in lines:
        number = f"{len(found) + 1}. "
        if line.startswith((f"{number}{name}(", f"{number}``{name}(")):
            found.append(parse_signature(line.removeprefix(number).strip("`")))
    return [each for each in found if each] if found and all(found) else None
