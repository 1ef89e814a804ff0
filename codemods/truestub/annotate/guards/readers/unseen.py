"""Readers to which no code leads: compilers of whole modules, and generators of API schemas."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from truestub.annotate.guards.readers.taint import ITSELF, Effect, Read
from truestub.index.hierarchy import Hierarchy
from truestub.index.scopes import Class, Function, Module
from truestub.project.other_tools import text_of

BUILD_FILES = ("setup.py", "build.py", "hatch_build.py", "pdm_build.py", "pyproject.toml")
_PURE_MODE = re.compile(rb"(?m)^(?:# *(?:cython|distutils):|[ \t]*(?:import|from) cython\b)")
_IGNORES_ANNOTATIONS = re.compile(r"""annotation_typing["']?\s*[=:]\s*[Ff]alse""")
_BUILDS = {"Cython": re.compile(r"[Cc]ython"), "mypyc": re.compile(r"mypycify|[.\[]mypyc\]")}
_SOURCE = re.compile(r"""["']([\w./*-]+\.py)["']""")
_SCHEMA_MAKERS = ("drf_spectacular", "drf_yasg")


class Unseen:
    def __init__(self, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._index = hierarchy, hierarchy.index
        self._compiler, self._builds = cache(self._find_compiler), cache(_builds)

    def of(self, function: Function) -> Iterator[Read]:
        if compiler := self._compiler(function.module):
            # mypyc refuses a module in which mypy finds an error, and mypy skips a bare function.
            yield Read(compiler, ITSELF, Effect.BOTH if compiler == "mypyc" else Effect.VALUES)
        if function.owner and function.name[0] != "_" and self._is_in_schema(function.owner):
            yield Read("the generator of the API schema", ITSELF, Effect.EVALUATES)

    def _find_compiler(self, module: Module) -> str | None:
        path, text = module.path, module.source.data
        is_marked = (b"ython" in text or b"distutils:" in text) and _PURE_MODE.search(text)
        if is_marked or path.with_suffix(".pxd").exists():
            return None if _IGNORES_ANNOTATIONS.search(text.decode()) else "Cython"
        for folder in (e for e in path.parents if e.is_relative_to(self._index.layout.root)):
            name = path.relative_to(folder).as_posix()
            for compiler, patterns in self._builds(folder):
                if name not in BUILD_FILES and any(fnmatchcase(name, each) for each in patterns):
                    return compiler
        return None

    def _is_in_schema(self, cls: Class) -> bool:
        """A serializer's methods give its fields, and so may those of a model."""
        for each in self._hierarchy.mro(cls):
            for name in (self._index.written_name(each.parent, base) for base in each.node.bases):
                if name.startswith("rest_framework.serializers."):
                    return True
                if name.startswith("django.db.models."):
                    return any(map(self._index.module, _SCHEMA_MAKERS))
        return False


def _builds(folder: Path) -> list[tuple[str, list[str]]]:
    """Each compiler that the folder's build uses, with patterns for the files that it is given."""
    found = []
    for text in (text_of(folder / name) for name in BUILD_FILES):
        named = [each for each in _SOURCE.findall(text) if not each.endswith("version.py")]
        patterns = [f"*{each.removeprefix('./').replace('**/', '')}" for each in named]
        is_script = "import " in text
        if _BUILDS["mypyc"].search(text):
            is_listed = re.search(r"""mypycify\(\s*\[\s*["']""", text)
            found.append(("mypyc", patterns if is_listed else ["*"]))
        elif is_script and _BUILDS["Cython"].search(text) and not _IGNORES_ANNOTATIONS.search(text):
            found.append(("Cython", patterns))
    return found
