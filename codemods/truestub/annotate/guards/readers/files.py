"""Tell from their text which files of the project, or of an installed package, pass a name on."""

from __future__ import annotations

import os
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import islice
from pathlib import Path

from truestub.index.layout import Location, Origin
from truestub.index.resolve import Index
from truestub.index.scopes import Module
from truestub.index.survey import Survey
from truestub.project.source import occurrences

_KEPT = (string.ascii_letters + string.digits + "_.(").encode() + bytes(range(128, 256))
_BLANK_OUT = bytes(byte if byte in _KEPT else 32 for byte in range(256))
_PASSED = re.compile(
    rb"[ \t]*(?:[,)\]}#;\r\n]|\Z)|\.(?:__|get\(|items\(|values\(|pop)|\[| (?:as|if|else|or|for) "
    rb"|:\s|\s*= *[\w.]+\(\)"
)
# What comes before a name on a line that does not pass it on.
_IDLE_LINE = re.compile(
    rb"\s*(?:#|>>>|\.\.\. |(?:async )?def \Z|class \Z)|.*(?:-> [^:]*|isinstance\([^()]*)\Z"
)
_ANNOTATED = re.compile(rb"[ (]\w+: (?:[\w.]+\[|\w+\.|[\w.]+ \| )*\Z")
_IMPORTED = re.compile(rb"import *(\([^)]*|(?:\\\r?\n|.)*)")
_NAME = re.compile(rb"([\w\x80-\xff]+|\*)(?: +as +(\w+))?")
_IMPORT = re.compile(rb"[ \t]*(?:from [\w.]+ )?import ")


def passes(text: bytes, word: str, called: bool, before: bytes = b"") -> Iterator[int]:
    """The ends of the places where the word may be a value. Calls of it count if `called`."""
    needle = word.encode()
    for end in occurrences(text, needle, before):
        if not (_PASSED.match(text, end) or (called and text[end : end + 1] == b"(")):
            continue
        start = end - len(needle)
        lead = text[max(text.rfind(b"\n", 0, start) + 1, start - 200) : start]
        if _IDLE_LINE.match(lead):
            continue
        if called and word[:1].isupper() and _ANNOTATED.search(lead):
            if b"()" not in text[end : end + 80].partition(b"\n")[0]:
                continue
        if text.startswith(b" as ", end) or not _is_imported(text, start, lead):
            yield end


def _is_imported(text: bytes, start: int, lead: bytes) -> bool:
    if lead.strip():
        return bool(_IMPORT.match(lead))
    return text.endswith(b"import ", 0, max(0, text.rfind(b"(", 0, start))) and (
        text.rfind(b")", 0, start) < text.rfind(b"(", 0, start)
    )


class Files:
    def __init__(self, index: Index) -> None:
        self._index, self._texts = index, index.survey.texts
        self._package = cache(_package_texts)
        self._imported = cache(lambda path: _imported(self._texts[path]))

    def naming(self, word: str, is_member: bool, called: bool) -> set[Path]:
        forms = [f".{word}"] if is_member else [f".{word}", word]
        forms += [f"{each}(" for each in forms] if called else []
        return {path for each in forms for path in self._tokens.get(each.encode(), ())}

    def seeing(self, home: Module, word: str, called: bool) -> set[Path]:
        """Those that have the word, and may have it from that module or a package around it."""
        paths, needle = (
            self.naming(word, False, called) - {home.path},
            word.encode(errors="replace"),
        )
        holders = home.name.encode(errors="replace").split(b".")
        return {path for path in paths if self._may_take(path, needle, holders)}

    def _may_take(self, path: Path, word: bytes, holders: list[bytes]) -> bool:
        """By an import, or as an attribute of one of these modules."""
        imported = self._imported(path)
        names = (name for each in holders for name in imported.get(each, ()))
        has_own = word in imported or b"*" in imported
        return has_own or any(b"%s.%s" % (name, word) in self._texts[path] for name in names)

    def importing(self, module: Module, most: int) -> list[Module]:
        """Those that import it by its name, and use that as a value."""
        word = module.name.rpartition(".")[2]
        found = self.seeing(module, word, False)
        return self.passing(found, word, False, most, module)

    def passing(
        self, paths: set[Path], word: str, called: bool, most: int | None, near: Module
    ) -> list[Module]:
        """Where there are too many, the nearest."""
        home, texts = str(near.path), self._texts
        ranked = sorted(paths, key=lambda each: (-_shared_length(str(each), home), str(each)))
        return self.load(islice((p for p in ranked if any(passes(texts[p], word, called))), most))

    def of_package(self, module: Module, *words: str) -> list[Module]:
        """The modules of the same installed package that have all these words."""
        if "." not in module.name and not module.is_package:
            return [module]
        top, found = module.path.parents[module.name.count(".") - (not module.is_package)], []
        for path, text in self._package(top).items():
            if all(any(occurrences(text, each.encode())) for each in words):
                name = ".".join(path.with_suffix("").relative_to(top.parent).parts)
                location = Location(path, name.removesuffix(".__init__"), Origin.THIRD_PARTY)
                found.append(self._index.load(location))
        return [each for each in found if isinstance(each, Module)]

    def load(self, paths: Iterable[Path]) -> list[Module]:
        found = map(self._index.load_file, sorted(paths))
        return [each for each in found if isinstance(each, Module)]

    @cached_property
    def _tokens(self) -> Mapping[bytes, list[Path]]:
        """Each word with the dot before it and the bracket after it, if it has them."""
        found = defaultdict(list)
        for path, text in self._texts.items():
            spaced = text.translate(_BLANK_OUT).replace(b".", b" .").replace(b"(", b"( ")
            for token in set(spaced.split()):
                found[token].append(path)
        return found


def _imported(text: bytes) -> dict[bytes, set[bytes]]:
    """Each word that follows an `import`, with the names that it has in the file."""
    found: dict[bytes, set[bytes]] = {}
    for names in _IMPORTED.findall(text):
        for word, alias in _NAME.findall(names):
            found.setdefault(word, set()).add(alias or word)
    return found


def _shared_length(first: str, second: str) -> int:
    pairs = enumerate(zip(first.split(os.sep), second.split(os.sep), strict=False))
    return next((number for number, (left, right) in pairs if left != right), len(first))


def _package_texts(top: Path) -> dict[Path, bytes]:
    paths = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    return Survey(sorted(each for each in paths if each.suffix == ".py")).texts
