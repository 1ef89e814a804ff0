"""Choose a source module's public names, and all that their declarations need."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Iterator

from truestub.check.compare.context import Context
from truestub.check.compare.presence import expected_in_module, is_dunder
from truestub.check.runtime.objects import Object, Role
from truestub.emit.blocks import Block
from truestub.emit.imports import Need
from truestub.index.resolve import absolute_module
from truestub.index.scopes import Binding, Kind, Module
from truestub.stub.modules import Running
from truestub.stub.objects import ObjectWriter
from truestub.stub.source.scopes import ScopeWriter, live
from truestub.stub.texts import stub_text


def imported_names(stubs: Iterable[Module]) -> set[tuple[str, str]]:
    """Each module and name that one of them imports."""
    groups = (each for stub in stubs for each in stub.names.bindings.values())
    found = ((each.imported, each.scope.module) for group in groups for each in group)
    return {(absolute_module(i, stub), i.name) for i, stub in found if i and i.name}


class ModuleWriter:
    """`wanted` are the names that the other modules import from this one."""

    def __init__(self, objects: ObjectWriter, running: Running, wanted: Collection[str]) -> None:
        self._objects, self._running, self._wanted = objects, running, wanted
        self._stub, self._module = objects.printer.place.module, running.module
        self._exports: list[str] | None = running.module.ask("module")["exports"]
        self._aliases: dict[str, str] = {}
        self._scope = ScopeWriter(objects, self._stub, running.module, self._aliases)
        self._needs: list[Need] = []

    def text(self) -> bytes:
        stub, bindings = self._stub, self._stub.names.bindings
        offered = set(self._offered())
        blocks: dict[str, Block] = {}
        pending = [name for name in bindings if name in offered]
        for name in pending:
            if name not in blocks:
                blocks[name] = self._block(name, name in offered)
                used = (*_names_in(blocks[name]), *self._aliases)
                pending += (each for each in used if each in bindings and each not in blocks)
        taken = (each for each in stub.names.stars if self._has_run(absolute_module(each, stub)))
        stars = (Need("." * each.level + each.module, "*") for each in taken)
        made = sorted(self._module.members.keys() & self._wanted - bindings.keys())
        index, parts = self._objects.printer.bridge.index, self._running.parts
        unwritten = (n for n in made if n not in parts and index.own(stub, n) is None)
        extras = [self._objects.member(stub, name, self._module) for name in unwritten]
        needs = dict.fromkeys((*self._needs, *self._objects.printer.names.needs, *stars))
        body = [*(blocks[name] for name in bindings if name in blocks), *extras]
        body += ([f"{alias} = {name}"] for name, alias in self._aliases.items())
        doc = (ast.get_docstring(stub.node) or "") * self._objects.sources.keeps_docstrings
        return stub_text(stub, self._objects.layout, doc, needs, self._exports, body)

    def _has_run(self, origin: str) -> bool:
        """Whether a star import has left its mark, as one in a branch not taken has not."""
        runtime, own = self._module.runtime, self._module.members
        if (other := runtime.object(runtime.ask("loaded", origin))) is None:
            return False
        names = other.ask("module")["exports"] or [n for n in other.members if n[0] != "_"]
        same = [name for name in names if name in own and own[name] == other.members.get(name)]
        return 2 * len(same) > len(names) or all(name in own for name in names)

    def _offered(self) -> Iterator[str]:
        bridge, members = self._objects.printer.bridge, self._module.members
        context = Context(bridge, self._objects.sources.reader, ())
        yield from expected_in_module(context, self._running.name, self._module)
        yield from (*(self._exports or ()), *self._wanted)
        for name, bindings in self._stub.names.bindings.items():
            is_defined = any(each.kind in (Kind.DEFINITION, Kind.ASSIGNMENT) for each in bindings)
            is_imported = any(each.imported for each in bindings)
            is_public = name[0] != "_" or name in ("__version__", "__author__")
            # With `__all__` to go by, a stub need not let every other name pass.
            is_public |= name == "__getattr__" and self._exports is None
            is_explicit = any(_is_reexport(each, name) for each in bindings)
            is_part = (
                name in self._running.parts
                and name in members
                and members[name].role is Role.MODULE
            )
            is_own = (is_defined and not is_imported) or is_explicit or is_part or is_dunder(name)
            if is_public and is_own and name in members:
                yield name

    def _block(self, name: str, is_offered: bool) -> Block:
        bindings, member = live(self._stub.names.bindings[name]), self._module.members.get(name)
        imports = [each for each in bindings if each.imported]
        if not bindings:
            return []
        if imports and (imports == bindings or not self._is_own(member)):
            is_there = member is not None or name in (self._exports or ())
            return self._import(name, imports, is_offered and is_there)
        block = self._scope.block(name, [each for each in bindings if not each.imported])
        if member is not None or name[0] == "_" or name in self._module.ask("declared"):
            return block
        guard = self._objects.printer.typing("TYPE_CHECKING")
        return [f"if {guard}:", *self._objects.layout.indented(block)]

    def _is_own(self, member: Object | None) -> bool:
        """Whether a fallback has taken the place of an import."""
        if member is None or member.role is Role.MODULE:
            return False
        if member.is_callable:
            return bool(member.ask("origin") == self._running.name)
        return member.type.fullname in ("NoneType", "bool")

    def _import(self, name: str, imports: list[Binding], is_offered: bool) -> Block:
        runtime = self._module.runtime

        def evidence(binding: Binding) -> tuple[bool, bool]:
            assert binding.imported
            home, original = absolute_module(binding.imported, self._stub), binding.imported.name
            is_loaded = bool(runtime.ask("loaded", home))
            found = runtime.lookup(home, original) if is_loaded and original else None
            return found is not None and found == self._module.members.get(name), is_loaded

        chosen = max(imports, key=evidence)
        assert chosen.imported
        module, original, level = chosen.imported
        is_hidden = is_offered and name not in (self._exports or ())
        if original is None:
            nodes = (each.node for each in imports if isinstance(each.node, ast.Import))
            plain = [
                a.name
                for n in nodes
                for a in n.names
                if not a.asname and a.name.partition(".")[0] == name
            ]
            texts = plain or [f"{module} as {name}"]
            self._needs += (
                Need(f"{e} as {e}" if is_hidden and e == name else e, None) for e in texts
            )
        elif original == name:
            self._needs.append(
                Need("." * level + module, f"{name} as {name}" if is_hidden else name)
            )
        elif is_hidden:  # Only `import x as x` counts as a re-export.
            if not self._module.members[name].is_callable:
                return self._objects.member(self._stub, name, self._module)
            self._needs.append(Need("." * level + module, f"{original} as _{name}"))
            return [f"{name} = _{name}"]
        else:
            self._needs.append(Need("." * level + module, f"{original} as {name}"))
        return []


def _is_reexport(binding: Binding, name: str) -> bool:
    node = binding.node
    aliases = node.names if isinstance(node, ast.Import | ast.ImportFrom) else ()
    return any(each.name == each.asname == name for each in aliases)


def _names_in(block: Block) -> Iterator[str]:
    """A string may be a forward reference in the arguments of `TypeVar`."""
    for node in ast.walk(ast.parse("\n".join(block))):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            yield from re.findall(r"\w+", ast.unparse(node.value))
