"""Put an ignore comment on each error that is left, until the checkers report nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.outcomes import Ignored
from truestub.annotate.verify.checking import Checking
from truestub.checkers.verifiers import NO_CODE, Complaint
from truestub.emit.continuations import without_backslash
from truestub.emit.ignores import line_ends, with_ignores
from truestub.project.errors import Failure
from truestub.project.output import count
from truestub.project.source import Source

_MOST_ROUNDS = 6  # A checker reports some errors only once, and the next when that one is ignored.
# The codes of errors that are often real bugs, in the order of the report.
_BUGS = (
    r"name-defined|used-before-def|possibly-undefined|report(Undefined|Unbound)Variable",
    r"union-attr|reportOptional\w+|reportPossiblyUnbound\w*",
    r"attr-defined|reportAttributeAccessIssue",
    r"call-arg|str-format|unused-coroutine|reportCallIssue|reportUnusedCoroutine",
    r"arg-type|call-overload|operator|index|report(ArgumentType|OperatorIssue|IndexIssue)",
)
_OF_STUBS = ("import-untyped", "reportMissingTypeStubs")


class Silenced(NamedTuple):
    texts: dict[Path, bytes]
    ignored: list[Ignored]
    warnings: list[Failure]
    failures: list[Failure]


def silence(checking: Checking, texts: Mapping[Path, bytes]) -> Silenced:
    """`texts` are all the files that may change."""
    sources = {path: Source(path, text) for path, text in texts.items()}
    wanted: dict[Path, dict[int, dict[str, set[str]]]] = defaultdict(dict)
    new, ignored = dict(texts), list[Complaint]()
    for _ in range(_MOST_ROUNDS):
        errors, changed = checking.errors(new), set[Path]()
        by_path = _by_path(each for each in errors if each.path in sources)
        for path, own in by_path.items():
            blocked = {each.line for each in own if each.line > 0} - line_ends(sources[path]).keys()
            sources[path] = reduce(without_backslash, sorted(blocked), sources[path])
            lines = sorted(line_ends(sources[path]))
            # pyright obeys mypy's comment too, unless its settings say otherwise.
            for_mypy = {each.line for each in own if each.checker == "mypy"}
            fresh = []
            for error in own:
                line = next((each for each in lines if each >= error.line), None)
                code = "" if error.code == NO_CODE else error.code
                if not line or (error.checker == "mypy" and not code) or error.line < lines[0]:
                    continue
                known = wanted[path].get(line, {})
                is_shadowed = error.checker != "mypy" and error.line in for_mypy and not known
                if code not in known.get(error.checker, ()) and not is_shadowed:
                    fresh.append((line, code, error))
            for line, code, error in fresh:
                wanted[path].setdefault(line, {}).setdefault(error.checker, set()).add(code)
                ignored.append(error)
                changed.add(path)
        if not changed:
            break
        new |= {path: with_ignores(sources[path], wanted[path]) for path in changed}
    left = checking.errors(new)
    found = sorted(map(_described, set(ignored) - set(left)), key=Ignored.order)
    return Silenced(new, found, list(_missing_stubs(ignored)), list(_unsilenced(left, texts)))


def _by_path(errors: Iterator[Complaint]) -> dict[Path, list[Complaint]]:
    found = defaultdict(list)
    for each in errors:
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
    for path, own in _by_path(iter(errors)).items():
        first = own[0]
        why = "no ignore comment helps" if path in texts else "this run may not change the file"
        message = (
            f"{count(len(own), 'error')} left here, and {why}; the first is from "
            f"{first.checker}: {first.message} ({first.code})"
        )
        yield Failure(path, "not-green", message, max(first.line, 1))
