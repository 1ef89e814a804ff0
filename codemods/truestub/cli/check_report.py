"""Present the results as text, JSON or GitHub workflow commands."""

from __future__ import annotations

import json
import sys
from collections import Counter
from typing import TextIO

from truestub.check.command import Results
from truestub.check.findings import Finding, Tally
from truestub.project.errors import Failure
from truestub.project.output import count, github_command, inert, print_failures, printable, shown
from truestub.project.settings import Settings


def report(results: Results, settings: Settings) -> None:
    # Standard output is the JSON or the patch, and nothing else.
    out = sys.stderr if settings.diff or settings.format == "json" else sys.stdout
    patch = b"".join(results.diffs)
    if settings.format == "json":
        document: dict[str, object] = {"findings": list(map(_as_json, results.findings))}
        if settings.diff:
            document["diff"] = patch.decode(errors="surrogateescape")
        print(json.dumps(document, indent=2))
    else:
        sys.stdout.buffer.write(patch)
        sys.stdout.flush()
        for finding in results.findings:
            print(finding_line(finding, settings.format), file=out)
    sys.stdout.flush()
    advice = (
        Failure(e.site.path, e.code, printable(f"{e.site.symbol}: {e.message}"), e.site.line)
        for e in results.advice
    )
    print_failures((*advice, *results.warnings), settings.format == "github", out, "warning")
    print_failures(results.failures, settings.format == "github", out)
    _summarize(results, settings, out)


def _as_json(finding: Finding) -> dict[str, object]:
    site = finding.site
    place = {"path": shown(site.path), "line": site.line}
    return {"symbol": site.symbol, "code": finding.code, **place, "message": finding.message}


def finding_line(finding: Finding, form: str) -> str:
    site, text = finding.site, f"{finding.site.symbol}: {finding.message}"
    if form == "github":
        return github_command("error", site.path, site.line, finding.code, text)
    return inert(f"{printable(shown(site.path))}:{site.line}: {text} [{finding.code}]")


def _summarize(results: Results, settings: Settings, out: TextIO) -> None:
    lines = []
    if settings.fix or settings.diff:
        verb = "Would fix" if settings.diff else "Fixed"
        files = count(len(results.changed), "stub")
        lines.append(f"{verb} {count(results.fixed, 'finding')} in {files}.")
        lines += (f"  {shown(path)}" for path in sorted(results.changed))
    if settings.write_baseline:
        lines.append(f"Wrote {count(results.baselined, 'finding')} to {settings.write_baseline}.")
    found = count(len(results.findings), "finding") if results.findings else "no findings"
    accepted = f" ({results.baselined:,} more in the baseline)" if results.baselined else ""
    accepted += f" ({results.allowed:,} more in the allowlist)" if results.allowed else ""
    lines.append(f"Checked {count(results.tally.modules, 'module')}: {found}{accepted}.")
    if results.advice:
        lines.append(f"{count(len(results.advice), 'warning')}; --strict makes them findings.")
    if settings.traces:
        lines.append(f"{count(results.tally.observed, 'callable')} had traced calls.")
    codes = Counter(each.code for each in results.findings)
    if len(results.findings) > 10:
        lines += (f"{number:>7,}  {code}" for code, number in codes.most_common())
    lines += _blind_spots(results.tally, settings.explain)
    if results.failures:
        lines.append(f"Failed on {count(len(results.failures), 'input')}.")
    print("\n".join(map(printable, lines)), file=out)


def _blind_spots(tally: Tally, explains: bool) -> list[str]:
    hint = " (--explain lists them)" if not explains else ""
    share = f"{len(tally.unreadable):,} of {count(tally.callables, 'callable')}"
    lines = [f"{share} had no readable signature{hint if tally.unreadable else ''}."]
    if explains:
        lines += (f"  {shown(s.path)}:{s.line}: {s.symbol}" for s in tally.unreadable)
    if tally.unstubbed:
        lines.append(f"{count(len(tally.unstubbed), 'submodule')} had no stub to check{hint}.")
        lines += (f"  {name}" for name in tally.unstubbed if explains)
    return lines
