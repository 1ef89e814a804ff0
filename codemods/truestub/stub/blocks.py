"""Put declarations together, with blank lines where the formatters of stubs want them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from truestub.check.fix.functions import docstring
from truestub.emit.imports import ImportWriter, Need
from truestub.emit.layout import Layout
from truestub.index.scopes import Module

Block = Sequence[str]  # The lines of one declaration, with its overloads or accessors.


def _word(block: Block) -> str:
    """`class`, `def`, `if`, or nothing for a variable."""
    first = next(line for line in block if not line.startswith(("@", " ", ")")))
    word = first.removeprefix("async ").partition(" ")[0]
    return word if word in ("class", "def", "if") else ""


def is_variable(block: Block) -> bool:
    return not _word(block)


def _are_apart(first: Block, second: Block, is_top: bool) -> bool:
    words = _word(first), _word(second)
    if words == ("class", "class") and len(first) == len(second) == 1:
        return False
    if words[0] == "class" and not is_top and not words[1] and first[-1].endswith(": ..."):
        return False
    return bool({"class", "if"}.intersection(words)) or (is_top and words[0] != words[1])


def joined(blocks: Iterable[Block], is_top: bool = False) -> list[str]:
    lines: list[str] = []
    last: Block = ()
    for block in filter(None, blocks):
        lines += [""] * bool(last and lines[-1] and _are_apart(last, block, is_top))
        lines += block
        last = block
    return lines[:-1] if lines and not lines[-1] else lines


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
