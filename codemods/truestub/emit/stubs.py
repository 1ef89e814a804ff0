"""Find, or import, a name for a symbol in a stub, where nothing is evaluated."""

from __future__ import annotations

import builtins
from collections.abc import Collection

from truestub.emit.imports import Need
from truestub.emit.namespace import Namespace, is_same_symbol
from truestub.index.resolve import Index, Symbol, offers
from truestub.index.scopes import Class, Module, Scope


class StubNames(Namespace):
    """`reserved` holds the names that are about to be declared, anywhere in the stub."""

    def __init__(self, index: Index, stub: Module, reserved: Collection[str]) -> None:
        super().__init__(index, stub)
        self._reserved = reserved
        self.needs: set[Need] = set()

    def symbol(self, symbol: Symbol, module: str, name: str, scope: Scope) -> str:
        """For the symbol that `from module import name` gives. Some name can always be had."""
        if found := self.find(symbol, name, scope) or self._through_module(symbol, name, scope):
            return found
        need = self._import(Need(module, name), module, scope)
        if need is None:
            alias = f"_{module.replace('.', '_')}_{name}"
            self.needs.add(Need(module, f"{name} as {alias}"))
            return alias
        if need.name or module not in self._module.names.bindings:
            self.needs.add(need)
        return need.name or f"{module}.{name}"

    def means(self, name: str, symbol: Symbol, scope: Scope) -> bool:
        may_be_hidden = isinstance(scope, Class) or name not in self._module.names.bindings
        return not (name in self._reserved and may_be_hidden) and super().means(name, symbol, scope)

    def _claim(self, need: Need, scope: Scope) -> bool:
        return need.bound not in self._reserved and super()._claim(need, scope)

    def _would_clash(self, need: Need) -> bool:
        return hasattr(builtins, need.bound)

    def _through_module(self, symbol: Symbol, name: str, scope: Scope) -> str | None:
        """`module.Name`, through any imported module that offers the symbol."""
        for bound in self._imports(self._module).sources:
            module = None if bound in self._reserved else self._index.lookup(scope, bound)
            if isinstance(module, Module) and is_same_symbol(self._index.own(module, name), symbol):
                is_home = module is getattr(symbol, "module", None)
                is_listed = module.exports is None or name in module.exports
                if is_home or (is_listed and offers(module, name)):
                    return f"{bound}.{name}"
        return None
