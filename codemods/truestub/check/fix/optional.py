"""Mark a name as absent from some builds, where the package's own code is prepared for that."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from truestub.check.corrections import MarkOptional
from truestub.check.types.bridge import Bridge
from truestub.emit.ignores import line_ends
from truestub.index.resolve import absolute_module
from truestub.index.scopes import Imported, Module
from truestub.project.errors import InputError
from truestub.project.source import Splice, read_bytes

_CAUGHT = ("ImportError", "ModuleNotFoundError", "AttributeError")


def marked(bridge: Bridge, changes: Sequence[MarkOptional]) -> Iterator[Splice]:
    stub = changes[0].scope
    guarded, ends = set(_guarded(bridge, stub, [e.name for e in changes])), line_ends(stub.source)
    for each in changes:
        if each.name in guarded and each.line in ends:
            end = stub.source.end_of_line(each.line)
            if not ends[each.line].comment:
                yield Splice(end, end, "  # truestub: optional")


def _guarded(bridge: Bridge, stub: Module, names: Sequence[str]) -> Iterator[str]:
    """The names that the package imports from the module inside a `try` for a failed import."""
    package = bridge.runtime.module(stub.package)
    entry, word = package.source if package else None, stub.name.rpartition(".")[2].encode()
    for path in sorted(entry.parent.rglob("*.py")) if entry and entry.stem == "__init__" else ():
        with contextlib.suppress(InputError):
            text = read_bytes(path)
            if word in text and b"except" in text and any(name.encode() in text for name in names):
                assert entry
                yield from _tried(bridge, stub, path, path.relative_to(entry.parent.parent))


def _tried(bridge: Bridge, stub: Module, path: Path, relative: Path) -> Iterator[str]:
    name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
    importer = bridge.index.load(stub.location._replace(path=path, name=name))
    for node in ast.walk(importer.node) if isinstance(importer, Module) else ():
        handlers = (h.type for h in node.handlers if h.type) if isinstance(node, ast.Try) else ()
        if any(each in ast.unparse(caught) for caught in handlers for each in _CAUGHT):
            assert isinstance(node, ast.Try) and isinstance(importer, Module)
            for each in (each for each in node.body if isinstance(each, ast.ImportFrom)):
                if (
                    absolute_module(Imported(each.module or "", None, each.level), importer)
                    == stub.name
                ):
                    yield from (alias.name for alias in each.names)
