"""The hand-written stubs, as both type checkers and `truestub check` see them."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent.parent
STUBS = ROOT / "stubs/refdist-stubs"


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_what_must_pass_and_what_must_fail(checker, tmp_path):
    shutil.copytree(ROOT / "tests/cases/typing", tmp_path, dirs_exist_ok=True)
    settings = {"reportUnnecessaryTypeIgnoreComment": "error", "reportUnusedExpression": False}
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))
    flags = {
        "mypy": ["--strict", "--cache-dir", ROOT / ".mypy_cache"],
        "pyright": ["--pythonpath", sys.executable],
    }
    command = [sys.executable, "-m", checker, *flags[checker], "."]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_the_wrong_gloo_base_is_caught(stubbed):
    shutil.copytree(STUBS, stubbed.root / "stubs/refdist-stubs")
    text = (STUBS / "backends.pyi").read_text().replace("Gloo(Backend)", "Gloo(ProcessGroup)")
    stubbed.write("stubs/refdist-stubs/backends.pyi", f"from . import ProcessGroup\n{text}")
    found = stubbed.findings("refdist", "--stubs", "stubs")
    assert found == [("refdist.backends.ProcessGroupGloo", "wrong-base")]


def test_no_stub_says_any():
    nodes = [
        node for path in STUBS.rglob("*.pyi") for node in ast.walk(ast.parse(path.read_text()))
    ]
    names = {node.id for node in nodes if isinstance(node, ast.Name)}
    assert "Tensor" in names
    assert not names & {"Any", "Incomplete"}


def test_pyright_finds_every_public_type_known(tmp_path):
    """`--verifytypes` refuses a `-stubs` package, so it gets the same files as a plain one."""
    shutil.copytree(STUBS, tmp_path / "refdist_stubs")
    (tmp_path / "refdist_stubs/py.typed").touch()
    flags = ["--verifytypes", "refdist_stubs", "--ignoreexternal", "--outputjson"]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PYTHONPATH": str(tmp_path), "PATH": path}
    command = [sys.executable, "-m", "pyright", *flags]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    report = json.loads(run.stdout)["typeCompleteness"]
    assert (run.returncode, report["completenessScore"]) == (0, 1)
    assert report["exportedSymbolCounts"]["withKnownType"] > 50
