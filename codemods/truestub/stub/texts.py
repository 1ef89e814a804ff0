"""The text of a whole class and of a whole stub."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from truestub.check.fix.functions import docstring
from truestub.emit.blocks import Block, joined
from truestub.emit.imports import ImportWriter, Need
from truestub.emit.layout import Layout
from truestub.index.scopes import Module


def class_block(
    layout: Layout, decorators: Iterable[str], head: str, doc: str, body: Iterable[Block]
) -> Block:
    """`head` is its name and its bases."""
    lines = joined(body)
    lines = [*docstring(doc), *[""] * bool(lines), *lines] if doc else lines
    header = layout.statement(head, "class ", ":" if lines else ": ...")
    marks = (line for each in decorators for line in layout.statement(each, "@"))
    return [*marks, *header, *layout.indented(lines)]


def export_list(layout: Layout, names: Sequence[str] | None) -> list[str]:
    listed = ", ".join(f'"{name}"' for name in dict.fromkeys(names or ()) if name.isidentifier())
    return [] if names is None else layout.statement(f"__all__ = [{listed}]")


def stub_text(
    stub: Module,
    layout: Layout,
    doc: str,
    needs: Collection[Need],
    exports: Sequence[str] | None,
    body: Iterable[Block],
) -> bytes:
    stars = [f"from {each.module} import *" for each in needs if each.name == "*"]
    imports = ImportWriter(stub, layout).lines([each for each in needs if each.name != "*"], "")
    parts = (
        docstring(doc) if doc else [],
        [*imports, *stars],
        export_list(layout, exports),
        joined(body, is_top=True),
    )
    text = "\n\n".join("\n".join(part) for part in parts if part)
    return (text + "\n" * bool(text)).encode()
