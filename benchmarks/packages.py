"""Annotate installed packages that ship their tests, and see whether anything broke or lied.

    packages.py [--params] networkx toolz

For each one: the modules that still import, its tests before and after, what a second run adds,
and the annotations that the values passed and returned during its tests contradict.
"""

import argparse
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from recover import importable

# The parts of the longer suites that run in a few minutes under a profiler.
TESTS = {
    "networkx": ["classes", "generators", "readwrite", "utils", "tests", "algorithms/tree"],
    "sympy": ["logic", "sets", "printing/tests/test_str.py", "core/tests/test_basic.py"],
    "joblib": [f"test/test_{name}.py" for name in ("disk", "func_inspect", "hashing", "memory")],
    "mpmath": [
        f"tests/test_{name}.py" for name in ("basic_ops", "convert", "interval", "matrices")
    ],
}


def annotate(name, root, flags):
    command = [sys.executable, "-m", "truestub", "annotate", name, "--format=json"]
    command += ["--exclude=tests", "--exclude=test", *flags]
    return subprocess.run(command, cwd=root, capture_output=True, text=True, check=True).stdout


def run_tests(name, root, *options):
    paths = [f"{name}/{part}" for part in TESTS.get(name, [""])]
    variables = {"WITNESS_EDITS": "edits.json", "WITNESS_OUT": "witness.json"}
    variables["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", *options, *paths]
    run = subprocess.run(command, cwd=root, env=os.environ | variables, capture_output=True)
    counts = re.findall(r"\d+ (?:passed|failed|errors?)", run.stdout.decode().splitlines()[-1])
    return ", ".join(counts)


def measure(name, flags):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        original = Path(importlib.util.find_spec(name).origin).parent
        shutil.copytree(original, root / name, ignore=shutil.ignore_patterns("__pycache__"))
        (root / "pyproject.toml").write_text('[project]\nrequires-python = ">=3.11"\n')
        modules, before = importable(root, root / name), run_tests(name, root)
        report = annotate(name, root, flags)
        (root / "edits.json").write_text(report)
        summary = json.loads(report)["summary"]
        again = len(json.loads(annotate(name, root, flags))["edits"])
        broken = modules - importable(root, root / name)
        after = run_tests(name, root)
        run_tests(name, root, "-p", "witness")
        witness = json.loads((root / "witness.json").read_text())
    bare = summary["functions"] - summary["annotated_before"]
    added = f"{summary['added']} of {bare} returns and {summary['parameters_added']} parameters"
    print(f"{name}: added {added}, second run {again}")
    print(f"  modules broken: {len(broken)} of {len(modules)} {sorted(broken) or ''}")
    print(f"  tests before: {before}; after: {after}")
    for kind, found in witness.items():
        print(f"  {kind} contradicted: {len(found['contradictions'])} of {found['seen']} seen")
        for claim, value in found["contradictions"].items():
            print(f"    {claim}, but saw {value}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--params", action="store_true", help="annotate parameters too")
    parser.add_argument("packages", nargs="+")
    options = parser.parse_args()
    for package in options.packages:
        measure(package, ["--params"] * options.params)
