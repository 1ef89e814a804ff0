"""Present what `truestub report` found as text, JSON or Markdown."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator

from truestub.annotate.census.command import Census
from truestub.annotate.census.leverage import Lever, best
from truestub.model.coverage import Coverage
from truestub.project.output import count, print_failures, printable, shown

_HEADS = ("Module", "Fully typed", "Parameters", "Results", "Variables", "Placeholders", "Ignores")
_LEVERS = "Typing these sites would settle the most others:"


def report(census: Census, form: str, least: float) -> None:
    if form == "json":
        print(json.dumps(_as_json(census), indent=2))
    elif census.rows:
        print(*(_markdown if form == "markdown" else _text)(census), sep="\n")
    elif not census.failures:
        print("No Python files found. Check the paths, .gitignore and the exclude patterns.")
    sys.stdout.flush()
    if form != "json":
        print_failures(census.failures, False, sys.stdout)
    if census.is_under(least):
        typed, functions = census.total.shares()["functions"]
        message = f"{typed:,} of {count(functions, 'function')} are fully typed"
        print(f"truestub: {message}, which is under {least:g}%", file=sys.stderr)


def _table(census: Census) -> list[list[str]]:
    rows = sorted(census.rows, key=lambda each: each.path)
    named = [(printable(shown(each.path)), each.coverage) for each in rows if any(each.coverage)]
    return [[name, *_cells(each)] for name, each in (*named, ("Total", census.total))]


def _cells(coverage: Coverage) -> Iterator[str]:
    for typed, number in coverage.shares().values():
        # Rounded down, so that 100% means all.
        yield f"{typed:,}/{number:,} {f'{100 * typed // number}%':>4}" if number else "-"
    yield from (f"{coverage.placeholders:,}", f"{coverage.ignores:,}")


def _described(lever: Lever) -> tuple[str, str]:
    site = {"result": "() -> ?", "parameter": f"({lever.parameter}: ?)", "variable": ": ?"}
    return printable(f"{shown(lever.path)}:{lever.line}"), lever.symbol + site[lever.kind]


def _text(census: Census) -> Iterator[str]:
    table = [list(_HEADS), *_table(census)]
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    for name, *cells in table:
        yield "  ".join((name.ljust(first), *map(str.rjust, cells, widths)))
    if levers := best(census.levers):
        yield f"\n{_LEVERS}"
        for each in levers:
            yield f"{each.settles:>7,}  {printable(': '.join(_described(each)))}"


def _markdown(census: Census) -> Iterator[str]:
    def row(*cells: str) -> str:
        return f"| {' | '.join(' '.join(each.split()) for each in cells)} |"

    *modules, (_, *sums) = _table(census)
    yield from ("## Type coverage\n", row(*_HEADS), row("---", *["--:"] * len(sums)))
    yield row("**Total**", *sums)
    yield from (row(_escaped(name), *cells) for name, *cells in modules)
    if levers := best(census.levers):
        yield from (f"\n{_LEVERS}\n", row("Place", "Site", "Settles"), row("---", "---", "--:"))
        yield from (row(*map(_escaped, _described(e)), f"{e.settles:,}") for e in levers)


def _escaped(text: str) -> str:
    """So that a name shows as it is, and makes no link, tag, emphasis or table cell."""
    return re.sub(r"[\\`*_\[\]<>|~&$!@#]|:(?!\d|\s)", r"\\\g<0>", text)


def _as_json(census: Census) -> dict[str, object]:
    return {
        "modules": [
            {"module": each.module, "path": shown(each.path), **each.coverage._asdict()}
            for each in sorted(census.rows, key=lambda each: each.path)
        ],
        "total": census.total._asdict(),
        "next": [each._asdict() | {"path": shown(each.path)} for each in best(census.levers)],
        "errors": [
            {"path": shown(e.path), "line": e.line, "code": e.code, "message": e.message}
            for e in census.failures
        ],
    }
