"""Put a stub's declarations together, with blank lines where formatters want them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

Block = Sequence[str]  # The lines of one declaration, with its overloads or accessors.


def _word(block: Block) -> str:
    """`class`, `def`, `if`, or nothing for a variable."""
    first = next(line for line in block if not line.startswith(("@", " ", ")")))
    word = first.removeprefix("async ").partition(" ")[0]
    return word if word in ("class", "def", "if") else ""


def is_variable(block: Block) -> bool:
    return not _word(block)


def are_apart(first: Block, second: Block, is_top: bool) -> bool:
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
        lines += [""] * bool(last and lines[-1] and are_apart(last, block, is_top))
        lines += block
        last = block
    return lines[:-1] if lines and not lines[-1] else lines
