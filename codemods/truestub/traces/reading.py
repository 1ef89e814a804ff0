"""Add up trace files into what each version of each function was seen to do."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from truestub.observe.tracer.log import FORMAT, SUFFIX, VERSION
from truestub.observe.tracer.recorder import digest
from truestub.observe.tracer.shapes import FUNCTION, GENERATOR, METHOD
from truestub.project.errors import Failure, FatalError, InputError
from truestub.project.output import count
from truestub.project.source import Source
from truestub.traces.fingerprints import Entry, outline

STALE = "since it was traced, so that trace is not used; run `truestub trace` again"
_MOST_DEPTH = 8
_MOCKS = ("unittest.mock:", "mock.mock:", "mock:", "flexmock", "mockito", "_pytest.monkeypatch:")


class Traced(NamedTuple):
    """One version of one function."""

    path: str
    qualname: str
    fingerprint: str


class Reference(NamedTuple):
    """A value that is one of the project's functions, methods or generators."""

    kind: str
    function: Traced | None


class Compound(NamedTuple):
    name: str
    parts: tuple[Shape, ...]


Shape = str | Compound | Reference
Seen = dict[tuple[str, str], set[Shape]]  # By event and name.
Outline = dict[tuple[int, str], tuple[str, str]]


class TracedClass(NamedTuple):
    bases: tuple[str, ...]
    file: str | None


class Place(NamedTuple):
    path: str
    line: int


class Sighting(NamedTuple):
    """The call in which a shape was first seen."""

    place: Place | None
    given: tuple[Shape, ...]


class NativeCall(NamedTuple):
    """Each value is the shapes of one object: a container has one for each kind of item."""

    target: str
    build: str | None
    use: str
    receiver: str | None
    arguments: tuple[tuple[Shape, ...], ...]
    keywords: tuple[tuple[str, tuple[Shape, ...]], ...]
    has_more_keywords: bool
    result: tuple[Shape, ...]
    place: Place


@dataclass
class Traces:
    functions: defaultdict[Traced, Seen] = field(default_factory=lambda: defaultdict(dict))
    classes: dict[str, TracedClass] = field(default_factory=dict)
    # The files that changed before a killed run could say what was in them.
    lost: set[str] = field(default_factory=set)
    warnings: list[Failure] = field(default_factory=list)
    # By function, event, name and shape.
    sightings: dict[tuple[Traced, str, str, Shape], set[Sighting]] = field(default_factory=dict)
    natives: set[NativeCall] = field(default_factory=set)

    def lineage(self, name: str) -> tuple[str, ...]:
        known = self.classes.get(name)
        return (name, *(known.bases if known else ()))

    def is_mock(self, name: str) -> bool:
        return any(each.startswith(_MOCKS) for each in self.lineage(name))


def trace_files(folder: Path) -> list[Path]:
    return sorted(each for each in folder.rglob(f"*{SUFFIX}") if not each.name.startswith("._"))


def read_traces(folders: Iterable[Path], root: Path) -> Traces:
    paths: list[Path] = []
    for folder in folders:
        if not (found := trace_files(folder)):
            raise FatalError(
                f"no traces in {folder}; make some with `truestub trace -- COMMAND`, "
                "and name the folder that it wrote to"
            )
        paths += found
    reader = _Reader(root)
    for path in paths:
        reader.read_outlines(path)
    for path in paths:
        reader.read_observations(path)
    return reader.traces


def records(path: Path, *kinds: str) -> Iterator[Any]:
    """Those of these kinds, or with none given of all. A damaged line gives None."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as stream:
            header = _decoded(next(filter(str.strip, stream), ""))
            if not isinstance(header, dict) or header.get("format") != FORMAT:
                yield None
                return
            if header.get("version") != VERSION:
                raise FatalError(
                    f"{path} is a trace of version {header.get('version')!r}, and this truestub "
                    f"reads version {VERSION}; upgrade truestub"
                )
            marks = [f'"{each}"' for each in kinds] or [""]
            lines = (line for line in stream if line.strip() and any(m in line for m in marks))
            yield from map(_decoded, lines)
    except OSError as error:
        raise FatalError(f"cannot read the trace {path}: {error.strerror}") from None


def current_outline(root: Path, path: str, wanted: str) -> list[Entry] | None:
    """That of a file, if it still has this digest."""
    try:
        source = Source.read(root / path)
        return outline(source) if digest(source.raw) == wanted else None
    except InputError:
        return None


def _decoded(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return None


class _Reader:
    def __init__(self, root: Path) -> None:
        self.traces, self._root = Traces(), root
        self._outlines: dict[str, Outline] = {}
        self._outline = cache(self._find_outline)

    def read_outlines(self, path: Path) -> None:
        for record in records(path, "outline"):
            match record:
                case {"outline": str(version), "functions": list(entries)}:
                    self._outlines[version] = _by_place(entries)

    def read_observations(self, path: Path) -> None:
        sources: dict[str, Outline] = {}
        damaged = 0
        for record in records(path):
            try:
                self._add(record, sources)
            except (ValueError, TypeError):
                damaged += 1
        if damaged:
            message = f"left out {count(damaged, 'damaged line')} of this trace"
            self.traces.warnings.append(Failure(path, "damaged-trace", message))

    def _add(self, record: object, sources: dict[str, Outline]) -> None:
        match record:
            case {"function": [str(path), int(line), str(name)], "saw": list(facts), **rest}:
                found = [(str(e), str(n), _shape(each, sources, 0)) for e, n, each in facts]
                caller, given = rest.get("from"), _shapes(rest.get("given", []), sources)
                sighting = Sighting(_place(caller) if caller else None, given)
                if function := _function(sources, path, line, name):
                    for event, place, shape in found:
                        self.traces.functions[function].setdefault((event, place), set()).add(shape)
                        key = (function, event, place, shape)
                        self.traces.sightings.setdefault(key, set()).add(sighting)
            case {"native": str()}:
                self.traces.natives.add(_native_call(record, sources))
            case {"class": str(name), "bases": list(bases), "file": str() | None as file}:
                self.traces.classes.setdefault(name, TracedClass(tuple(map(str, bases)), file))
            case {"source": str(path), "digest": str(version)}:
                sources[path] = self._outline(path, version)
            case {"outline": str()} | {"format": str()}:
                pass
            case _:
                raise ValueError(record)

    def _find_outline(self, path: str, version: str) -> Outline:
        if version in self._outlines:
            return self._outlines[version]
        entries = current_outline(self._root, path, version)
        if entries is None:
            self.traces.lost.add(path)
        return _by_place(entries or ())


def _by_place(entries: Iterable[Any]) -> Outline:
    """Two lambdas on one line cannot be told apart, so neither is listed."""
    found: dict[tuple[int, str], list[tuple[str, str]]] = defaultdict(list)
    for entry in entries:
        match entry:
            case [int(line), str(name), str(qualname), str(mark)]:
                found[line, name].append((qualname, mark))
    return {place: each[0] for place, each in found.items() if len(each) == 1}


def _function(sources: dict[str, Outline], path: str, line: int, name: str) -> Traced | None:
    found = sources.get(path, {}).get((line, name))
    return Traced(path, *found) if found else None


def _place(data: object) -> Place:
    match data:
        case [str(path), int(line)]:
            return Place(path, line)
    raise ValueError(data)


def _native_call(record: object, sources: dict[str, Outline]) -> NativeCall:
    match record:
        case {
            "native": str(target),
            "build": str() | None as build,
            "use": str(use),
            "on": str() | None as receiver,
            "arguments": list(arguments),
            "keywords": dict(keywords),
            "more": bool(has_more),
            "result": result,
            "from": place,
        }:
            given = tuple(_shapes(each, sources) for each in arguments)
            named = tuple((str(key), _shapes(each, sources)) for key, each in keywords.items())
            head = (target, build, use, receiver)
            return NativeCall(
                *head, given, named, has_more, _shapes(result, sources), _place(place)
            )
    raise ValueError(record)


def _shapes(data: object, sources: dict[str, Outline]) -> tuple[Shape, ...]:
    if not isinstance(data, list):
        raise ValueError(data)
    return tuple(_shape(each, sources, 0) for each in data)


def _shape(data: object, sources: dict[str, Outline], depth: int) -> Shape:
    match data:
        case str():
            return data
        case [str(kind), str(path), int(line), str(name)] if kind in (FUNCTION, METHOD, GENERATOR):
            return Reference(kind, _function(sources, path, line, name))
        case [str(name), *parts] if depth < _MOST_DEPTH:
            return Compound(name, tuple(_shape(each, sources, depth + 1) for each in parts))
    raise ValueError(data)
