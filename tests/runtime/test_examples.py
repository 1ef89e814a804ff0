"""The examples run, and the docs show what they really print."""

import subprocess
import sys
from pathlib import Path

import refdist
from support.soak import soak

ROOT = Path(__file__).parent.parent.parent
EXAMPLES = ROOT / "examples/distributed"


def python(*arguments):
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(command, cwd=EXAMPLES, capture_output=True, text=True, timeout=300)


def test_the_ddp_suite():
    assert " 4 passed" in python("-m", "pytest", "-p", "no:cacheprovider", "test_ddp.py").stdout


def test_the_mismatch_is_reported_as_the_docs_show():
    run = python("mismatch.py")
    assert run.returncode == 1
    assert run.stderr.startswith("MismatchError")
    assert run.stderr.replace(f"{EXAMPLES}/", "") in (ROOT / "docs/testing.md").read_text()


def test_a_short_soak():
    assert len(refdist.spawn(soak, 3, (6000,))) == 3


def test_the_transformer_trains_as_in_one_process():
    run = python("transformer.py")
    assert (run.stdout.count("step"), run.stdout[-18:]) == (20, "The losses match.\n"), run.stderr
