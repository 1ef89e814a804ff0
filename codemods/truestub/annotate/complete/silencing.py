"""Put an ignore comment on each error that is left, until the checkers report nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.outcomes import Ignored
from truestub.annotate.verify.checking import Checking
from truestub.checkers.verifiers import NO_CODE, Complaint
from truestub.emit.continuations import with_room
from truestub.emit.ignores import line_ends, with_ignores
from truestub.project.errors import Failure
from truestub.project.output import count
from truestub.project.source import Source

_MOST_ROUNDS = 8  # A checker reports some errors only once, and the next when that one is ignored.
# The codes of errors that are often real bugs, in the order of the report.
_BUGS = (
    r"name-defined|used-before-def|possibly-undefined|report(Undefined|Unbound)Variable",
    r"union-attr|reportOptional\w+|reportPossiblyUnbound\w*",
    r"attr-defined|reportAttributeAccessIssue",
    r"call-arg|str-format|unused-coroutine|reportCallIssue|reportUnusedCoroutine",
    r"arg-type|call-overload|operator|index|report(ArgumentType|OperatorIssue|IndexIssue)",
)
_UNNECESSARY = "reportUnnecessaryTypeIgnoreComment"
_IGNORE = re.compile(r"#\s*type:\s*ignore")
_OF_STUBS = ("import-untyped", "reportMissingTypeStubs")


class Silenced(NamedTuple):
    texts: dict[Path, bytes]
    ignored: list[Ignored]
    warnings: list[Failure]
    failures: list[Failure]


def silence(checking: Checking, texts: Mapping[Path, bytes]) -> Silenced:
    """`texts` are all the files that may change."""
    sources = {path: Source(path, text) for path, text in texts.items()}
    for path, own in _by_path(checking.errors(texts), sources).items():
        sources[path] = with_room(sources[path], {each.line for each in own})
    new = {path: each.raw for path, each in sources.items()}
    files: dict[Path, _File] = {}
    for _ in range(_MOST_ROUNDS):
        changed = {}
        for path, own in _by_path(checking.errors(new), sources).items():
            files[path] = files.get(path) or _File(sources[path])
            if files[path].answer(own):
                changed[path] = files[path].text()
        if not changed:
            break
        new |= changed
    left = checking.errors(new)
    ignored = [error for each in files.values() for error in each.placed if error not in left]
    warnings = [*_missing_stubs(ignored), *_faulty_ignores(ignored)]
    found = sorted((_described(e) for e in ignored if not _is_about_ignore(e)), key=Ignored.order)
    return Silenced(new, found, warnings, list(_unsilenced(left, texts)))


class _File:
    """An ignore comment that does not help is moved to the next line in question, or taken out."""

    def __init__(self, source: Source) -> None:
        self._source, self._ends = source, line_ends(source)
        self._choices: dict[Complaint, list[int]] = {}
        self.placed: dict[Complaint, int] = {}

    def answer(self, errors: list[Complaint]) -> bool:
        """True if the comments change."""
        before = dict(self.placed)
        # pyright obeys mypy's comment too, unless its settings say otherwise.
        for_mypy = {e.line for e in errors if e.checker == "mypy" and e not in self._choices}
        for error in dict.fromkeys(errors):
            if error.checker != "mypy" and error.line in for_mypy:
                continue
            if choices := self._choices.setdefault(error, self._lines_for(error)):
                self.placed[error] = choices.pop(0)
            else:
                self.placed.pop(error, None)
        return self.placed != before

    def _lines_for(self, error: Complaint) -> list[int]:
        own = self._ends.get(error.line)
        if error.code == _UNNECESSARY or (error.checker, error.code) == ("mypy", NO_CODE):
            return []
        if _is_about_ignore(error):  # Ours has to go instead, unless a person's is the cause.
            return [error.line] if own and _IGNORE.search(own.comment) else []
        if own or error.line < 1:
            return [error.line] if own else []
        later = min((each for each in self._ends if each > error.line), default=0)
        earlier = max((each for each in self._ends if each < error.line), default=0)
        return [each for each in (later, earlier) if each]

    def text(self) -> bytes:
        wanted: dict[int, dict[str, set[str]]] = {}
        for error, line in self.placed.items():
            code = "" if error.code == NO_CODE else error.code
            wanted.setdefault(line, {}).setdefault(error.checker, set()).add(code)
        return with_ignores(self._source, wanted)


def _is_about_ignore(error: Complaint) -> bool:
    return error.code == "unused-ignore" or error.message.startswith("Multiple type ignores")


def _faulty_ignores(errors: list[Complaint]) -> Iterator[Failure]:
    message = (
        "your ignore comment is unused or lacks a code; correct it, and run again to drop ours"
    )
    for path, line in dict.fromkeys((e.path, e.line) for e in errors if _is_about_ignore(e)):
        yield Failure(path, "faulty-ignore", message, line)


def _by_path(errors: list[Complaint], paths: Container[Path]) -> dict[Path, list[Complaint]]:
    found = defaultdict(list)
    for each in (each for each in errors if each.path in paths):
        found[each.path].append(each)
    return found


def _described(error: Complaint) -> Ignored:
    ranks = (rank for rank, codes in enumerate(_BUGS, 1) if re.fullmatch(codes, error.code))
    return Ignored(error.path, error.line, error.checker, error.code, error.message, next(ranks, 0))


def _missing_stubs(errors: list[Complaint]) -> Iterator[Failure]:
    packages: dict[str, Complaint] = {}
    for each in (each for each in errors if each.code in _OF_STUBS):
        if quoted := re.search(r'"(\w+)', each.message):
            packages.setdefault(quoted[1], each)
    for module, error in packages.items():
        named = re.search(r"pip install ([\w.-]+)", error.hint)
        advice = f"install `{named[1]}`" if named else "install stubs for it, if there are any,"
        message = f"`{module}` has no types, so its imports are ignored; {advice} and run again"
        yield Failure(error.path, "missing-stubs", message, error.line)


def _unsilenced(errors: list[Complaint], texts: Mapping[Path, bytes]) -> Iterator[Failure]:
    for path, own in _by_path(errors, {each.path for each in errors}).items():
        first = own[0]
        why = "no ignore comment helps" if path in texts else "this run may not change the file"
        message = (
            f"{count(len(own), 'error')} left here, and {why}; the first is from "
            f"{first.checker}: {first.message} ({first.code})"
        )
        if first.code == _UNNECESSARY:
            message += "; if the comment is for mypy, set `enableTypeIgnoreComments = false`"
        yield Failure(path, "not-green", message, max(first.line, 1))
