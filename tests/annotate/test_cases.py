"""The cases that other annotators get wrong. `expected.json` holds model-labelled answers."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from grade_cases import grade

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


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['file']}::{case['function']}")
def test_case(case):
    verdict, detail = grade(
        case, FOLDER, f"{shlex.quote(sys.executable)} -m truestub annotate {{}}"
    )
    assert verdict == ("skipped" if case["file"] in LEFT_ALONE else "right"), detail
