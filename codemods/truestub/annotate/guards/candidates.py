"""Which files may hand a name to a reader of annotations, going by their text alone."""

from __future__ import annotations

import bisect
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from truestub.index.survey import Survey, words
from truestub.project.source import occurrences

# Calls that take a function defined in some other file.
_CALLS = (b"add_api_route", b"custom_op", b"get_type_hints", b"singledispatch", b"typer.run")
_PARAMETER_CALLS = (
    *(b"signature", b"getfullargspec", b"get_annotations", b"get_type_hints", b"custom_op"),
    *(b"add_api_route", b"add_api_websocket_route", b"add_commands", b"add_tool", b"register"),
    *(b"add_class_arguments", b"add_function_arguments", b"add_method_arguments"),
)
_ARGUMENTS = re.compile(rb"(?:\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)?){1,2}")
_DECORATED_BY_HAND = re.compile(rb"\)\(\s*([\w.]+)\s*\)")
_HEADER = re.compile(rb"\n([ \t]*)(?:async def|def|class) (\w+)[^)\n]*+(?:[^):]*+\))?")
_IMPORT_AS = re.compile(rb" as (\w+)[ \t]*[,)#\r\n]")
_ASSIGNMENT = re.compile(rb"\n(\w+) = (?:[\w.]*partial\(\s*)?(?:\w+\.)*+(\w+)(\(?)")
_LAST_WORD = re.compile(rb"\w*\Z")

Files = Mapping[bytes, set[Path]]


class Alias(NamedTuple):
    name: str
    is_instance: bool  # It holds what a call of the original gives.


def aliases(text: bytes) -> dict[bytes, list[Alias]]:
    """The other names that a file's imports and top-level assignments give to each name."""
    found = defaultdict(list)
    for each in _IMPORT_AS.finditer(text):
        found[_word_before(text, each.start())].append(Alias(each[1].decode(), False))
    for name, original, bracket in _ASSIGNMENT.findall(text):
        found[original].append(Alias(name.decode(), bool(bracket)))
    return found


def calls_reader(text: bytes) -> bool:
    return any(reader + b"(" in text for reader in _CALLS)


@lru_cache(maxsize=1)
def for_results(survey: Survey) -> Files:
    """The words that follow a well-known reader's name, and the files in which they do."""
    found = defaultdict(set)
    for reader in _CALLS:
        for path in survey.files_with(reader + b"("):
            pattern = re.escape(reader) + rb"(%s)" % _ARGUMENTS.pattern
            for word in words(b" ".join(re.findall(pattern, survey.texts[path]))):
                found[word].add(path)
    return found


@lru_cache(maxsize=4)
def for_parameters(survey: Survey, reads: re.Pattern[bytes], telling: frozenset[bytes]) -> Files:
    """Also for the project's own readers. In a file with a `telling` word, any name may be it."""
    given: defaultdict[Path, set[bytes]] = defaultdict(set)
    readers = {*_PARAMETER_CALLS}
    for path, text in survey.texts.items():
        given[path] |= words(b" ".join(_DECORATED_BY_HAND.findall(text)))
        if any(hint in text for hint in (b"_annotat", b".annotation", b"get_type_hints")):
            for start in (each.start() for each in reads.finditer(text)):
                readers.update(header[2] for header in _headers_around(text, start))
                given[path] |= words(text[max(0, start - 80) : start].rpartition(b" ")[2])
    for is_first in (True, False):  # The readers, then the functions that hand them a parameter.
        wanted, readers = {each for each in readers if not each.startswith(b"__")}, set()
        for path, text in survey.texts.items():
            used = words(text)
            given[path] |= set() if used.isdisjoint(telling) else used
            for start, passed in _calls(text, used & wanted):
                given[path] |= passed
                headers = list(_headers_around(text, start)) if is_first else []
                if any(words(each[0]) & passed - {b"self", b"cls"} for each in headers):
                    readers.update(each[2] for each in headers)
        readers -= wanted
    found = defaultdict(set)
    for path, names in given.items():
        renamed = aliases(survey.texts[path]) if names else {}
        names.update(
            [old for old, new in renamed.items() if any(n.name.encode() in names for n in new)]
        )
        for name in names:
            found[name].add(path)
    return found


def _calls(text: bytes, names: Iterable[bytes]) -> Iterator[tuple[int, set[bytes]]]:
    """Where each is called, and the words in its arguments."""
    for end in (end for name in names for end in occurrences(text, name)):
        if (found := _ARGUMENTS.match(text, end)) and not _is_defined(text, end):
            yield end, words(found[0])


def _is_defined(text: bytes, end: int) -> bool:
    return text.endswith((b"def ", b"class "), 0, end - len(_word_before(text, end)))


def _word_before(text: bytes, end: int) -> bytes:
    found = _LAST_WORD.search(text, max(0, end - 80), end)
    return found[0] if found else b""


@lru_cache(maxsize=1)
def _headers(text: bytes) -> list[re.Match[bytes]]:
    return list(_HEADER.finditer(b"\n" + text))


def _headers_around(text: bytes, offset: int) -> Iterator[re.Match[bytes]]:
    """The `def` and `class` lines above an offset that are indented less and less."""
    line = text[text.rfind(b"\n", 0, offset) + 1 : offset]
    margin = len(line) - len(line.lstrip())
    headers, start = _headers(text), offset - len(line)
    for position in reversed(range(bisect.bisect(headers, start, key=re.Match.start))):
        header = headers[position]
        if header.start() == start or len(header[1]) < margin:
            margin = len(header[1])
            yield header
        if not margin:
            return
