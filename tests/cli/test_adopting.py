"""The commands on the page about adopting work as they are written."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_pages_commands_end_green(tmp_path):
    page = (ROOT / "docs/adopting.md").read_text()
    commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", page))
    copy = shutil.copytree(ROOT / "examples/library", tmp_path / "library")
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    environment = os.environ | {"PATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(
        ["sh", "-ec", commands], cwd=copy, env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Success: no issues found" in run.stdout and run.stdout.count("4 passed") == 2
    assert "def card_number(text: str) -> int:" in (copy / "lending/desk.py").read_text()
