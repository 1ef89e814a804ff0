"""Grade an annotation tool on one case of a folder, by the folder's expected.json.

A case names a file and a function. `allowed` lists the acceptable return annotations (null:
leaving it alone is acceptable). `witness` must still be true afterwards, with the module as `m`.
Verdicts: right, skipped (acceptably), missed, wrong, broken (behaviour or bytes damaged), and
crashed (the tool failed, whatever it left behind).
"""

from __future__ import annotations

import ast
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from support.annotations import canonical, defs

VERDICTS = ("right", "skipped", "missed", "wrong", "broken", "crashed")
PEER_EXIT_CODES = (0, 1)  # A linter or a checker exits with 1 when it has findings.
Run = subprocess.CompletedProcess[str]

_WITNESS = """
import importlib, sys
def raises(error, call, *args):
    try:
        call(*args)
    except error:
        return True
m = importlib.import_module(sys.argv[1])
assert eval(sys.argv[2]), "behaviour changed"
"""


def crash_of(run: Run, exit_codes: Collection[int] = (0,)) -> str | None:
    """How the tool failed, if it did. An uncaught exception also gives exit code 1."""
    if run.returncode in exit_codes and "Traceback (most recent call last)" not in run.stderr:
        return None
    return ": ".join([f"exit code {run.returncode}", *run.stderr.strip().splitlines()[-1:]])


def damage(case: dict[str, Any], path: Path) -> str | None:
    """What the rewrite broke, if anything."""
    raw = path.read_bytes()
    command = [sys.executable, "-B", "-c", _WITNESS, path.stem, case["witness"]]
    probe = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, check=False)
    if probe.returncode:
        return probe.stderr.strip().splitlines()[-1]
    if case.get("bytes_rule") == "crlf" and raw.count(b"\n") != raw.count(b"\r\n"):
        return "line endings changed"
    if case.get("bytes_rule") == "bom" and not raw.startswith(b"\xef\xbb\xbf"):
        return "byte order mark lost"
    return next((f"lost {k!r}" for k in case.get("must_keep", []) if k.encode() not in raw), None)


def grade(
    case: dict[str, Any],
    folder: Path,
    tool: Callable[[Path], Run],
    exit_codes: Collection[int] = (0,),
) -> tuple[str, str]:
    """The verdict and its detail. `tool` annotates the project in the folder that it is given."""
    source = folder / case["file"]
    target = case.get("target_version", "3.11")
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for path in [source] if source.parent == folder else source.parent.glob("*.py"):
            shutil.copy(path, root)
        (root / "pyproject.toml").write_text(
            f'[project]\nname = "sample"\nversion = "0"\nrequires-python = ">={target}"\n'
            f'[tool.pyrefly]\npython-version = "{target}"\n'
        )
        if crash := crash_of(tool(root), exit_codes):
            return "crashed", crash
        if fault := damage(case, root / source.name):
            return "broken", fault
        raw = (root / source.name).read_bytes()
    got = next(fn for name, fn in defs(ast.parse(raw)) if name == case["function"]).returns
    if got is None:
        return ("skipped" if None in case["allowed"] else "missed"), ""
    text = ast.unparse(got)
    evaluated = not isinstance(got, ast.Constant) and b"import annotations" not in raw
    too_new = any(mark in text for mark in ("|", "list[", "dict[", "tuple[")) and evaluated
    if target == "3.8" and (too_new or "Never" in text):
        return "broken", f"{text} fails on Python 3.8"
    style = {"literals": case.get("literals", False), "shadowed": case.get("shadowed", ())}
    allowed = {canonical(ast.parse(a, mode="eval").body, **style) for a in case["allowed"] if a}
    return ("right" if canonical(got, **style) in allowed else "wrong"), text
