"""Strip real projects, annotate them with `--params`, and see whether anything broke or lied.

    corpus.py [--small] [--traces] [NAME...]

Their tests and examples are annotated too, since those are the applications of a framework.
It exits 1 if a module or a test breaks, if a second run changes anything, or if values
contradict 0.5% of the annotations that the tests exercise.

With --traces, half of the tests are traced, the package gets `--all --traces`, and the values
come from the other half. Then the limit is 2%.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import platformdirs

from annotations import strip_signatures
from recover import importable

HERE = Path(__file__).resolve().parent
MOST_CONTRADICTED = {False: 0.005, True: 0.02}  # Without traces, and with.


def unpack(name, version, root):
    kept = platformdirs.user_cache_path("truestub-corpus") / f"{name}-{version}"
    if not any(kept.glob("*.tar.gz")):
        download = ["pip", "download", "--quiet", "--no-deps", "--no-binary", name, "--dest", kept]
        run([sys.executable, "-m", *download, f"{name}=={version}"], root, must_pass=True)
    with tarfile.open(next(kept.glob("*.tar.gz"))) as archive:
        archive.extractall(root, filter="data")
    return next(root.iterdir())


def run(command, root, variables=None, must_pass=False):
    environment = {**os.environ, "PYTHONHASHSEED": "0", **(variables or {})}
    ended = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    if must_pass and ended.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{ended.stderr[-2000:]}")
    return ended


class Trial:
    def __init__(self, name, spec, folder, is_traced):
        self.is_traced = is_traced
        self.spec, self.root = spec, unpack(name, spec["version"], folder)
        self.package, self.tests = self.root / spec["package"], spec.get("tests", ["tests"])
        self.scratch = folder

    def annotate(self):
        named = (self.spec["package"], *self.spec.get("examples", ()), *self.tests)
        paths = [each for each in named if (self.root / each).exists()]
        command = [sys.executable, "-m", "truestub", "annotate", "--params", "--format=json"]
        if self.is_traced:
            command, paths = [*command, "--all", "--traces", ".truestub/traces"], paths[:1]
        ended = run([*command, "--no-cache", *paths], self.root)
        if not ended.stdout:
            raise RuntimeError(f"annotate failed:\n{ended.stderr[-2000:]}")
        return json.loads(ended.stdout)

    def modules(self):
        return importable(self.package.parent, self.package)

    def passing(self, *options, half=None, prefix=()):
        report = self.scratch / "junit.xml"
        variables = {
            "PYTHONPATH": os.pathsep.join(map(str, (self.package.parent, self.root, self.scratch))),
            "WITNESS_EDITS": str(self.scratch / "edits.json"),
            "WITNESS_OUT": str(self.scratch / "witness.json"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            **self.spec.get("variables", {}),
        }
        command = [sys.executable, "-m", "pytest", "--tb=no", "-o", "addopts=", "-W", "ignore"]
        command += (f"-p{each}" for each in self.spec.get("plugins", ()))
        command += ["--continue-on-collection-errors", f"--junitxml={report}", *options]
        if half is not None:
            shutil.copy(HERE / "halves.py", self.scratch)
            command, variables["HALF"] = [*command, "-phalves"], str(half)
        report.unlink(missing_ok=True)
        ended = run([*prefix, *command, *self.tests], self.root, variables)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else ()
        outcomes = ("failure", "error", "skipped")
        # By count, since the names of a test's variants may be random.
        found = Counter(
            f"{case.get('classname')}::{case.get('name', '').partition('[')[0]}"
            for case in cases
            if all(case.find(each) is None for each in outcomes)
        )
        if not found:
            raise RuntimeError(f"no test passes:\n{(ended.stdout + ended.stderr)[-1500:]}")
        return found

    def witnessed(self, report):
        """The tests that pass while every new annotation is held against its values."""
        (self.scratch / "edits.json").write_text(json.dumps(report))
        shutil.copy(HERE / "witness.py", self.scratch)
        shutil.copytree(HERE.parent / "tests/support", self.scratch / "support")
        passed = self.passing("-pwitness", half=1 if self.is_traced else None)
        return passed, json.loads((self.scratch / "witness.json").read_text())


def measure(name, spec, kept, is_traced):
    with tempfile.TemporaryDirectory(dir=kept) as scratch:
        trial = Trial(name, spec, Path(scratch).resolve(), is_traced)
        for path in trial.package.rglob("*.py") if trial.package.is_dir() else [trial.package]:
            path.write_bytes(strip_signatures(path.read_bytes()))
        modules, before = trial.modules(), trial.passing()
        if is_traced:
            trial.passing(half=0, prefix=[sys.executable, "-m", "truestub", "trace", "--"])
        report = trial.annotate()
        again = trial.annotate()["edits"]
        after, witness = trial.witnessed(report)
        # The profiler may upset a test, such as one of recursion or of timing.
        lost = before - after and before - after - trial.passing()
        broken = sorted((modules - trial.modules()) | set(lost))
        if kept:
            shutil.copytree(trial.root, kept / name, symlinks=True, dirs_exist_ok=True)
    contradictions = witness["contradictions"]

    def in_package(places):
        return sum(each.startswith(spec["package"]) and "/tests/" not in each for each in places)

    tally = Counter(
        projects=1,
        added=len(report["edits"]),
        modules=len(modules),
        tests=before.total(),
        broken=len(broken),
        again=len(again),
        seen=len(witness["seen"]),
        seen_inside=in_package(witness["seen"]),
        contradicted_inside=in_package(contradictions),
        contradicted=len(contradictions),
    )
    notes = [f"broken: {each}" for each in broken[:10]]
    notes += (f"second run: {each['symbol']}: {each['annotation']}" for each in again[:10])
    notes += (f"{claim}, but saw {value}" for claim, value in contradictions.items())
    return tally, notes


def summary(label, tally):
    figures = (
        "added {added}; broken {broken} of {modules} modules and {tests} tests; "
        "second run {again}; contradicted {contradicted} of {seen}, "
        "in the package {contradicted_inside} of {seen_inside}"
    )
    return f"{label}: {figures.format_map(tally)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--small", action="store_true", help="only those that CI runs")
    parser.add_argument("--traces", action="store_true", help="trace half of the tests first")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
    sys.setrecursionlimit(20_000)  # For libcst, on generated tables.
    threading.stack_size(256 << 20)
    corpus = tomllib.loads((HERE / "corpus.toml").read_text())
    names = options.names or [
        n for n, spec in corpus.items() if spec.get("small", not options.small)
    ]

    def attempt(name):
        try:
            return measure(name, corpus[name], options.keep, options.traces)
        except RuntimeError as error:
            return Counter(failed=1), [str(error)]

    total = Counter()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for name, (tally, notes) in zip(names, pool.map(attempt, names), strict=True):
            headline = f"{name}: failed" if tally["failed"] else summary(name, tally)
            print("\n    ".join((headline, *notes)), flush=True)
            total.update(tally)
    if total["projects"]:
        print(summary(f"{total['projects']} projects", total))
    is_false = total["contradicted"] >= MOST_CONTRADICTED[options.traces] * total["seen"]
    return bool(total["failed"] or total["broken"] or total["again"] or is_false)


if __name__ == "__main__":
    sys.exit(main())
