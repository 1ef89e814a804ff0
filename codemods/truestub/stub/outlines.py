"""Decide which extension module declares each class, and list every stub's names beforehand.

The outline is indexed like any stub. So a type can be named before its class is written, and a
member that hides a builtin, such as a method `list`, is known to do so.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from truestub.check.compare.bases import SCAFFOLDING
from truestub.check.compare.presence import is_dunder, is_foreign, is_writable
from truestub.check.runtime.objects import ROUTINES, Object, Role, RuntimeClass
from truestub.stub.modules import Running

# Special members that a stub is no better for, or that would let any attribute pass.
_PLUMBING = frozenset(
    f"__{name}__"
    for name in (
        *("init", "new", "del", "repr", "str", "getattribute", "setattr", "delattr", "buffer"),
        *("dict", "weakref", "doc", "module", "name", "qualname", "class", "annotations"),
        *("subclasshook", "init_subclass", "reduce_cython", "setstate_cython", "release_buffer"),
        *("signature", "text_signature", "vectorcalloffset", "dictoffset", "weaklistoffset"),
    )
)
_SPECIAL_VALUES = ("__hash__", "__match_args__", "__members__", "version__", "__author__")
_OF_BINDERS = ("__pyx", "_pybind11", "__pybind11", "__nb_", "__entries", "_abc_")


def is_listed(name: str, member: Object) -> bool:
    if not is_writable(name) or name.startswith(_OF_BINDERS) or name in _PLUMBING:
        return False
    is_value = member.role not in (*ROUTINES, Role.PROPERTY)
    return not (is_dunder(name) and is_value) or name.endswith(_SPECIAL_VALUES)


class Outlines:
    def __init__(self, modules: Sequence[Running], source_classes: set[Object]) -> None:
        """`source_classes` are those that Python source declares."""
        self._natives = [each for each in modules if not each.source]
        self._taken = source_classes
        self.homes: dict[Object, tuple[str, str]] = {}  # The module, and the qualified name.
        for is_named_there in (True, False):
            for is_at_home in (True, False):
                for each in self._natives:
                    self._claim(each, each.module, "", is_named_there, is_at_home)

    def _claim(
        self, running: Running, owner: Object, prefix: str, is_named_there: bool, is_at_home: bool
    ) -> None:
        """A class goes first to its own name, and then to the module that it claims."""
        members = owner.members if prefix else self.members(running)
        for name, member in members.items():
            if (cls := member.as_class) is None or not is_listed(name, member):
                continue
            is_fit = cls.name == name or not is_named_there
            is_fit &= not is_at_home or (cls.module, cls.qualname) == (running.name, prefix + name)
            if (
                is_fit
                and member not in self._taken
                and not is_foreign(running.name, running.module, member)
            ):
                self.homes.setdefault(member, (running.name, prefix + name))
        for name, member in members.items():
            if self.homes.get(member) == (running.name, prefix + name):
                self._claim(running, member, f"{prefix}{name}.", is_named_there, is_at_home)

    def members(self, running: Running) -> dict[str, Object]:
        """What an extension offers. Cython keeps its imports there too."""
        module, found = running.module, {}
        facts = module.ask("module")
        for name, member in module.members.items():
            is_borrowed = member.role is Role.MODULE or (
                facts["is_cython"]
                and (is_foreign(running.name, running.module, member) or _is_of_typing(member))
            )
            if is_listed(name, member) and (not is_borrowed or name in (facts["exports"] or ())):
                found[name] = member
        return {name: each for name, each in found.items() if name not in running.parts}

    def text(self, running: Running) -> bytes:
        lines = self._lines(running, self.members(running), "")
        return "\n".join((*self.imports(running), *lines, "")).encode()

    def imports(self, running: Running) -> Iterator[str]:
        for name in self.members(running):
            if home := self.imported_from(running, name):
                yield f"from {home} import {name} as {name}"

    def imported_from(self, running: Running, name: str) -> str | None:
        member = running.module.members[name]
        home, qualname = self.homes.get(member, ("", ""))
        if not home and (member in self._taken or is_foreign(running.name, running.module, member)):
            home = member.ask("origin")
            qualname = name if member.runtime.lookup(home, name) == member else ""
        return home if qualname == name and home != running.name else None

    def _lines(self, running: Running, members: dict[str, Object], prefix: str) -> Iterator[str]:
        margin = "    " * prefix.count(".")
        for name, member in members.items():
            if self.homes.get(member) == (running.name, prefix + name) and member.as_class:
                yield f"{margin}class {name}:"
                yield f"{margin}    ..."
                inner = {n: m for c in self.merged(member.as_class) for n, m in c.members.items()}
                listed = {n: each for n, each in inner.items() if is_listed(n, each)}
                yield from self._lines(running, listed, f"{prefix}{name}.")
            elif prefix or not self.imported_from(running, name):
                yield f"{margin}{name}: ..."

    def merged(self, cls: RuntimeClass) -> list[RuntimeClass]:
        """The class, after those of its bases that may have no name."""
        hidden = (e for e in cls.mro[1:] if e.as_object not in self.homes and not _is_standard(e))
        return [*reversed(list(hidden)), cls]


def _is_standard(cls: RuntimeClass) -> bool:
    return (
        cls.fullname in SCAFFOLDING or cls.runtime.lookup(cls.module, cls.qualname) == cls.as_object
    )


def _is_of_typing(member: Object) -> bool:
    return member.role is Role.VALUE and member.type.module in ("typing", "__future__")
