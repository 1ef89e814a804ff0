"""Whether a new top-level name would change what some code means, in its file or in another."""

from __future__ import annotations

import ast
import re
from functools import cache, cached_property

from truestub.emit.imports import Need
from truestub.index.resolve import Index
from truestub.index.scopes import Module


class Clashes:
    def __init__(self, index: Index, module: Module) -> None:
        self._index = index
        self._module = module
        self._has_unseen_star = index.unseen_star(module)
        self.with_import = cache(self._with_import)
        self.is_mentioned = cache(self._is_mentioned)

    def _with_import(self, need: Need) -> bool:
        """For a name that no statement at the top level binds."""
        name, module = need.bound, self._module
        if self._has_globals or self._has_unseen_star:
            scopes = module.scopes_mentioning(name)
            if any(self._has_unseen_star or name in each.names.globals for each in scopes):
                return True
        if need.name and (self._publishes_everything or self._index.attribute(module, name)):
            return True
        return any(self._replaces_in(each, need) for each in self._star_importers)

    def _is_mentioned(self, name: str) -> bool:
        return any(self._module.source.occurrences(name)) and name in self._words

    @cached_property
    def _words(self) -> set[str]:
        """The file's names, with those in type comments and in strings such as `__all__`'s."""
        source = self._module.source
        nodes = (each for each in ast.walk(source.parse()) if not isinstance(each, ast.Attribute))
        values = (value for node in nodes for _, value in ast.iter_fields(node))
        comments = b" ".join(re.findall(rb"#\s*type:(.*)", source.data)).decode(errors="replace")
        return {each for each in values if isinstance(each, str)} | {*re.findall(r"\w+", comments)}

    @cached_property
    def _has_globals(self) -> bool:
        return b"global" in self._module.source.data

    @cached_property
    def _publishes_everything(self) -> bool:
        values = (each.value for each in self._module.names.bindings.get("__all__", ()))
        return any(
            re.search(r"\b(dir|globals|locals|vars)\(\)", ast.unparse(v)) for v in values if v
        )

    @cached_property
    def _star_importers(self) -> list[Module]:
        """The modules that receive this one's new names through `import *`."""
        index, found = self._index, [self._module]
        for source in found:
            if source.exports is not None:
                continue
            stem = re.escape(source.name.rpartition(".")[2].encode(errors="replace"))
            pattern = re.compile(rb"from[ \t]+(?:[\w.]*%s|\.+)[ \t]*import[ \t]*\*" % stem)
            for path, statements in index.survey.star_imports.items():
                module = index.load_file(path) if pattern.search(statements) else None
                if isinstance(module, Module) and module not in found:
                    if any(
                        index.imported_module(each, module) is source for each in module.names.stars
                    ):
                        found.append(module)
        return found[1:]

    def _replaces_in(self, importer: Module, need: Need) -> bool:
        present = self._index.lookup(importer, need.bound) or self._index.attribute(
            importer, need.bound
        )
        if present is None or need.is_guarded:
            return False
        origin = self._index.module(need.module if need.name else need.bound)
        return present != (self._index.attribute(origin, need.name) if need.name else origin)
