"""Find the name that a file has for a symbol, or claim one for a new import.

`names` adds the rules for source files, and `stubs` those for stubs.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import accumulate, islice

from truestub.emit.imports import Need
from truestub.index.paths import is_same
from truestub.index.resolve import Index, Symbol, Variable, absolute_module, full_name
from truestub.index.scopes import Binding, Class, Imported, Module, Scope, visible_scopes


class Imports:
    """The names that one scope first binds by an import, in their order."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._seen = 0
        self.sources: dict[str, Imported] = {}
        self.positions: dict[str, int] = {}
        self.by_name: defaultdict[str | None, list[str]] = defaultdict(list)
        self.by_path: defaultdict[str, list[str]] = defaultdict(list)
        self.absolute: set[str] = set()  # The modules that are named in full.
        self.packages: set[str] = set()  # The first parts of those.
        self.deepest = 0  # The most dots in a relative import.

    def update(self) -> None:
        """A module gains names as the index is told of the imports that edits will add."""
        bindings = self._scope.names.bindings
        new = list(islice(reversed(bindings), len(bindings) - self._seen))
        self._seen = len(bindings)
        for bound in reversed(new):
            if imported := bindings[bound][0].imported:
                self.sources[bound], self.positions[bound] = imported, len(self.sources)
                self.by_name[imported.name].append(bound)
                self.by_path[_path(imported, self._scope.module)].append(bound)
                self.deepest = max(self.deepest, imported.level)
                if not imported.level:
                    self.absolute.add(imported.module)
                    self.packages.add(imported.module.partition(".")[0])


class Namespace(ABC):
    """The names of one file, with those that the imports to be added will bind."""

    def __init__(self, index: Index, module: Module) -> None:
        self._index = index
        self._module = module
        self._tables = cache(Imports)
        self._claimed: dict[str, str] = {}  # The module that each name comes from, if any.

    def find(self, symbol: Symbol, name: str, scope: Scope) -> str | None:
        """`name` if it means the symbol in that scope, or else what it was imported as."""
        if self.means(name, symbol, scope):
            return name
        # Any other name for the same thing, as `Incomplete` is for `Any`, says something else.
        renamed = (bound for bound, _ in self._imports_of(name, scope))
        return next((each for each in renamed if self.means(each, symbol, scope)), None)

    def means(self, name: str, symbol: Symbol, scope: Scope) -> bool:
        return is_same_symbol(self._index.lookup(scope, name), symbol)

    def _import(self, need: Need, path: str, scope: Scope) -> Need | None:
        """Claim `from path import name`, or failing that `import path`."""
        options = (need, Need(path, None, need.is_guarded))
        return next((each for each in options if self._claim(each, scope)), None)

    def _claim(self, need: Need, scope: Scope) -> bool:
        """Take the name that an import binds, unless it means something else already."""
        name, origin = need.bound, need.module if need.name else ""
        bindings = visible_bindings(name, scope)
        is_that_package = not need.name and {b.imported for b in bindings} == {Imported(name)}
        if not is_that_package and (
            bindings
            or self._claimed.get(name, origin) != origin
            or self._index.lookup(self._module, name)
            or self._would_clash(need)
        ):
            return False
        self._claimed[name] = origin
        return True

    @abstractmethod
    def _would_clash(self, need: Need) -> bool:
        """Whether an import of a name that nothing binds would still change some meaning."""

    def _imports(self, scope: Scope) -> Imports:
        imports = self._tables(scope)
        imports.update()
        return imports

    def _imports_of(self, name: str, scope: Scope) -> Iterator[tuple[str, Imported]]:
        """Each `from module import name` in sight, with the name that it binds."""
        return self._in_sight(scope, lambda imports: imports.by_name.get(name, ()))

    def _paths_to(self, path: str, scope: Scope) -> Iterator[str]:
        """The dotted names for a module, through the imports of it and of its packages."""

        def above(imports: Imports) -> list[str]:
            found = (name for each in prefixes(path) for name in imports.by_path.get(each, ()))
            return sorted(found, key=imports.positions.__getitem__)

        for bound, imported in self._in_sight(scope, above):
            yield bound + path.removeprefix(_path(imported, self._module))

    def _in_sight(
        self, scope: Scope, select: Callable[[Imports], Iterable[str]]
    ) -> Iterator[tuple[str, Imported]]:
        for each in visible_scopes(scope):
            imports = self._imports(each)
            for bound in select(imports):
                if visible_bindings(bound, scope) is each.names.bindings[bound]:
                    yield bound, imports.sources[bound]


def is_same_symbol(found: Symbol | None, symbol: Symbol) -> bool:
    """A stub may be reached by two paths, and `typing_extensions` repeats much of `typing`."""
    is_namesake = full_name(found) == full_name(symbol)
    if isinstance(symbol, Class | Variable):
        return is_same(found, symbol) or (is_namesake and symbol.module.is_stub)
    return is_namesake


def visible_bindings(name: str, scope: Scope) -> list[Binding]:
    found = (each.names.bindings.get(name) for each in visible_scopes(scope))
    return next(filter(None, found), [])


def prefixes(name: str) -> Iterator[str]:
    """`a`, `a.b` and `a.b.C`, for `a.b.C`."""
    return accumulate(name.split("."), "{}.{}".format)


def _path(imported: Imported, importer: Module) -> str:
    module = absolute_module(imported, importer)
    return f"{module}.{imported.name}" if imported.name else module
