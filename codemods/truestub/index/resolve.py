"""Load modules on demand, and follow a name through imports to what it stands for."""

from __future__ import annotations

import ast
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from truestub.index.layout import Layout, Location, Origin
from truestub.index.lazy import parse_lazily
from truestub.index.scopes import (
    Binding,
    Class,
    Function,
    Imported,
    Kind,
    Module,
    Scope,
    visible_scopes,
)
from truestub.index.skim import skim
from truestub.index.survey import Survey
from truestub.index.syntax import Target, dotted
from truestub.model.names import Name
from truestub.project.errors import FatalError, InputError
from truestub.project.source import Source


@dataclass(frozen=True)
class Variable:
    """A name that is assigned, or bound in several ways that do not agree."""

    scope: Scope
    name: str

    @property
    def bindings(self) -> list[Binding]:
        return self.scope.names.bindings[self.name]

    @property
    def module(self) -> Module:
        return self.scope.module

    @property
    def fullname(self) -> str:
        return f"{self.scope.fullname}.{self.name}"

    @property
    def ref(self) -> Name:
        outer = self.scope.ref
        qualname = f"{outer.qualname}.{self.name}" if outer.qualname else self.name
        return outer._replace(qualname=qualname)


@dataclass(frozen=True)
class Missing:
    """Something imported from a module that cannot be found or read."""

    fullname: str


Symbol = Module | Class | Function | Variable | Missing


def full_name(symbol: Symbol | None) -> str:
    """The defining name, with `typing_extensions` read as `typing`."""
    return symbol.fullname.replace("typing_extensions.", "typing.", 1) if symbol else ""


class Index:
    def __init__(
        self,
        layout: Layout,
        survey: Survey,
        target: Target,
        targets: Container[Path],
        skims: bool = False,
    ) -> None:
        """With `skims`, a module other than the targets is parsed only as far as it is read."""
        self._skims = skims
        self.targets = targets  # The files to be annotated.
        self.layout = layout
        self.survey = survey
        self.target = target
        self._modules: dict[Path, Module | InputError] = {}
        self._found: dict[tuple[str, Path | None], Module | None] = {}
        self._named: dict[Name, Scope] = {}
        self._bases: dict[Module | None, Path] = {}
        self._unseen_stars: dict[Module, bool] = {}
        self._symbols: dict[tuple[Scope, str], Symbol | None] = {}

    def load(self, location: Location) -> Module | InputError:
        path = location.path
        if path not in self._modules:
            if (
                path.suffix
                and path.is_relative_to(self.layout.root)
                and location.origin is Origin.PROJECT
            ):
                location = self.layout.locate(path)  # One name, however it was reached.
            try:
                raw = b"" if not path.suffix and path.is_dir() else self.survey.texts.get(path)
                source = Source.read(path) if raw is None else Source(path, raw)
                if self._skims and path not in self.targets:
                    tree = skim(source)
                elif path.suffix == ".pyi":
                    tree = source.parse()
                else:
                    tree = parse_lazily(source, keeps_unannotated=path in self.targets)
                self._modules[path] = Module(location, source, tree, self.target)
            except InputError as error:
                self._modules[path] = error
        return self._modules[path]

    def declare(self, module: Module, statement: ast.stmt, checker_only: bool) -> None:
        """Let names resolve through an import or a declaration that an edit will add."""
        count = len(module.names.bindings)
        module.declare(statement, checker_only)
        for name in list(module.names.bindings)[count:]:
            self._symbols.pop((module, name), None)

    def loaded(self) -> list[Module]:
        """Other than typeshed's."""
        modules = (each for each in self._modules.values() if isinstance(each, Module))
        return [each for each in modules if each.origin is not Origin.STDLIB]

    def load_file(self, path: Path) -> Module | InputError:
        return self._modules.get(path) or self.load(self.layout.locate(path))

    def module(self, name: str, importer: Module | None = None) -> Module | None:
        in_project = importer is not None and importer.origin is Origin.PROJECT
        if importer and in_project and importer not in self._bases:
            self._bases[importer] = self.layout.base(importer.path.parent)
        near = self._bases.get(importer)
        if (name, near) not in self._found:
            self._found[name, near] = self._loaded(self.layout.find(name, near))
        return self._found[name, near]

    def _loaded(self, location: Location | None) -> Module | None:
        module = location and self.load(location)
        return module if isinstance(module, Module) else None

    def scope(self, ref: Name) -> Scope:
        """The module, class or function that has this `ref`. Raises `KeyError` if none has."""
        found = self._named.get(ref)
        if found is None:
            module = self._modules.get(Path(ref.file)) or self._load_named(ref)
            found = module.definition(ref) if isinstance(module, Module) else None
            if found is None:
                raise KeyError(ref)
            self._named[ref] = found
        return found

    def _load_named(self, ref: Name) -> Module | InputError:
        path = Path(ref.file)
        return self.load(Location(path, ref.module, self.layout.origin(path)))

    def cls(self, ref: Name) -> Class:
        if not isinstance(found := self.scope(ref), Class):
            raise KeyError(ref)
        return found

    def function(self, ref: Name) -> Function:
        if not isinstance(found := self.scope(ref), Function):
            raise KeyError(ref)
        return found

    def variable(self, ref: Name) -> Variable:
        home, _, name = ref.qualname.rpartition(".")
        return Variable(self.scope(ref._replace(qualname=home)), name)

    def stdlib_class(self, name: str) -> Class:
        module, _, attribute = name.rpartition(".")
        found = self.attribute(self.module(module or "builtins"), attribute)
        if not isinstance(found, Class):
            raise FatalError(f"typeshed has no class {name}; reinstall typeshed-client")
        return found

    def imported_module(self, imported: Imported, importer: Module) -> Module | None:
        """The module that an import statement names."""
        if not imported.level:
            return self.module(imported.module, importer)
        folders = importer.path.parents
        if imported.level > len(folders):
            return None
        parts = imported.module.split(".") if imported.module else []
        path = self.layout.find_below(folders[imported.level - 1], parts)
        name = absolute_module(imported, importer)
        if path is None:  # A folder of stubs may hold only a part of its package.
            return self.module(name) if importer.is_stub and name else None
        return self._loaded(Location(path, name, importer.origin))

    def resolve(self, scope: Scope, node: ast.expr, before: int | None = None) -> Symbol | None:
        """What a dotted name means in `scope`; with `before`, when it runs ahead of that line."""
        if isinstance(node, ast.Name):
            return self.lookup(scope, node.id, before)
        if isinstance(node, ast.Attribute):
            return self.attribute(self.resolve(scope, node.value, before), node.attr)
        return None

    def lookup(self, scope: Scope, name: str, before: int | None = None) -> Symbol | None:
        for each in visible_scopes(scope):
            names = each.names
            if name in names.globals and each is not scope.module:
                return self.lookup(scope.module, name)
            bindings = names.bindings.get(name)
            if not bindings or name in names.nonlocals:
                continue
            if before is not None and each is scope and not scope.module.is_stub:
                earlier = [binding for binding in bindings if binding.node.lineno < before]
                if not earlier:
                    continue
                if len(earlier) < len(bindings):
                    return self._agreed(each, name, earlier)
            return self.own(each, name)
        return self.own(scope.module, name) if self._starred(scope, name) else self._builtin(name)

    def _starred(self, scope: Scope, name: str) -> bool:
        names = scope.module.names
        return (
            bool(names.stars) and name not in names.bindings and bool(self.own(scope.module, name))
        )

    def unseen_star(self, module: Module) -> bool:
        """Whether a star import of a module that cannot be read may rebind any of its names."""
        if module not in self._unseen_stars:
            self._unseen_stars[module] = False
            sources = (self.imported_module(each, module) for each in module.names.stars)
            self._unseen_stars[module] = any(
                each is None or (not each.is_stub and not each.exports and self.unseen_star(each))
                for each in sources
            )
        return self._unseen_stars[module]

    def _builtin(self, name: str) -> Symbol | None:
        builtins = self.module("builtins")
        bindings = builtins.names.bindings.get(name) if builtins else None
        # The stub's own imports and private helpers are no builtins.
        if builtins and bindings and bindings[0].kind is not Kind.IMPORT and name[0] != "_":
            return self.own(builtins, name)
        return None

    def attribute(self, owner: Symbol | None, name: str) -> Symbol | None:
        """A name in a module or in a class's own body."""
        if isinstance(owner, Missing):
            return Missing(f"{owner.fullname}.{name}")
        if isinstance(owner, Class):
            return self.own(owner, name)
        if not isinstance(owner, Module):
            return None
        found = self.own(owner, name)
        if (found is None or isinstance(found, Missing)) and owner.is_package:
            folder = owner.path.parent if owner.path.suffix else owner.path
            if path := self.layout.find_below(folder, [name]):
                return self._loaded(Location(path, f"{owner.name}.{name}", owner.origin))
            return found or self.module(f"{owner.name}.{name}", owner)
        return found

    def own(self, scope: Scope, name: str) -> Symbol | None:
        """What `scope` itself binds under `name`, star imports included."""
        key = (scope, name)
        if key not in self._symbols:
            self._symbols[key] = None  # Ends cycles of imports and aliases.
            if bindings := scope.names.bindings.get(name):
                self._symbols[key] = self._agreed(scope, name, bindings)
            else:
                self._symbols[key] = self._from_stars(scope, name)
        return self._symbols[key]

    def _from_stars(self, scope: Scope, name: str) -> Symbol | None:
        for imported in reversed(scope.names.stars):
            module = self.imported_module(imported, scope.module)
            if module is None:
                continue
            exported = name[0] != "_" if module.exports is None else name in module.exports
            exported &= offers(module, name)
            if exported and (found := self.own(module, name)):
                return found
        return None

    def _agreed(self, scope: Scope, name: str, bindings: Sequence[Binding]) -> Symbol | None:
        live = [binding for binding in bindings if binding.kind is not Kind.DELETION]
        if len(live) > 1:
            live = [binding for binding in live if binding.checker_only] or live
        meanings = list(dict.fromkeys(self.meaning(name, binding) for binding in live))
        if len(meanings) == 1:
            return meanings[0]
        first = meanings[0] if meanings else None
        if isinstance(first, Function) and all(
            isinstance(each, Function) and each.parent is scope for each in meanings
        ):
            return first  # Overloads, a property's accessors, or variants: see `definitions`.
        # `C = decorate(C)` nearly always leaves the class, but `f = decorate(f)` may be anything.
        is_one_name = len({full_name(each) for each in meanings}) == 1
        if scope.module.is_stub or (is_one_name and not isinstance(first, Function)):
            return first
        # `try: from fast import C` with `except ImportError: C = None` as the fallback.
        if live and live[0].kind is Kind.IMPORT and all(map(_is_none, live[1:])):
            return first
        return Variable(scope, name)

    def meaning(self, name: str, binding: Binding) -> Symbol | None:
        if binding.defines:
            return binding.defines
        if imported := binding.imported:
            importer = binding.scope.module
            module = self.imported_module(imported, importer)
            owner = module or Missing(absolute_module(imported, importer))
            if imported.name is None:
                return owner
            found = self.attribute(owner, imported.name)
            return found or Missing(f"{owner.fullname}.{imported.name}")
        value = binding.value
        is_plain = binding.kind is Kind.ASSIGNMENT and binding.annotation is None
        # In a function or a class body, `x = C` is a variable that may be bound again elsewhere.
        may_alias = isinstance(binding.scope, Module) or binding.scope.module.is_stub
        if (
            is_plain
            and may_alias
            and not binding.is_type_alias
            and value is not None
            and dotted(value)
        ):
            target = self.resolve(binding.scope, value, before=binding.node.lineno)
            if target is not None and not isinstance(target, Variable):
                return target
        return Variable(binding.scope, name)

    def written_name(self, scope: Scope, node: ast.expr) -> str:
        """A dotted name with its first part replaced by what the file imports under that name."""
        head, dot, rest = (dotted(node) or "").partition(".")
        for each in visible_scopes(scope):
            if bindings := each.names.bindings.get(head):
                if imported := bindings[0].imported:
                    module = absolute_module(imported, scope.module)
                    head = f"{module}.{imported.name}" if imported.name else module
                else:
                    head = f"{each.fullname}.{head}"
                break
        return f"{head}{dot}{rest}".replace("typing_extensions.", "typing.", 1)


def definitions(function: Function) -> list[Function]:
    """Every `def` of the function's name in its scope."""
    bindings = function.parent.names.bindings[function.name]
    return [each.defines for each in bindings if isinstance(each.defines, Function)]


def absolute_module(imported: Imported, importer: Module) -> str:
    if not imported.level:
        return imported.module
    parts = importer.name.split(".")
    package = parts[: max(0, len(parts) - imported.level + importer.is_package)]
    return ".".join(filter(None, (*package, imported.module)))


def offers(module: Module, name: str) -> bool:
    """False for a name that a stub imports for its own use."""
    return all(is_exported(each, name) for each in module.names.bindings.get(name, ()))


def is_exported(binding: Binding, name: str) -> bool:
    """A stub passes on an import only as `import x as x`, or through `__all__`."""
    module, node = binding.scope.module, binding.node
    if not module.is_stub or not isinstance(node, ast.Import | ast.ImportFrom):
        return True
    is_repeated = any(alias.asname == alias.name == name for alias in node.names)
    return is_repeated or name in (module.exports or ())


def _is_none(binding: Binding) -> bool:
    return isinstance(binding.value, ast.Constant) and binding.value.value is None
