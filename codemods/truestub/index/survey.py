"""A text-level survey of the whole project, which tells what is worth parsing.

Every answer errs on the side of too many files. Callers confirm it by parsing.
"""

from __future__ import annotations

import codecs
import contextlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from truestub.project.errors import InputError
from truestub.project.source import occurrences, read_bytes

_WORD = rb"[\w\x80-\xff]+"
_WORDS = re.compile(_WORD)
_BLANK_OUT = bytes(byte if _WORDS.match(bytes([byte])) else 32 for byte in range(256))
_SUBSCRIPT = re.compile(rb"\[(?:[^][]++|\[[^][]*+\])*+\]")
_COMMENT = re.compile(rb"#[^\r\n]*")
# Each pattern starts with a literal, which lets `re` skip ahead at the speed of a plain search.
_BASES = rb"(?:[^#()]++|#[^\r\n]*+|\(|\)(?![ \t]*:))*+"
_CLASS = re.compile(rb"(?s)class[ \t]+(%s)[ \t]*(?=(?:\[.{1,400}?\])?\((%s)\))" % (_WORD, _BASES))
_IMPORT_AS = re.compile(rb" as +(%s)[ \t]*[,)#\r\n]" % _WORD)
_ASSIGNED_NAME = re.compile(rb"= ?(?:\w+\.)*+(_*[A-Z]\w*+)(?=[\[\r\n]| +(?:if|#))")
_TARGET = re.compile(rb"[ \t]*(_*[A-Za-z]\w*)(?:: *[\w.]+)? ?")
_STAR = re.compile(rb"import[ \t]*\*")

LISTED = re.compile(rb"\bvars\((?:\w+\.)*(\w+)\)")


class Subclass(NamedTuple):
    """A class statement that names some class among its bases."""

    path: Path
    name: bytes
    has_several_bases: bool


Inheritance = tuple[dict[bytes, list[Subclass]], dict[bytes, set[bytes]]]


class Survey:
    def __init__(self, paths: Iterable[Path]) -> None:
        self.texts: dict[Path, bytes] = {}
        for path in paths:
            with contextlib.suppress(InputError):
                self.texts[path] = read_bytes(path)
        self._descendants: dict[str, list[Subclass]] = {}

    def files_with(self, text: bytes) -> Iterator[Path]:
        return (path for path, content in self.texts.items() if text in content)

    def imports_package(self, name: str) -> bool:
        """Whether any file imports from a top-level package of this name."""
        word = re.escape(name.encode(errors="replace"))
        pattern = re.compile(rb"(?m)^[ \t]*(?:from %s[ .]|import %s\.)" % (word, word))
        candidates = {
            path
            for keyword in (b"from ", b"import ")
            for path in self.files_with(keyword + name.encode(errors="replace"))
        }
        return any(pattern.search(self.texts[path]) for path in candidates)

    @cached_property
    def class_names(self) -> frozenset[bytes]:
        pattern = re.compile(rb"class (%s)" % _WORD)
        return frozenset(name for text in self.texts.values() for name in pattern.findall(text))

    @cached_property
    def listed_names(self) -> set[bytes]:
        """The last word of each `vars(a.b)`."""
        texts = (each for each in self.texts.values() if b"vars(" in each)
        return {name for each in texts for name in LISTED.findall(each)}

    @cached_property
    def star_imports(self) -> dict[Path, bytes]:
        """The text that leads up to each `import *`, by file."""
        found = {}
        for path, text in self.texts.items():
            if ends := [star.end() for star in _STAR.finditer(text)]:
                found[path] = b"\n".join(text[max(0, end - 200) : end] for end in ends)
        return found

    def descendants(self, name: str) -> list[Subclass]:
        """The classes that may derive, at any distance, from a class of this name."""
        if name not in self._descendants:
            subclasses, aliases = self.inheritance
            found: dict[Subclass, None] = {}
            names = [name.encode()]
            seen = set(names)
            for base in names:
                found.update(dict.fromkeys(subclasses.get(base, ())))
                more = {subclass.name for subclass in subclasses.get(base, ())} | aliases.get(
                    base, set()
                )
                names += sorted(more - seen)
                seen |= more
            self._descendants[name] = list(found)
        return self._descendants[name]

    @cached_property
    def inheritance(self) -> Inheritance:
        """The subclasses of each class name, and its aliases."""
        subclasses: dict[bytes, list[Subclass]] = defaultdict(list)
        for path, text in self.texts.items():
            assigned = cache(partial(_assigned_words, text))
            for found in _CLASS.finditer(text):
                lead = text[max(0, found.start() - 9) : found.start()].rstrip(b" \t\f")
                if lead and not lead.endswith((b"\n", b"\r", codecs.BOM_UTF8)):
                    continue  # Prose, whose words would tie unrelated classes together.
                name, bases = found[1], _SUBSCRIPT.sub(b"", _COMMENT.sub(b"", found[2]))
                subclass = Subclass(path, name, b"," in bases.rstrip(b", \t\r\n"))
                for base in _WORDS.findall(bases):
                    for original in (base, *assigned(base)):
                        subclasses[original].append(subclass)
        aliases: dict[bytes, set[bytes]] = defaultdict(set)
        for text in self.texts.values():
            for original, alias in class_aliases(text, (subclasses, aliases)):
                aliases[original].add(alias)
        return subclasses, aliases


def outline(text: bytes) -> object:
    """All that one file adds to the survey. While this stays the same, so do the answers."""
    alone = Survey([])
    alone.texts[Path()] = text
    capitals = {each for each in alone.class_names if each.lstrip(b"_")[:1].isupper()}
    return alone.inheritance[0], capitals, _STAR.findall(text)


def class_aliases(text: bytes, inheritance: Inheritance) -> set[tuple[bytes, bytes]]:
    """The other names that a file gives, of those that some class names as its base."""
    return {pair for pair in _renamings(text) if pair[1] in inheritance[0]}


def words(text: bytes) -> set[bytes]:
    return set(text.translate(_BLANK_OUT).split())


def _assigned_words(text: bytes, name: bytes) -> list[bytes]:
    """The words on the right of `Parent = Fast if ready else Slow`."""
    ends = occurrences(text, name) if name + b" = " in text else ()
    lines = (
        text[end : end + 200].partition(b"\n")[0] for end in ends if text.startswith(b" = ", end)
    )
    return [word for line in lines for word in _WORDS.findall(_SUBSCRIPT.sub(b"", line))]


def _renamings(text: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Pairs from `import Original as Alias` and `Alias = Original`."""
    for found in _IMPORT_AS.finditer(text):
        before = text[max(0, found.start() - 100) : found.start()].replace(b",", b" ").split()
        if before:
            yield before[-1].lstrip(b"("), found[1]
    for found in _ASSIGNED_NAME.finditer(text):
        line = text.rfind(b"\n", 0, found.start()) + 1
        if target := _TARGET.fullmatch(text, line, found.start()):
            yield found[1], target[1]
