"""Find the trace of each function, and tell which traces are stale."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path, PurePosixPath

from truestub.index.layout import Origin
from truestub.index.resolve import Index, definitions
from truestub.index.scopes import Function, Module
from truestub.project.errors import Failure
from truestub.traces.fingerprints import fingerprint
from truestub.traces.reading import STALE, Seen, Traced, Traces


class Matching:
    def __init__(self, traces: Traces, index: Index) -> None:
        self.traces, self._index = traces, index
        self.seen, self.module = cache(self._seen), cache(self._module)
        self._by_name: defaultdict[str, list[Path]] = defaultdict(list)
        for path in index.survey.texts:
            self._by_name[path.name].append(path)
        self._file = cache(self._find_file)
        self._versions: defaultdict[tuple[Path | None, str], list[Traced]] = defaultdict(list)
        for each in sorted(traces.functions):
            self._versions[self._file(each.path), each.qualname].append(each)

    def function(self, traced: Traced) -> Function | None:
        """The `def` that is still this version."""
        module = self.module(traced.path)
        found = module.scopes_mentioning(traced.qualname.rpartition(".")[2]) if module else ()
        functions = (each for each in found if isinstance(each, Function))
        return next((each for each in functions if traced in self._current(each)), None)

    def stale(self, modules: Iterable[Module]) -> Iterator[Failure]:
        lost = set(map(self._file, self.traces.lost))
        for module in modules:
            if module.path in lost:
                yield Failure(module.path, "stale-trace", f"this file has changed {STALE}")
            for each in module.functions:
                if self._versions.get((module.path, each.qualname)) and self._is_stale(each):
                    message = f"`{each.qualname}` has changed {STALE}"
                    yield Failure(module.path, "stale-trace", message, each.node.lineno)

    def _is_stale(self, function: Function) -> bool:
        """A variant that never ran, such as a property's setter, is not."""
        group = definitions(function)
        return function is group[-1] and not any(map(self._current, group))

    def _current(self, function: Function) -> list[Traced]:
        versions = self._versions.get((function.module.path, function.qualname), ())
        mark = fingerprint(function.node) if versions else None
        return [each for each in versions if each.fingerprint == mark]

    def _seen(self, function: Function) -> Seen:
        found: Seen = {}
        for traced in self._current(function) if function.module.origin is Origin.PROJECT else ():
            for place, shapes in self.traces.functions[traced].items():
                found.setdefault(place, set()).update(shapes)
        return found

    def _module(self, path: str) -> Module | None:
        file = self._file(path)
        loaded = file and self._index.load_file(file)
        return loaded if isinstance(loaded, Module) else None

    def _find_file(self, path: str) -> Path | None:
        """The command may have been traced from a folder above or below the project's root."""
        root, parts = self._index.layout.root, PurePosixPath(path).parts
        namesakes = self._by_name.get(parts[-1], []) if parts else []
        above = (folder / path for folder in (root, *root.parents))
        found = next((each for each in above if each in self._index.survey.texts), None)
        below = [each for each in namesakes if each.parts[-len(parts) :] == parts and parts[1:]]
        return found or (below[0] if len(below) == 1 else None)
