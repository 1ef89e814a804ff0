"""Read the signatures that people put at the top of a C function's docstring.

`check` does not believe these, since they are often loose. For a first stub they beat `*args`.
"""

from __future__ import annotations

import re
from dataclasses import replace

from truestub.check.compare.presence import is_writable
from truestub.check.runtime.docstrings import parse_signature
from truestub.check.signatures import Default, Kind, Parameter, Signature

_WORDS = {"string": "str", "integer": "int", "boolean": "bool", "dictionary": "dict"}
# A bracket that makes parameters optional, as in `f(a[, b])`, follows no type and no `=`.
_OPTIONAL = re.compile(r"\[\s*,|(?<=[(,])\s*\[")
_DESCRIBED = re.compile(r"(?m)^\s+(\w+) \([^()]+\):")
_MOST_LINES = 12


def sketched(doc: str, name: str) -> list[Signature]:
    """One for each line that starts with the name. None if any of them cannot be read."""
    head = re.compile(rf"(?:[\w.]+\.)?{re.escape(name)} ?\(")
    lines = [line.strip() for line in doc.strip().split("\n")[:_MOST_LINES]]
    found = []
    while lines and head.match(lines[0]):
        text = lines.pop(0)
        while lines and text.count("(") > text.count(")"):
            text += " " + lines.pop(0)
        found.append(_signature(text.replace(" (", "(", text.index("(") == text.find(" (") + 1)))
    signatures = [each for each in found if each] if all(found) else []
    return [_with_described(signatures[0], doc)] if len(signatures) == 1 else signatures


def _with_described(signature: Signature, doc: str) -> Signature:
    """The first line may lag behind the list of keywords below it."""
    listed = doc.partition("Keyword Args:")[2].partition("\n\nR")[0]
    known = {each.name for each in signature.parameters}
    names = dict.fromkeys(n for n in _DESCRIBED.findall(listed) if n not in known)
    added = (Parameter(n, Kind.KEYWORD_ONLY, Default("...")) for n in filter(is_writable, names))
    ordered = sorted((*signature.parameters, *added), key=lambda each: each.kind)
    return replace(signature, parameters=tuple(ordered))


def _signature(text: str) -> Signature | None:
    call, _, result = text.partition("->")
    call = call.partition(" -- ")[0].strip().removesuffix(":")
    if optional := _OPTIONAL.search(call):
        rest = re.sub(r"[][)]", " ", call[optional.start() :])
        names = (each.strip() for each in rest.split(",") if each.strip())
        marked = (e if "=" in e or e[0] in "*/" else f"{e}=..." for e in names)
        start = call[: optional.start()].rstrip(", ")
        call = f"{start}{', ' * (start[-1] != '(')}{', '.join(marked)})"
    signature = parse_signature(call)
    if signature is None:
        return None
    if signature.parameters and signature.parameters[0].name in ("self", "cls"):
        signature = signature.bound()
    result = re.split(r" -- |\.(?: |$)", result.strip())[0]
    return replace(signature, returns=_WORDS.get(result.lower(), result) or None)


def as_passed(signature: Signature, convention: str | None) -> Signature | None:
    """With the kinds that the C function's flags allow, or None if those contradict it."""
    parameters = signature.parameters
    if convention in ("keywords", None):
        return signature
    if any(each.kind >= Kind.KEYWORD_ONLY for each in parameters):
        return None
    count = {"nothing": 0, "one": 1}.get(convention or "")
    if count is not None and (
        len(parameters) != count or not all(p.is_required for p in parameters)
    ):
        return None
    return signature.positional_up_to(len(parameters))
