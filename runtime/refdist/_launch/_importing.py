"""Give the ranks the caller's modules, and load them once in the server, not once in each rank."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.machinery
import os
import sys
from collections.abc import Iterable, Iterator
from types import CodeType

from ._job import Source

is_loading = False  # `spawn` must not start ranks while ranks are importing its caller.


def sources_of(home: str) -> dict[str, Source]:
    """In the caller: the function's own module, those that pytest loaded, and their packages."""
    modules = dict(sys.modules)
    loaders = {
        name: getattr(vars(m).get("__spec__"), "loader", None)
        for name, m in modules.items()
        if type(m) is type(sys)
    }
    rewritten = {
        n for n, each in loaders.items() if type(each).__name__ == "AssertionRewritingHook"
    }
    found = {}
    for name in (*rewritten, home):
        while name in loaders and name not in found and name.partition(".")[0] not in _OWN:
            file, folders = vars(modules[name]).get("__file__"), vars(modules[name]).get("__path__")
            if file is None or (file.endswith(".py") and os.path.isfile(file)):
                modified = os.stat(file).st_mtime_ns if file else 0
                places = tuple(folders or ()) if folders is not None or not file else None
                found[name] = Source(file, places, modified, name in rewritten)
            name = name.rpartition(".")[0]
    return found


_OWN = ("__main__", "refdist", "torch", *sys.stdlib_module_names)


def torch_modules() -> list[str]:
    return [name for name in list(sys.modules) if name.startswith("torch.")]


class _RewritingLoader(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        from _pytest.assertion.rewrite import rewrite_asserts

        source = self.get_data(self.path)
        tree = ast.parse(source, self.path)
        rewrite_asserts(tree, source, self.path)
        return compile(tree, self.path, "exec", dont_inherit=True)


class Finder:
    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def update(self, sources: dict[str, Source]) -> None:
        for name, source in sources.items():
            if self._sources.get(name, source) != source:  # Edited, or another `conftest`.
                sys.modules.pop(name, None)
        self._sources |= sources
        importlib.invalidate_caches()

    def find_spec(
        self, name: str, path: object = None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        if (source := self._sources.get(name)) is None:
            return None
        kind = _RewritingLoader if source.is_rewritten else importlib.machinery.SourceFileLoader
        loader = kind(name, source.file) if source.file else None
        spec = importlib.machinery.ModuleSpec(name, loader, origin=source.file)
        spec.has_location = source.file is not None
        spec.submodule_search_locations = None if source.folders is None else list(source.folders)
        return spec


@contextlib.contextmanager
def loading() -> Iterator[None]:
    global is_loading
    is_loading = True
    try:
        yield
    finally:
        is_loading = False


def preload(names: Iterable[str]) -> None:
    """A rank that needs a module which fails here will import it itself, and report why."""
    with loading():
        for name in names:
            if name not in sys.modules:
                with contextlib.suppress(BaseException):
                    importlib.import_module(name)
