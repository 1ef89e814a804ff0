"""`--params --verify` on torch/distributed, beside one cold run of the same checker."""

import json
import re
import subprocess
import sys
import time

from recover import importable
from scale import fresh_torch

PART = "torch/distributed"
SETTINGS = """
[tool.mypy]
check_untyped_defs = true
follow_imports = "silent"
ignore_missing_imports = true
[tool.pyright]
"""


def timed(command, root):
    began = time.perf_counter()
    run = subprocess.run(command, cwd=root, capture_output=True, text=True)
    if run.returncode > 1 or not run.stdout:
        sys.exit(run.stderr or run.stdout)
    return run.stdout, time.perf_counter() - began


def errors(checker, root):
    output, seconds = timed([sys.executable, "-m", checker, PART], root)
    return len(re.findall(r"(?m)^.*:\d+.* error: ", output)), seconds


for checker in sys.argv[1:] or ["mypy", "pyright"]:
    with fresh_torch() as root:
        with (root / "pyproject.toml").open("a") as settings:
            settings.write(SETTINGS)
        modules, (before, cold) = importable(root, root / PART), errors(checker, root)
        print(f"{checker}: {before} errors before, in {cold:.0f} s", flush=True)
        flags = ["--params", f"--verify={checker}", "--format=json"]
        output, seconds = timed(["truestub", "annotate", *flags, PART], root)
        summary = json.loads(output)["summary"]
        withdrawn = sum(
            summary["skipped"].get(each, 0) for each in ("checker-error", "needs-variable")
        )
        print(
            f"  kept {summary['added']} returns and {summary['parameters_added']} parameters,",
            end=" ",
        )
        print(f"withdrew {withdrawn}, in {seconds:.0f} s, {seconds / cold:.1f} times", flush=True)
        broken = modules - importable(root, root / PART)
        print(f"  {errors(checker, root)[0]} errors after; broken {len(broken)} of {len(modules)}")
