"""Say what `truestub stub` has written, and what is left for a person."""

from __future__ import annotations

import sys

from truestub.cli.check_report import finding_line
from truestub.project.output import count, print_failures, printable, shown
from truestub.stub.command import Results

_MOST_LISTED = 20


def report(results: Results) -> None:
    for finding in results.findings:
        print(finding_line(finding, "text"))
    sys.stdout.flush()
    print_failures(results.warnings, False, sys.stdout, "warning")
    print_failures(results.failures, False, sys.stdout)
    lines = [f"Wrote {count(len(results.written), 'stub')}."]
    lines += (f"  {shown(path)}" for path in results.written[:_MOST_LISTED])
    if more := len(results.written[_MOST_LISTED:]):
        lines.append(f"  and {more:,} more")
    if results.written:
        lines.append(
            f"`Incomplete` is in {results.incomplete:,} of {count(results.types, 'type')}."
        )
        checkers = " and ".join(sorted(results.checkers))
        ignores = (
            f"Checked with {checkers}: {count(results.ignores, 'line')} got an ignore comment."
        )
        lines.append(
            ignores if checkers else "No type checker was run, so some lines may break its rules."
        )
    if results.findings:
        lines.append(f"`truestub check` has {count(len(results.findings), 'finding')} in them.")
    if results.failures:
        lines.append(f"Failed on {count(len(results.failures), 'input')}.")
    print("\n".join(map(printable, lines)))
