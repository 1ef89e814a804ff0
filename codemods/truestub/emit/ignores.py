"""Write and remove the ignore comments that are marked as truestub's. No line ever moves."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Iterator, Mapping, Set
from typing import NamedTuple

from truestub.emit.proof import prove
from truestub.project.source import Source, Splice

_MARK = "# truestub"
_OURS = re.compile(
    r"(?:# type: ignore\[[^\]]*\] +|# pyright: ignore(?:\[[^\]]*\])? +){1,2}# truestub(?![:\w]) *"
)
_FOR_MYPY = re.compile(r"#\s*type:\s*ignore\[([^\]]*)\]")
_FOR_PYRIGHT = re.compile(r"#\s*pyright:\s*ignore\[([^\]]*)\]")
_TYPE_COMMENT = re.compile(r"#\s*type:(?!\s*ignore)")
_NO_CODE = (tokenize.INDENT, tokenize.DEDENT, tokenize.ENDMARKER)

Codes = Mapping[str, Set[str]]  # By checker.


class LineEnd(NamedTuple):
    """A line that has code, and on which a comment can stand."""

    code_end: int
    comment_start: int
    comment: str


def line_ends(source: Source) -> dict[int, LineEnd]:
    def offset(line: int, column: int) -> int:
        return source.line_start(line) + len(source.line(line)[:column].encode())

    found, last, comment = {}, (0, 0), None
    for token in tokenize.generate_tokens(io.StringIO(source.data.decode(), None).readline):
        if token.type == tokenize.COMMENT:
            comment = token
        elif token.type in (tokenize.NEWLINE, tokenize.NL):
            if last[0] == token.start[0]:
                end = offset(*last)
                rest = (offset(*comment.start), comment.string) if comment else (end, "")
                found[last[0]] = LineEnd(end, *rest)
            comment = None
        elif token.type not in _NO_CODE:
            last = token.end
    return found


def count_ignores(source: Source) -> int:
    ends = line_ends(source) if _MARK.encode() in source.data else {}
    return sum(bool(_OURS.search(each.comment)) for each in ends.values())


def without_ignores(source: Source) -> bytes:
    if _MARK.encode() not in source.data:
        return source.raw
    source.parse()
    return _proven(source, list(_removals(source)))


def _removals(source: Source) -> Iterator[Splice]:
    for end in line_ends(source).values():
        if found := _OURS.search(end.comment):
            before, after = end.comment[: found.start()], end.comment[found.end() :]
            stop = end.comment_start + len(end.comment.encode())
            if after and not after.startswith("#"):
                after = f"# {after}"  # A person has added words to it.
            rest = before + after if after else before.removesuffix("  ")
            yield Splice(end.comment_start if rest else end.code_end, stop, rest)


def with_ignores(source: Source, wanted: Mapping[int, Codes]) -> bytes:
    ends = line_ends(source)
    return _proven(source, [_addition(ends[line], codes) for line, codes in wanted.items()])


def _addition(end: LineEnd, codes: Codes) -> Splice:
    """A checker reads only the first of its comments on a line, so ours has the others' codes."""
    parts = []
    for checker, word, pattern in (
        ("mypy", "type", _FOR_MYPY),
        ("pyright", "pyright", _FOR_PYRIGHT),
    ):
        if own := codes.get(checker):
            theirs = re.findall(r"[\w-]+", " ".join(pattern.findall(end.comment)))
            listed = "" if "" in own else f"[{', '.join(sorted({*own, *theirs}))}]"
            parts.append(f"# {word}: ignore{listed}")
    text = "  ".join((*parts, _MARK))
    if end.comment and not _TYPE_COMMENT.match(end.comment):
        return Splice(end.comment_start, end.comment_start, f"{text}  ")
    place = end.comment_start + len(end.comment.encode())
    return Splice(place, place, f"  {text}")


def _proven(source: Source, splices: list[Splice]) -> bytes:
    new = Source(source.path, source.encode(source.spliced(splices)))
    prove(source, source.parse(), new, 0)
    return new.raw
