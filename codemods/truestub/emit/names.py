"""Find, or import, a name for a symbol where a function's header is evaluated."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from truestub.emit.forms import SINCE
from truestub.emit.imports import Need
from truestub.emit.stdlib import CHECKER_BUILTINS, exists_everywhere
from truestub.index.layout import Origin
from truestub.index.paths import Nameable, import_paths, is_same
from truestub.index.resolve import Index, absolute_module, full_name
from truestub.index.scopes import Binding, Class, Function, Kind, Module, Scope, visible_scopes
from truestub.index.syntax import parameters
from truestub.project.settings import OLDEST_TARGET, Version
from truestub.project.source import last_line

ABC_NAMES = {
    *("AsyncGenerator", "AsyncIterable", "AsyncIterator", "Awaitable", "Callable", "Collection"),
    *("Container", "Coroutine", "Generator", "Hashable", "ItemsView", "Iterable", "Iterator"),
    *("KeysView", "Mapping", "MutableMapping", "MutableSequence", "MutableSet", "Reversible"),
    *("Sequence", "Sized", "ValuesView"),
}


class UnnameableError(Exception):
    pass


class Reference(NamedTuple):
    text: str
    is_live: bool = True  # It can be evaluated when the `def` runs.
    need: Need | None = None


class Names:
    """The names of one file, with those that the imports to be added will bind."""

    def __init__(self, index: Index, module: Module, target: Version) -> None:
        self._index = index
        self._module = module
        self._target = target
        self._written: dict[str, str] = {}  # Each module is spelled one way throughout the file.
        self._claimed: dict[str, str] = {}

    def _claim(self, need: Need) -> None:
        self._claimed[need.bound] = need.module if need.name else ""

    def symbol(self, symbol: Nameable, place: Function) -> Reference:
        reference = self._symbol(symbol, place)
        is_mangled = any(part.startswith("__") for part in reference.text.split("."))
        return reference._replace(is_live=False) if is_mangled else reference

    def _symbol(self, symbol: Nameable, place: Function) -> Reference:
        home = symbol.parent if isinstance(symbol, Class) else symbol.scope
        bindings = home.names.bindings[symbol.name]
        if bindings[0].kind is Kind.TYPE_PARAMETER:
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
        if is_same(index.lookup(place.parent, symbol.name), symbol):
            return Reference(symbol.name, is_there or self.is_live(symbol.name, place))
        for name, binding in self._imports(place):
            if binding.imported and binding.imported.name == symbol.name:
                if is_same(index.lookup(place.parent, name), symbol):
                    return Reference(name, self.is_live(name, place))
        paths = import_paths(index, symbol, self._module) if home is symbol.module else []
        if not paths or symbol.module is self._module:
            raise UnnameableError(f"`{symbol.name}` has no name that resolves here")
        is_plain = symbol.module.origin is Origin.STDLIB
        is_plain = is_plain and exists_everywhere(symbol, paths[0], self._target, index.layout)
        if found := self._through_module(paths, symbol.name, place, is_plain):
            return found
        if is_builtin:
            found = self.add_module(Need("builtins", None), symbol.name, place)
            return found._replace(is_live=found.is_live and is_there)
        is_guarded = not is_plain or self._is_imported_lazily(paths[0])
        written = self._written.setdefault(paths[0], self._as_written(paths[0], place))
        return self._add(Need(written, symbol.name, is_guarded), paths[0], place)

    def typing(self, name: str, place: Function) -> Reference:
        """A name from `typing`, or from wherever the file or the target version has it."""
        if name not in SINCE:
            return self.unseen("typing", name, place)
        homes = ["typing", "typing_extensions"]
        if name in ABC_NAMES and (self._target >= (3, 9) or self._module.defers_annotations):
            homes.insert(0, "collections.abc")
        if self._target < SINCE[name]:
            homes = ["typing_extensions"]
        for bound, binding in self._imports(place):
            imported = binding.imported
            if imported and imported.name == name and not imported.level:
                if imported.module in ("typing", "typing_extensions", "collections.abc"):
                    is_old = imported.module not in homes  # Not subscriptable on this target.
                    if (
                        full_name(self._index.lookup(place.parent, bound)) == f"typing.{name}"
                        or SINCE[name] > OLDEST_TARGET
                    ):
                        return Reference(bound, self.is_live(bound, place) and not is_old)
        # The installed `typing_extensions` may be older than the name.
        if found := self._through_module(homes[:-1] or homes, name, place, len(homes) > 1):
            return found
        uses_typing = any(
            binding.imported
            and binding.imported.module == "typing"
            and binding.imported.name in ABC_NAMES
            for _, binding in self._imports(place)
        )
        home = "typing" if uses_typing and "typing" in homes else homes[0]
        is_guarded = home == "typing_extensions"
        return self._add(Need(home, name, is_guarded), home, place)

    def unseen(self, module: str, name: str, place: Function) -> Reference:
        """A name from a module that cannot be read, so that only a checker can vouch for it."""
        for bound, binding in self._imports(place):
            if binding.imported == (module, name, 0):
                return Reference(bound, False)
        return self._add(Need(module, name, True), module, place)

    def can_declare(self, name: str, place: Function) -> bool:
        """Claim a new name at the top level of the file, unless it means something already."""
        need = Need("", name, True)
        is_used = any(self._module.source.occurrences(name)) and name in self._words
        if is_free := not is_used and self._is_free(need, place):
            self._claimed[name] = ""
        return is_free

    @cached_property
    def _words(self) -> set[str]:
        """The file's names, with those in type comments and in strings such as `__all__`'s."""
        source = self._module.source
        nodes = (each for each in ast.walk(source.parse()) if not isinstance(each, ast.Attribute))
        values = (value for node in nodes for _, value in ast.iter_fields(node))
        comments = b" ".join(re.findall(rb"#\s*type:(.*)", source.data)).decode(errors="replace")
        return {each for each in values if isinstance(each, str)} | {*re.findall(r"\w+", comments)}

    def _imports(self, place: Function) -> Iterator[tuple[str, Binding]]:
        """The imports in sight that no other binding of their name hides."""
        hidden: set[str] = set()
        for scope in visible_scopes(place.parent):
            for name, bindings in scope.names.bindings.items():
                if bindings[0].imported and name not in hidden:
                    yield name, bindings[0]
            hidden.update(scope.names.bindings)

    def _bindings(self, name: str, scope: Scope) -> list[Binding]:
        found = (each.names.bindings.get(name) for each in visible_scopes(scope))
        return next(filter(None, found), [])

    def is_live(self, name: str, place: Function) -> bool:
        """Whether the name is certain to be bound, and to one thing, by the time the `def` runs."""
        bindings, line = self._bindings(name, place.parent), place.node.lineno
        if len({(each.kind, each.imported) for each in bindings}) != 1:
            return False
        return any(
            not each.checker_only
            and each.block
            and last_line(each.node) < line <= last_line(each.block[-1])
            for each in bindings
        )

    def _through_module(
        self, paths: list[str], name: str, place: Function, is_plain: bool
    ) -> Reference | None:
        """`module.Name`, through a module that the file already imports."""
        data = self._module.source.data
        options = []
        for path in paths:
            for bound, binding in self._imports(place):
                prefix = self._prefix(bound, binding, path)
                if (
                    prefix
                    and len({each.imported for each in self._bindings(bound, place.parent)}) == 1
                ):
                    text = f"{prefix}.{name}"
                    is_live = self.is_live(bound, place) and (
                        self._is_evaluated_earlier(text, place)
                        or (
                            (is_plain or self._is_outside(path))
                            and self._is_imported_whole(prefix, bound, place)
                        )
                    )
                    options.append(Reference(text, is_live))
        return max(options, key=lambda each: each.text.encode() in data, default=None)

    def _prefix(self, bound: str, binding: Binding, path: str) -> str | None:
        """How the file reaches the module `path` through this import, if it does."""
        assert binding.imported is not None
        module = absolute_module(binding.imported, self._module)
        full = f"{module}.{binding.imported.name}" if binding.imported.name else module
        if path == full:
            return bound
        prefix = bound + path.removeprefix(full)
        is_below = path.startswith(f"{full}.")
        return prefix if is_below and any(self._module.source.occurrences(prefix)) else None

    def _is_outside(self, path: str) -> bool:
        """A module of the project may be half loaded, and a stub may promise too much."""
        module = self._index.module(path, self._module)
        return module is not None and module.origin is Origin.THIRD_PARTY and not module.is_stub

    def _is_imported_whole(self, prefix: str, bound: str, place: Function) -> bool:
        nodes = (
            each.node
            for each in self._bindings(bound, place.parent)
            if each.block is each.scope.node.body
        )
        earlier = (
            node
            for node in nodes
            if isinstance(node, ast.Import) and node.lineno < place.node.lineno
        )
        return prefix == bound or any(
            alias.name == prefix for node in earlier for alias in node.names
        )

    def _is_evaluated_earlier(self, text: str, place: Function) -> bool:
        """Whether an annotation that has run by now already spells this dotted name."""
        if self._module.defers_annotations:
            return False
        return any(line <= place.node.lineno for line in self._evaluated.get(text, ()))

    @cached_property
    def _evaluated(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        body = self._module.node.body
        classes = (node.body for node in body if isinstance(node, ast.ClassDef))
        for node in (each for block in (body, *classes) for each in block):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                written = filter(
                    None, (node.returns, *(arg.annotation for arg in parameters(node)))
                )
                for part in (part for each in written for part in ast.walk(each)):
                    if isinstance(part, ast.Attribute):
                        found.setdefault(ast.unparse(part), []).append(node.lineno)
        return found

    def _is_imported_lazily(self, path: str) -> bool:
        """Whether the file imports a module only inside functions, presumably for a reason."""
        top = path.partition(".")[0]
        importing = [
            scope
            for scope in self._module.scopes_mentioning(top)
            for group in scope.names.bindings.values()
            if any(
                each.imported and each.imported.module.partition(".")[0] == top for each in group
            )
        ]
        return bool(importing) and self._module not in importing

    def _as_written(self, path: str, place: Function) -> str:
        """The module's name as a relative one, if that is how the file imports its neighbours."""
        module = self._module
        groups = (*module.names.bindings.values(), *place.names.bindings.values())
        imports = [each[0].imported for each in groups if each[0].imported]
        package = module.name.split(".")[: None if module.is_package else -1]
        parts = path.split(".")
        if package[:1] != parts[:1] or any(
            each.module == path and not each.level for each in imports
        ):
            return path
        shared = next(
            (i for i, pair in enumerate(zip(package, parts, strict=False)) if pair[0] != pair[1]),
            min(len(package), len(parts)),
        )
        level = len(package) - shared + 1
        is_absolute = any(
            not each.level and each.module.split(".")[0] == parts[0] for each in imports
        )
        deepest = max((each.level for each in imports), default=0)
        if deepest and (level <= deepest or not is_absolute):
            return "." * level + ".".join(parts[shared:])
        return path

    def _add(self, need: Need, path: str, place: Function) -> Reference:
        assert need.name is not None
        if self._is_free(need, place):
            self._claim(need)
            return Reference(need.name, not need.is_guarded, need)
        return self.add_module(Need(path, None, need.is_guarded), need.name, place)

    def add_module(self, need: Need, name: str, place: Function) -> Reference:
        bindings = self._bindings(need.bound, place.parent)
        is_that_package = bindings and all(
            each.imported == (need.bound, None, 0) for each in bindings
        )
        if not is_that_package and not self._is_free(need, place):
            raise UnnameableError(f"the names `{name}` and `{need.bound}` are both taken here")
        self._claim(need)
        is_live = not need.is_guarded and all(each.scope is self._module for each in bindings)
        return Reference(f"{need.module}.{name}", is_live, need)

    def _is_free(self, need: Need, place: Function) -> bool:
        """Whether the import would change the meaning of no name, here or in a star importer."""
        name, module, index = need.bound, self._module, self._index
        if self._claimed.get(name, need.module if need.name else "") != (
            need.module if need.name else ""
        ):
            return False
        if self._bindings(name, place.parent) or index.lookup(module, name):
            return False
        if not need.is_guarded and index.layout.shadows_stdlib(
            need.module.partition(".")[0], module.path
        ):
            raise UnnameableError(f"a module of the project hides the standard `{need.module}`")
        scopes = module.scopes_mentioning(name)
        if any(name in scope.names.globals for scope in scopes) or (
            scopes and self._has_unseen_star
        ):
            return False
        if need.name and (self._publishes_everything or index.attribute(module, name)):
            return False
        return not any(self._clashes(each, need) for each in self._star_importers)

    @cached_property
    def _has_unseen_star(self) -> bool:
        stars = self._module.names.stars
        return any(self._index.imported_module(each, self._module) is None for each in stars)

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

    def _clashes(self, importer: Module, need: Need) -> bool:
        present = self._index.lookup(importer, need.bound) or self._index.attribute(
            importer, need.bound
        )
        if present is None or need.is_guarded:
            return False
        origin = self._index.module(need.module if need.name else need.bound)
        return present != (self._index.attribute(origin, need.name) if need.name else origin)
