"""Whether code may call a function under a name that it computes."""

from __future__ import annotations

import re
from functools import cached_property

from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Function

# The object, and the fixed start of the name. A name that is fixed throughout does not match.
_GETATTR = re.compile(rb"""getattr\(\s*([^,\n]+),\s*(?:f?["'](\w*)(?:[{%]|["']\s*\+)|(?!["'\s]))""")
_NAMESPACE = re.compile(rb"(?:globals|locals|vars)\(\)|sys\.modules\[__name__\]|\beval\(")
_MEMBERS = re.compile(rb"(?:vars|getmembers)\((?:self|cls|type\()|(?:cls|__class__)\.__dict__")
_OWN = (b"self", b"cls", b"type(self)", b"self.__class__")


class Reflection:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._survey = hierarchy, hierarchy.index.survey

    def may_reach(self, function: Function) -> bool:
        if function.name.encode().startswith(self._prefixes):
            return True
        owner, home = function.owner, function.module
        if owner is None:
            stem = home.name.rpartition(".")[2].encode(errors="replace")
            around = (
                home.source.data
                if function.parent is home
                else (function.outermost or function).text
            )
            return bool(_NAMESPACE.search(around)) or stem in self._holders
        texts = [each.module.source.segment(each.node) for each in self._hierarchy.mro(owner)]
        texts += (self._survey.texts[each.path] for each in self._survey.descendants(owner.name))
        return any(_MEMBERS.search(each) or _computes_own(each) for each in set(texts))

    @cached_property
    def _lookups(self) -> list[tuple[bytes, bytes]]:
        texts = (self._survey.texts[path] for path in self._survey.files_with(b"getattr("))
        return [found for text in texts for found in _GETATTR.findall(text)]

    @cached_property
    def _prefixes(self) -> tuple[bytes, ...]:
        return tuple({prefix for _, prefix in self._lookups if prefix.strip(b"_")})

    @cached_property
    def _holders(self) -> set[bytes]:
        """The names of the objects, modules among them, in which any name may be looked up."""
        return {
            held.rpartition(b".")[2] for held, prefix in self._lookups if not prefix.strip(b"_")
        }


def _computes_own(text: bytes) -> bool:
    found = _GETATTR.findall(text) if b"getattr(" in text else ()
    return any(held in _OWN and not prefix.strip(b"_") for held, prefix in found)
