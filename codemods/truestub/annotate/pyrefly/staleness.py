"""Tell by their words which expressions pyrefly may know better after new annotations."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Mapping

from truestub.annotate.infer.solver import FIXED_BY_CONVENTION
from truestub.annotate.pyrefly.doubts import sources
from truestub.index.scopes import Function, Module, enclosing
from truestub.index.survey import words
from truestub.model.types import NEVER, Type

# An attribute or a global that is set: the targets, and the value with any indented continuation.
_SETS = re.compile(rb"\n(\w[\w, ]*|[ \t]+\w+\.[\w., ]+)=(?!=)([^\n]*(?:(?<=[(\[{,])\n[^\n]*)*)")


Site = tuple[Function, ast.expr]


class Staleness:
    def __init__(self) -> None:
        self._inputs: dict[Site, set[bytes]] = {}
        self._stores: dict[Module, list[tuple[set[bytes], set[bytes]]]] = {}
        self._words: dict[Module, set[bytes]] = {}

    def affected(self, sites: Collection[Site], written: Mapping[Function, Type]) -> set[Site]:
        news = [each for each in written if each.name not in FIXED_BY_CONVENTION]
        if not sites or not news:
            return set()
        names = {each.name.encode() for each in news}
        modules = {each.module for each in (*news, *(function for function, _ in sites))}
        stores = (store for module in modules for store in self._stores_in(module))
        names |= {
            name for targets, value in stores if not names.isdisjoint(value) for name in targets
        }
        # A call that never returns narrows what follows it.
        exits = {each.name.encode() for each in news if written[each] is NEVER}
        # A special method is called without being named, wherever its class may turn up.
        classes = {
            each.owner.name.encode() for each in news if each.owner and each.name.endswith("__")
        }
        near = {module for module in modules if classes and classes & self._class_words(module)}
        functions = {function for function, _ in sites}
        cut_short = {each for each in functions if exits and exits & words(each.text)}
        return {
            site
            for site in sites
            if site[0].module in near or site[0] in cut_short or names & self._inputs_of(site)
        }

    def _inputs_of(self, site: Site) -> set[bytes]:
        """The words of the expression, and of all that is assigned to its local variables."""
        if site not in self._inputs:
            function, node = site
            source = function.module.source
            scopes = [each for each in enclosing(function) if isinstance(each, Function)]
            found = self._inputs[site] = words(source.segment(node))
            pending = list(found)
            for word in pending:
                name = word.decode(errors="replace")
                for write in (w for scope in scopes for w in scope.names.bindings.get(name, ())):
                    for value in sources(write):
                        more = words(source.segment(value)) - found
                        found |= more
                        pending += more
        return self._inputs[site]

    def _class_words(self, module: Module) -> set[bytes]:
        if module not in self._words:
            used = words(module.source.data)
            self._words[module] = {word for word in used if word.lstrip(b"_")[:1].isupper()}
        return self._words[module]

    def _stores_in(self, module: Module) -> list[tuple[set[bytes], set[bytes]]]:
        if module not in self._stores:
            found = _SETS.findall(b"\n" + module.source.data)
            pairs = ((words(targets) - {b"self", b"cls"}, words(value)) for targets, value in found)
            self._stores[module] = list(pairs)
        return self._stores[module]
