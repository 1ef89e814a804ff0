"""Which classes a function may name. The others belong to its callers."""

from __future__ import annotations

import re
from functools import cache

from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.index.scopes import Class, Function, Module, Scope, enclosing
from truestub.model.types import ANY, Instance, Type, is_instance_of, map_parts
from truestub.project.discovery import is_test_file

_MOCKS = ("unittest.mock", "mock.mock")
_TRIVIAL = ("abc", "typing")


class Visibility:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self.is_test, self._depends_on = cache(self._is_test), cache(self._find_import)

    def may_name(self, cls: Class, place: Scope) -> bool:
        home, module = cls.module, place.module
        if isinstance(cls.outermost, Function):
            return cls.parent in enclosing(place.parent or place)
        if any(each.module.name in _MOCKS for each in self._hierarchy.mro(cls)):
            return False
        if home is module:
            return True
        if home.origin is Origin.PROJECT and self.is_test(home):
            return False
        if home.origin is Origin.PROJECT and home.package == module.package:
            return True
        if cls.name.startswith("_"):
            return False
        return home.origin is Origin.STDLIB or self._depends_on(module, home.package)

    def as_known(self, type_: Type, place: Scope) -> Type:
        """With the nearest base for each class that it may not name, or else `Any`."""
        if isinstance(type_, Instance) and not self.may_name(self._index.cls(type_.cls), place):
            bases = (e for e in self._hierarchy.ancestors(type_) if e.cls.module not in _TRIVIAL)
            known = (each for each in bases if self.may_name(self._index.cls(each.cls), place))
            type_ = next((each for each in known if not is_instance_of(each, "object")), ANY)
        return map_parts(type_, lambda part: self.as_known(part, place))

    def _is_test(self, module: Module) -> bool:
        root = self._index.layout.root
        path = module.path.relative_to(root) if module.path.is_relative_to(root) else module.path
        return is_test_file(path)

    def _find_import(self, module: Module, package: str) -> bool:
        """Whether it, or another module of its package that is no test, imports that package."""
        survey, layout = self._index.survey, self._index.layout
        pattern = re.compile(rb"(?m)^\s*(?:from|import) +%s\b" % re.escape(package).encode())
        folder = layout.base(module.path.parent) / module.package
        paths = (each for each in survey.files_with(package.encode()) if folder in each.parents)
        inside = (each for each in paths if not is_test_file(each.relative_to(folder)))
        texts = (survey.texts[each] for each in inside)
        return bool(pattern.search(module.source.data)) or any(map(pattern.search, texts))
