"""The cases that other annotators get wrong. `expected.json` holds model-labelled answers."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support.grading import grade
from support.running import run_in_process

FOLDER = Path(__file__).parents[1] / "cases/annotate"
CASES = json.loads((FOLDER / "expected.json").read_text())

# The labels accept a skip nearly everywhere. These are the only skips that the tests accept.
LEFT_ALONE = {
    "class_local_to_function.py",
    "decorator_reads_annotation.py",
    "noqa_opt_out.py",
    "overload_signatures.py",
    "protocol_body.py",
    "singledispatch_register.py",
    "torchscript_function.py",
    "type_comment_signature.py",
}
SKIPPED = next(case for case in CASES if case["file"] in LEFT_ALONE)


def as_parameter(case):
    marks = [pytest.mark.slow] if b"import torch" in (FOLDER / case["file"]).read_bytes() else []
    return pytest.param(case, id=f"{case['file']}::{case['function']}", marks=marks)


@pytest.mark.parametrize("case", [as_parameter(case) for case in CASES])
def test_case(case):
    report = {}

    def annotate(root):
        run = run_in_process(["annotate", "--format=json", "."], cwd=root)
        report.update(json.loads(run.stdout or "{}"))
        return run

    verdict, detail = grade(case, FOLDER, annotate)
    assert verdict == ("skipped" if case["file"] in LEFT_ALONE else "right"), detail
    if verdict == "skipped":
        assert any(each["symbol"].endswith(f".{case['function']}") for each in report["skips"])


@pytest.mark.parametrize(
    ("program", "exit_codes", "verdict"),
    [
        ("pass", (0,), "skipped"),
        ("exit(1)", (0, 1), "skipped"),
        ("exit(1)", (0,), "crashed"),
        ("exit(2)", (0, 1), "crashed"),
        ("1 / 0", (0, 1), "crashed"),
        ("import os; os.kill(os.getpid(), 9)", (0, 1), "crashed"),
    ],
)
def test_a_tool_that_fails_has_not_skipped(program, exit_codes, verdict):
    def tool(root):
        command = [sys.executable, "-c", program]
        return subprocess.run(command, cwd=root, capture_output=True, text=True)

    assert grade(SKIPPED, FOLDER, tool, exit_codes)[0] == verdict


def test_a_case_that_expects_a_skip_fails_when_truestub_crashes(crashing):
    with pytest.raises(AssertionError, match="exit code 2"):
        test_case(SKIPPED)
