"""Find, or import, a name for a symbol where the header of a source file's function runs."""

from __future__ import annotations

from functools import cache, cached_property
from itertools import takewhile
from typing import NamedTuple

from truestub.emit.assignments import StandIn
from truestub.emit.clashes import Clashes
from truestub.emit.forms import SINCE
from truestub.emit.imports import Need
from truestub.emit.liveness import Liveness
from truestub.emit.namespace import Namespace, visible_bindings
from truestub.emit.sections import find_guard, leading_imports
from truestub.emit.stdlib import CHECKER_BUILTINS, exists_everywhere
from truestub.index.layout import Origin
from truestub.index.paths import Nameable, import_paths
from truestub.index.resolve import Index, absolute_module, full_name
from truestub.index.scopes import Class, Function, Kind, Module, enclosing
from truestub.index.syntax import type_parameters
from truestub.project.settings import OLDEST_TARGET, Version

ABC_NAMES = {
    *("AsyncGenerator", "AsyncIterable", "AsyncIterator", "Awaitable", "Callable", "Collection"),
    *("Container", "Coroutine", "Generator", "Hashable", "ItemsView", "Iterable", "Iterator"),
    *("KeysView", "Mapping", "MutableMapping", "MutableSequence", "MutableSet", "Reversible"),
    *("Sequence", "Sized", "ValuesView"),
}


_ALWAYS_LOADED = ("collections", "typing", "types")


class UnnameableError(Exception):
    pass


class Reference(NamedTuple):
    text: str
    is_live: bool = True  # It can be evaluated when the `def` runs.
    need: Need | None = None


class Names(Namespace):
    def __init__(self, index: Index, module: Module, target: Version) -> None:
        super().__init__(index, module)
        self._target = target
        self._liveness = Liveness(module)
        self._clashes = Clashes(index, module)
        self._written: dict[str, str] = {}  # Each module is spelled one way throughout the file.
        self._has_text = cache(lambda text: text.encode() in module.source.data)
        self._has_name = cache(lambda name: any(module.source.occurrences(name)))
        self._is_deferred = cache(self._is_imported_lazily)

    def is_live(self, name: str, place: Function) -> bool:
        return self._liveness.is_bound(name, place)

    def symbol(self, symbol: Nameable, place: Function) -> Reference:
        reference = self._symbol(symbol, place)
        is_mangled = any(part.startswith("__") for part in reference.text.split("."))
        return reference._replace(is_live=False) if is_mangled else reference

    def _symbol(self, symbol: Nameable, place: Function) -> Reference:
        home = symbol.parent if isinstance(symbol, Class) else symbol.scope
        bindings = home.names.bindings[symbol.name]
        if bindings[0].kind is Kind.TYPE_PARAMETER:
            inner = takewhile(lambda scope: scope is not home, enclosing(place))
            if any(symbol.name in type_parameters(each.node) for each in inner):
                raise UnnameableError(f"another type parameter hides `{symbol.name}` here")
            return Reference(symbol.name)
        if isinstance(home, Class):
            outer = self.symbol(home, place)
            is_live = outer.is_live and not symbol.module.is_stub
            return Reference(f"{outer.text}.{symbol.name}", is_live, outer.need)
        index, is_builtin = self._index, symbol.module.name == "builtins"
        if is_builtin and symbol.name in CHECKER_BUILTINS:
            raise UnnameableError(f"`{symbol.name}` exists only for type checkers")
        is_builtin = is_builtin and not symbol.name.startswith("_")
        is_there = is_builtin and exists_everywhere(symbol, "builtins", self._target, index.layout)
        if name := self.find(symbol, symbol.name, place.parent):
            return Reference(name, (is_there and name == symbol.name) or self.is_live(name, place))
        paths = import_paths(index, symbol, self._module) if home is symbol.module else []
        if not paths or symbol.module is self._module:
            raise UnnameableError(f"`{symbol.name}` has no name that resolves here")
        path = paths[0]
        is_plain = symbol.module.origin is Origin.STDLIB
        is_plain = is_plain and exists_everywhere(symbol, path, self._target, index.layout)
        if found := self._through_module(paths, symbol.name, place, is_plain):
            return found
        if symbol.module.origin is not Origin.STDLIB and (alias := self._alias_of(symbol, place)):
            return Reference(alias, self.is_live(alias, place))
        if is_builtin:
            found = self.add_module(
                Need("builtins", None, self._spares_import("builtins")), symbol.name, place
            )
            return found._replace(is_live=found.is_live and is_there)
        is_guarded = not is_plain or self._is_deferred(path.partition(".")[0])
        written = self._written.setdefault(path, self._as_written(path, place))
        is_guarded |= self._spares_import(path.partition(".")[0])
        return self._add(Need(written, symbol.name, is_guarded), path, place)

    def _spares_import(self, package: str) -> bool:
        """Whether to import it for checkers alone: a file may keep what it loads to a minimum."""
        is_new = package not in _ALWAYS_LOADED and not self._has_text(f"import {package}")
        is_new = is_new and not self._has_text(f"from {package}")
        return self._is_listed or (is_new and self._module.defers_annotations)

    @cached_property
    def _is_listed(self) -> bool:
        """Whether some code goes through all its names, and would meet a new one."""
        return self._module.name.rpartition(".")[2].encode() in self._index.survey.listed_names

    def _alias_of(self, symbol: Nameable, place: Function) -> str | None:
        """Another name that the file has for a class, which spares it an import."""
        names = (each for each in self._module.names.bindings if each[:1].isupper())
        found = [
            name
            for name in names
            if name.encode() not in self._index.survey.class_names and self._is_own(name)
            if self.means(name, symbol, place.parent)
        ]
        return found[0] if len(found) == 1 else None

    def _is_own(self, name: str) -> bool:
        """To resolve every import would be slow, so only those from its own package count."""
        imported = self._module.names.bindings[name][0].imported
        source = absolute_module(imported, self._module) if imported else self._module.name
        return source.partition(".")[0] == self._module.name.partition(".")[0]

    def typing(self, name: str, place: Function) -> Reference:
        """A name from `typing`, or from wherever the file or the target version has it."""
        if name not in SINCE:
            return self.unseen("typing", name, place)
        homes, scope = ["typing", "typing_extensions"], place.parent
        if name in ABC_NAMES and (self._target >= (3, 9) or self._module.defers_annotations):
            homes.insert(0, "collections.abc")
        if self._target < SINCE[name]:
            homes = ["typing_extensions"]
        for bound, (module, _, level) in self._imports_of(name, scope):
            if not level and module in ("typing", "typing_extensions", "collections.abc"):
                is_old = module not in homes  # Not subscriptable on this target.
                is_meant = full_name(self._index.lookup(scope, bound)) == f"typing.{name}"
                if is_meant or SINCE[name] > OLDEST_TARGET:
                    return Reference(bound, self.is_live(bound, place) and not is_old)
        # The installed `typing_extensions` may be older than the name.
        if found := self._through_module(homes[:-1] or homes, name, place, len(homes) > 1):
            return found
        sources = (each.module for abc in ABC_NAMES for _, each in self._imports_of(abc, scope))
        home = "typing" if homes[0] == "collections.abc" and "typing" in sources else homes[0]
        is_guarded = home == "typing_extensions" or (self._is_listed and name != "TYPE_CHECKING")
        return self._add(Need(home, name, is_guarded), home, place)

    def unseen(self, module: str, name: str, place: Function) -> Reference:
        """A name from a module that cannot be read, so that only a checker can vouch for it."""
        for bound, imported in self._imports_of(name, place.parent):
            if imported == (module, name, 0):
                return Reference(bound, False)
        return self._add(Need(module, name, True), module, place)

    @cached_property
    def new_guard(self) -> Reference | None:
        """The test for a new block of guarded imports. None if the file has such a block."""
        module = self._module
        if find_guard(module):
            return None
        # The block follows the file's first imports, so only those can be relied on.
        first = module.functions[0].node if module.functions else module.node.body[-1]
        anchor = StandIn("_", first.lineno, module)
        reference = self.typing("TYPE_CHECKING", anchor)
        bindings = module.names.bindings.get(reference.text.partition(".")[0], ())
        leading = set(leading_imports(module))
        if not reference.need and not any(each.node in leading for each in bindings):
            reference = self.add_module(Need("typing", None), "TYPE_CHECKING", anchor)
        return reference._replace(is_live=True)

    def can_declare(self, name: str, place: Function) -> bool:
        """Claim a new name at the top level of the file, unless it means something already."""
        is_used = self._clashes.is_mentioned(name)
        return not is_used and self._claim(Need("", name, True), place.parent)

    def add_module(self, need: Need, name: str, place: Function) -> Reference:
        if not self._claim(need, place.parent):
            raise _both_taken(name, need.module)
        return self._reference(need, name, place)

    def _add(self, need: Need, path: str, place: Function) -> Reference:
        assert need.name is not None
        if not (claimed := self._import(need, path, place.parent)):
            raise _both_taken(need.name, path)
        return self._reference(claimed, need.name, place)

    def _reference(self, need: Need, name: str, place: Function) -> Reference:
        bindings = visible_bindings(need.bound, place.parent)
        is_live = not need.is_guarded and all(each.scope is self._module for each in bindings)
        return Reference(need.name or f"{need.module}.{name}", is_live, need)

    def _would_clash(self, need: Need) -> bool:
        top = need.module.partition(".")[0]
        if not need.is_guarded and self._index.layout.shadows_stdlib(top, self._module.path):
            raise UnnameableError(f"a module of the project hides the standard `{need.module}`")
        return self._clashes.with_import(need)

    def _through_module(
        self, paths: list[str], name: str, place: Function, is_plain: bool
    ) -> Reference | None:
        """`module.Name`, through a module that the file already imports."""
        options, liveness = [], self._liveness
        for path in paths:
            for prefix in self._paths_to(path, place.parent):
                bound, text = prefix.partition(".")[0], f"{prefix}.{name}"
                is_clear = len({b.imported for b in visible_bindings(bound, place.parent)}) == 1
                if is_clear and (prefix == bound or self._has_name(prefix)):
                    is_live = liveness.is_bound(bound, place) and (
                        liveness.is_evaluated_earlier(text, place)
                        or (
                            (is_plain or self._is_outside(path))
                            and liveness.is_loaded(prefix, place)
                        )
                    )
                    options.append(Reference(text, is_live))
        if len(options) > 1:
            return max(options, key=lambda each: self._has_text(each.text))
        return options[0] if options else None

    def _is_outside(self, path: str) -> bool:
        """A module of the project may be half loaded, and a stub may promise too much."""
        module = self._index.module(path, self._module)
        return module is not None and module.origin is Origin.THIRD_PARTY and not module.is_stub

    def _is_imported_lazily(self, package: str) -> bool:
        """Whether the file imports it only inside functions, presumably for a reason."""
        importing = [
            scope
            for scope in self._module.scopes_mentioning(package)
            for group in scope.names.bindings.values()
            if any(b.imported and b.imported.module.partition(".")[0] == package for b in group)
        ]
        return bool(importing) and self._module not in importing

    def _as_written(self, path: str, place: Function) -> str:
        """The module's name as a relative one, if that is how the file imports its neighbours."""
        module, parts = self._module, path.split(".")
        imports = (self._imports(module), self._imports(place))
        package = module.name.split(".")[: None if module.is_package else -1]
        if package[:1] != parts[:1] or any(path in each.absolute for each in imports):
            return path
        shared = next(
            (i for i, pair in enumerate(zip(package, parts, strict=False)) if pair[0] != pair[1]),
            min(len(package), len(parts)),
        )
        level, deepest = len(package) - shared + 1, max(each.deepest for each in imports)
        if deepest and (level <= deepest or not any(parts[0] in e.packages for e in imports)):
            return "." * level + ".".join(parts[shared:])
        return path


def _both_taken(name: str, module: str) -> UnnameableError:
    package = module.partition(".")[0]
    return UnnameableError(f"the names `{name}` and `{package}` are both taken here")
