"""Present the results as text, JSON or GitHub workflow commands."""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path
from typing import TextIO

from truestub.annotate.outcomes import Ignored, Outcome, Results
from truestub.model.codes import ALWAYS_LISTED, SKIP_CODES
from truestub.project.output import count, github_command, print_failures, printable, shown
from truestub.project.settings import Settings

_MOST_GROUNDS = 3
_LABELS = {
    "functions": ("Fully typed", "function"),
    "parameters": ("Parameter coverage", "parameter"),
    "results": ("Return coverage", "function"),
    "variables": ("Variable coverage", "variable"),
}


def report(results: Results, settings: Settings) -> None:
    if settings.format == "json":
        print(json.dumps(_as_json(results, settings), indent=2))
        return
    # With --diff, standard output is a patch and nothing else.
    out = sys.stderr if settings.diff else sys.stdout
    sys.stdout.buffer.write(b"".join(results.diffs))
    sys.stdout.flush()
    is_github = settings.format == "github"
    _list_ignored(results, settings, out)
    for outcome in results.outcomes:
        is_edit = outcome.annotation is not None
        explains = settings.explain or (outcome.code in ALWAYS_LISTED and not settings.complete)
        if explains or (is_edit and (settings.check or is_github)):
            message = _describe(outcome, explains)
            if is_github:
                level = "warning" if is_edit and settings.check else "notice"
                print(
                    github_command(level, outcome.path, outcome.line, outcome.code, message),
                    file=out,
                )
            else:
                print(printable(f"{shown(outcome.path)}:{outcome.line}: {message}"), file=out)
    out.flush()
    print_failures(results.warnings, is_github, out, "warning")
    print_failures(results.failures, is_github, out)
    _summarize(results, settings, out)


def _list_ignored(results: Results, settings: Settings, out: TextIO) -> None:
    """First those that may be bugs. The others are only for `--explain`."""
    ordered = sorted(results.ignored, key=Ignored.order)
    bugs = [each for each in ordered if each.bug_rank]
    if bugs and settings.format == "text":
        print("These errors now have an ignore comment, but may be real bugs:", file=out)
    for each in ordered if settings.explain else bugs:
        label = "possible bug" if each.bug_rank else "ignored"
        if settings.format == "github":
            level, text = "warning" if each.bug_rank else "notice", f"{label}: {each.message}"
            print(github_command(level, each.path, each.line, each.code, text), file=out)
        else:
            line = f"{shown(each.path)}:{each.line}: {label}: {each.message} [{each.code}]"
            print(printable(line), file=out)


def _describe(outcome: Outcome, explains: bool) -> str:
    what = f" -> {outcome.annotation}" if outcome.annotation else " skipped"
    if outcome.variable and outcome.annotation:
        what = f": {outcome.annotation}"
    if outcome.parameter:
        typed = f"({outcome.parameter}: {outcome.annotation})"
        what = typed if outcome.annotation else f"({outcome.parameter}) skipped"
    if explains:
        shown_grounds = [f"`{each}`" for each in outcome.rests_on[:_MOST_GROUNDS]]
        more = len(outcome.rests_on) - _MOST_GROUNDS
        grounds = ", ".join(shown_grounds) + (f" and {more:,} more" if more > 0 else "")
        what += f": {outcome.message}" + (f", given the new {grounds}" if grounds else "")
    return f"{outcome.symbol}{what} [{outcome.code}]"


def _summarize(results: Results, settings: Settings, out: TextIO) -> None:
    if not results.files and not results.failures:
        print(
            "No Python files found. Check the paths, .gitignore and the exclude patterns.", file=out
        )
        return
    counts = Counter(each.noun for each in results.edits)
    added = counts["function"]
    verb = "Would add" if settings.check or settings.diff else "Added"
    files = f"{results.changed_files:,} of {count(results.files, 'file')}"
    what = count(added, "return annotation")
    has_variables = settings.all or counts["variable"]
    if settings.params or settings.from_stubs:
        joint = "," if has_variables else " and"
        what += f"{joint} {count(counts['parameter'], 'parameter annotation')}"
    if has_variables:
        what += f" and {count(counts['variable'], 'variable annotation')}"
    print(f"{verb} {what} in {files}.", file=out)
    if results.verified_by and not any(each.code == "not-green" for each in results.failures):
        new = "" if settings.complete else "new "
        print(f"No {new}error from {' or '.join(results.verified_by)}.", file=out)
    _show_progress(results, settings, out)
    for noun in ("function", "parameter", "variable"):
        skips = [each for each in results.skips if each.noun == noun]
        if not skips:
            continue
        hint = "" if settings.explain else " (--explain lists them)"
        print(f"Skipped {count(len(skips), noun)}{hint}:", file=out)
        for code, number in Counter(each.code for each in skips).most_common():
            print(f"{number:>7,}  {code:<20} {SKIP_CODES[code]}", file=out)
    if red := sum(each.code == "not-green" for each in results.failures):
        print(f"Errors are left in {count(red, 'file')}.", file=out)
    if failed := len(results.failures) - red:
        print(f"Failed on {count(failed, 'input')}.", file=out)


def _show_progress(results: Results, settings: Settings, out: TextIO) -> None:
    before, after = results.before, results.after
    for kind, (typed, number) in after.shares().items():
        if number:
            old, (label, noun) = before.shares()[kind][0], _LABELS[kind]
            change = f"{old:,} -> {typed:,} of {count(number, noun)}"
            shares = f"{old / number:.1%} -> {typed / number:.1%}"
            print(f"{label}: {shares} ({change}).", file=out)
    if settings.complete:
        bugs = count(sum(bool(each.bug_rank) for each in results.ignored), "possible bug")
        print(f"Placeholders: {before.placeholders:,} -> {after.placeholders:,}.", file=out)
        print(f"Ignore comments: {before.ignores:,} -> {after.ignores:,}, with {bugs}.", file=out)


def _as_json(results: Results, settings: Settings) -> dict[str, object]:
    def place(path: Path, line: int, code: str, message: str) -> dict[str, object]:
        return {"path": shown(path), "line": line, "code": code, "message": message}

    def entry(each: Outcome) -> dict[str, object]:
        named = {"symbol": each.symbol} | (
            {each.noun: name} if (name := each.parameter or each.variable) else {}
        )
        return {**named, **place(each.path, each.line, each.code, each.message)}

    edits = results.edits
    counts = Counter(each.noun for each in edits)
    added = counts["function"]
    document: dict[str, object] = {
        "edits": [
            {**entry(each), "annotation": each.annotation, "confidence": each.confidence}
            for each in edits
        ],
        "skips": [entry(each) for each in results.skips],
        "errors": [place(e.path, e.line, e.code, e.message) for e in results.failures],
        "warnings": [place(e.path, e.line, e.code, e.message) for e in results.warnings],
        "ignores": [
            place(e.path, e.line, e.code, e.message)
            | {"checker": e.checker, "possible_bug": bool(e.bug_rank)}
            for e in sorted(results.ignored, key=Ignored.order)
        ],
        "summary": {
            "files": results.files,
            "files_changed": results.changed_files,
            "functions": results.after.functions,
            "added": added,
            "parameters_added": counts["parameter"],
            "variables_added": counts["variable"],
            "annotated_before": results.before.typed_results,
            "annotated_after": results.after.typed_results,
            "before": results.before._asdict(),
            "after": results.after._asdict(),
            "skipped": dict(Counter(each.code for each in results.skips).most_common()),
        },
    }
    if settings.diff:
        document["diff"] = b"".join(results.diffs).decode(errors="surrogateescape")
    return document
