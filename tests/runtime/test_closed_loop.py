"""Both tools on refdist: strip its return annotations, restore them, then check and run it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from refdist import _core
from support.annotations import strip_returns

ROOT = Path(__file__).parent.parent.parent
# An editable install has an import hook, which would win over the copy.
PREFER_THE_COPY = """
import sys
sys.meta_path[:] = [each for each in sys.meta_path if "ScikitBuild" not in type(each).__name__]
"""
PROGRAM = """
import torch, refdist
def body():
    refdist.all_reduce(x := torch.ones(1))
    return x.item(), refdist.__file__
print(refdist.spawn(body, 2))
"""


def test_restored_annotations_agree_with_the_stubs_and_run(project, monkeypatch):
    copy = shutil.copytree(ROOT / "runtime/refdist", project.root / "refdist")
    shutil.copy(_core.__file__, copy)
    for path in copy.rglob("*.py"):
        path.write_bytes(strip_returns(path.read_bytes()))
    summary = project.report("refdist")["summary"]
    assert summary["annotated_before"] == 0
    assert summary["added"] > summary["functions"] * 0.6
    project.write("hook/sitecustomize.py", PREFER_THE_COPY)
    monkeypatch.setenv("PYTHONPATH", str(project.root / "hook"))
    assert project.python(PROGRAM) == f"{[(2.0, str(copy / '__init__.py'))] * 2}\n"
    command = [sys.executable, "-m", "truestub", "check", "refdist", "--format=json"]
    run = subprocess.run(
        [*command, f"--stubs={ROOT / 'stubs'}"], cwd=project.root, capture_output=True
    )
    assert (run.returncode, json.loads(run.stdout)) == (0, {"findings": []}), run.stderr
