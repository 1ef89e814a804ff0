"""Read a type as docstrings write it, as in `list of str` or `int|tuple`. Prose gives None."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from truestub.index.hierarchy import Hierarchy
from truestub.index.resolve import Symbol
from truestub.index.scopes import Function
from truestub.model.types import (
    ANY,
    NONE,
    ClassOf,
    FixedTuple,
    Instance,
    Named,
    Signature,
    Type,
    first_unknown,
    is_instance_of,
    union,
)

_LONGEST = 200
_MARKUP = re.compile(r":(?:py:)?\w+:(?=`)|[`~]|[LC]\{([\w.]+)\}")
_REMARK = re.compile(r"(?is),?\s*\(?\b(?:optional(?!\[)|required|defaults?\b.*|keyword only)\)?")
_SEPARATOR = re.compile(r",? or |\||,|/")
_CONSTANT = re.compile(r"""(?:'[^'\\\0]*'|"[^"\\\0]*"|-?[1-9][0-9]*|0|True|False)""")
_WORDS = {
    **{name: name for name in ("bool", "bytes", "complex", "dict", "float", "int", "list", "set")},
    "str": "str",
    "tuple": "tuple",
    "boolean": "bool",
    "integer": "int",
    "string": "str",
    "dictionary": "dict",
    "unicode": "str",
    "double": "float",
    "number": "float",
    **{name.lower(): f"typing.{name}" for name in ("Iterable", "Iterator", "Mapping", "Sequence")},
    "generator": "typing.Iterator",
}


class Phrases:
    def __init__(self, hierarchy: Hierarchy, place: Function) -> None:
        self._hierarchy, self._index, self._place = hierarchy, hierarchy.index, place
        self._annotations = hierarchy.annotations

    def read(self, text: str) -> Type | None:
        """The word "optional" says that there is a default, and nothing of None."""
        text = _REMARK.sub("", _MARKUP.sub(r"\1", " ".join(text.split())))
        return self._choice(text.strip(" .")) if len(text) <= _LONGEST else None

    def _choice(self, text: str) -> Type | None:
        found = [self._single(each) for each in _split(text, _SEPARATOR)]
        return union(filter(None, found)) if found and all(found) else None

    def _single(self, text: str) -> Type | None:
        if _CONSTANT.fullmatch(text):
            return self._annotations.constant(ast.literal_eval(text))
        if found := re.fullmatch(r"\{(.*)\}", text):
            return self._choice(found[1])
        if found := re.fullmatch(r"\((.*)\)", text):
            items = _split(found[1], re.compile(","))
            return (
                self._applied("tuple", [*items, ""]) if len(items) > 1 else self._choice(found[1])
            )
        if found := re.fullmatch(r"([\w.]+) ?[\[(](.*)[\])]", text):
            return self._applied(found[1], _split(found[2], re.compile(","), keeps_empty=True))
        if found := re.fullmatch(r"(?:an? )?([\w.]+) of (.*)", text):
            pair = re.fullmatch(
                r"\{(.*?)(?::| to) (.*)\}|(.*?) (?:to|->) (.*)|(.*?): (.*)", found[2]
            )
            return self._applied(found[1], [*filter(None, pair.groups())] if pair else [found[2]])
        return self._named(text) if re.fullmatch(r"[\w.]+", text) else None

    def _applied(self, name: str, texts: Sequence[str]) -> Type | None:
        head = name.rpartition(".")[2]
        if head == "Callable" and len(texts) == 2:
            listed = _split(texts[0][1:-1], re.compile(",")) if texts[0][:1] == "[" else None
            params = [self._choice(each) for each in listed or ()]
            result = self._choice(texts[1])
            known = tuple(filter(None, params)) if listed is not None and all(params) else None
            return Signature(known, result) if result else None
        read = [self._choice(each) for each in texts if each not in ("", "...")]
        args = tuple(filter(None, read))
        if not args or not all(read):
            return None
        if head in ("Optional", "Union", "Literal"):
            return union((*args, *[NONE] * (head == "Optional")))
        if head.lower() == "type" and len(args) == 1:
            return ClassOf(args[0])
        generic = self._named(name)
        if not isinstance(generic, Instance):
            return None
        if is_instance_of(generic, "tuple") and len(args) > 1:
            return FixedTuple(args)
        return Instance(generic.cls, args) if len(args) == len(generic.args) else None

    def _named(self, name: str) -> Type | None:
        if name in ("None", "NoneType"):
            return NONE
        if name.lower() in ("callable", "function"):
            return Signature(None, ANY)
        if name == "Any":
            return ANY
        for word in (name, name.removesuffix("s")):
            standard = _WORDS.get(word.lower())
            found = None if standard and word.islower() else self._resolved(word)
            found = found or (self._annotations.instance(standard) if standard else None)
            if isinstance(found, Instance) and not is_instance_of(found, "object"):
                header = self._hierarchy.header(self._index.cls(found.cls))
                return Instance(found.cls, (ANY,) * len(header.params))
            if isinstance(found, Named) and not first_unknown(found.target):
                return found
        return None

    def _resolved(self, name: str) -> Type | None:
        """As the file has it, by its full name, or from a package that the file imports."""
        module, index = self._place.module, self._index
        first, *rest = name.split(".")
        if not all(each.isidentifier() for each in (first, *rest)):
            return None
        starts = [
            index.lookup(self._place.parent, first),
            index.module(first, module) if rest else None,
        ]
        imports = (each[0].imported for each in module.names.bindings.values())
        packages = [module.package, *(e.module for e in imports if e and not e.name)]
        if first[0].isupper() or first == "ndarray":
            starts += (index.attribute(index.module(each, module), first) for each in packages)
        for start in filter(None, starts):
            symbol: Symbol | None = start
            for part in rest:
                symbol = index.attribute(symbol, part)
            if isinstance(found := self._annotations.of_symbol(symbol, module), Instance | Named):
                return found
        return None


def _split(text: str, separator: re.Pattern[str], keeps_empty: bool = False) -> list[str]:
    """At the separators that stand outside all brackets and quotes."""
    parts, start = [], 0
    for found in separator.finditer(text):
        before = re.sub(r"""'[^']*'|"[^"]*\"""", "", text[: found.start()])
        depth = sum(map(before.count, "([{")) - sum(map(before.count, ")]}"))
        if not depth and "'" not in before and '"' not in before:
            parts.append(text[start : found.start()])
            start = found.end()
    stripped = [each.strip() for each in (*parts, text[start:])]
    return [each for each in stripped if each or keeps_empty]
