"""Tell by their words which expressions pyrefly may know better after new annotations."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cache
from pathlib import Path

from truestub.annotate.pyrefly.doubts import sources
from truestub.index.resolve import Index
from truestub.index.scopes import Function, enclosing
from truestub.index.survey import words
from truestub.model.sites import Site, SiteKind
from truestub.model.special_methods import ENFORCED, PROCEDURES
from truestub.model.types import NEVER, Type

# An attribute or a global that is set: the targets, and the value with any indented continuation.
_SETS = re.compile(rb"\n(\w[\w, ]*|[ \t]+\w+\.[\w., ]+)=(?!=)([^\n]*(?:(?<=[(\[{,])\n[^\n]*)*)")

Question = tuple[Function, ast.expr]


class Staleness:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.inputs = cache(input_words)
        self._stores = cache(self._stores_in)
        self._class_words = cache(self._class_words_in)

    def affected(self, questions: Collection[Question], news: Mapping[Site, Type]) -> set[Question]:
        parameters = (site for site in news if site.kind is SiteKind.PARAMETER)
        typed = {self._index.function(site.owner) for site in parameters}
        kinds = (SiteKind.VARIABLE, SiteKind.ATTRIBUTE)
        variables = {site.name.encode() for site in news if site.kind in kinds}
        results = [
            site.owner
            for site in news
            if not site.name
            and site.owner.name not in ENFORCED
            and site.owner.name not in PROCEDURES
        ]
        if not questions or not (typed or results or variables):
            return set()
        own = {each.name.encode() for each in results} | variables
        own |= {target.attr.encode() for each in typed for target, _ in each.names.attributes}
        names = own | self._set_from(own, {Path(each.file) for each in results})
        # A call that never returns narrows what follows it.
        exits = {e.name.encode() for e in results if news[Site.in_signature(e)] is NEVER}
        # A special method is called without being named, wherever its class may turn up.
        special = (each for each in results if each.name.endswith("__"))
        classes = {part.encode() for each in special for part in each.qualname.split(".")[-2:-1]}
        paths = {function.module.path for function, _ in questions}
        near = {path for path in paths if classes and classes & self._class_words(path)}
        local = {path: self._set_from(own, [path]) for path in paths}
        changed = {
            each
            for each in {function for function, _ in questions}
            if each.module.path in near
            or not typed.isdisjoint(enclosing(each))
            or (exits and exits & words(each.text))
        }
        return {
            (function, node)
            for function, node in questions
            if function in changed
            or names & self.inputs(function, node)
            or local[function.module.path] & self.inputs(function, node)
        }

    def _set_from(self, names: set[bytes], paths: Iterable[Path]) -> set[bytes]:
        """The attributes and globals that these files set from any of the names."""
        stores = (store for path in paths for store in self._stores(path))
        return {
            name for targets, value in stores if not names.isdisjoint(value) for name in targets
        }

    def _class_words_in(self, path: Path) -> set[bytes]:
        used = words(self._index.survey.texts.get(path, b""))
        return {word for word in used if word.lstrip(b"_")[:1].isupper()}

    def _stores_in(self, path: Path) -> list[tuple[set[bytes], set[bytes]]]:
        found = _SETS.findall(b"\n" + self._index.survey.texts.get(path, b""))
        return [(words(targets) - {b"self", b"cls"}, words(value)) for targets, value in found]


def input_words(function: Function, node: ast.expr) -> set[bytes]:
    """The words of an expression, and of all that is assigned to its local variables."""
    source = function.module.source
    scopes = [each for each in enclosing(function) if isinstance(each, Function)]
    found = words(source.segment(node))
    pending = list(found)
    for word in pending:
        name = word.decode(errors="replace")
        for write in (w for scope in scopes for w in scope.names.bindings.get(name, ())):
            for value in sources(write):
                more = words(source.segment(value)) - found
                found |= more
                pending += more
    return found
