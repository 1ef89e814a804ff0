"""Time and memory on PyTorch's source, beside the peers in the same run.

Each tool gets a fresh copy of the installed torch, and truestub an empty cache. Memory is the peak
of the proportional set sizes summed over the tool's processes, so this needs Linux.
"""

import argparse
import ast
import contextlib
import importlib.util
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from annotations import defs
from recover import importable
from support.editing import edit_at_random

FILES = "[p.read_bytes() for p in pathlib.Path('torch/distributed').rglob('*.py')]"
PARSE = [sys.executable, "-c"]
TRUESTUB = ["truestub", "annotate"]
TOOLS = {
    "ast.parse, trees kept": [*PARSE, f"import ast, pathlib; list(map(ast.parse, {FILES}))"],
    "ast.parse, trees dropped": [*PARSE, f"import ast, pathlib; all(map(ast.parse, {FILES}))"],
    "truestub": [*TRUESTUB, "torch/distributed"],
    "truestub --engine syntax": [*TRUESTUB, "--engine=syntax", "torch/distributed"],
    "pyrefly infer": ["pyrefly", "infer", "torch/distributed"],
    "ruff": ["ruff", "check", "--select=ANN2", "--fix", "--unsafe-fixes", "torch/distributed"],
}
SLOW_TOOLS = {"autotyping": ["autotyping", "--safe", "torch/distributed"]}


@contextlib.contextmanager
def fresh_torch():
    def copy(source, target):
        (shutil.copy if source.endswith((".py", ".pyi")) else os.symlink)(source, target)

    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch, "project")
        installed = Path(importlib.util.find_spec("torch").origin).parent
        ignored = shutil.ignore_patterns("__pycache__", "include")
        shutil.copytree(installed, root / "torch", ignore=ignored, copy_function=copy)
        settings = '[project]\nname = "t"\nrequires-python = ">=3.10"\n[tool.pyrefly]\n'
        (root / "pyproject.toml").write_text(settings)
        yield root


def start(command, root, stdout=subprocess.DEVNULL):
    variables = os.environ | {"TRUESTUB_CACHE_DIR": str(root.parent / "cache")}
    return subprocess.Popen(
        command, cwd=root, env=variables, stdout=stdout, stderr=subprocess.DEVNULL
    )


def seconds(command, root):
    began = time.perf_counter()
    code = start(command, root).wait()
    if code not in (0, 1):
        print(f"{' '.join(command[:2])} exited with {code}", flush=True)
    return time.perf_counter() - began


def timed_output(command, root):
    began = time.perf_counter()
    output, _ = start(command, root, subprocess.PIPE).communicate()
    return time.perf_counter() - began, output


def megabytes(command, root):
    """Sampling takes time from the tool, so this is never the run that is timed."""
    process, peak = start(command, root), 0
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            top = psutil.Process(process.pid)
            tree = [top, *top.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in tree))
        time.sleep(0.02)
    return peak / 1e6


def annotated(folder):
    trees = (ast.parse(path.read_bytes()) for path in parseable(folder))
    return sum(node.returns is not None for tree in trees for _, node in defs(tree))


def parseable(folder):
    for path in folder.rglob("*.py"):
        with contextlib.suppress(SyntaxError):
            ast.parse(path.read_bytes())
            yield path


def distributed(repeats):
    times = {name: [] for name in TOOLS | SLOW_TOOLS}
    for number in range(repeats):  # In turns, so that a slow spell of the machine hits all alike.
        for name, command in (TOOLS if number else TOOLS | SLOW_TOOLS).items():
            with fresh_torch() as root:
                times[name].append(seconds(command, root))
    with fresh_torch() as root:
        part = root / "torch/distributed"
        before, modules = annotated(part), importable(root, part)
    for name, command in (TOOLS | SLOW_TOOLS).items():
        line = f"{name}: {statistics.median(times[name]):.1f} s"
        if not name.startswith("ast."):
            with fresh_torch() as root:
                part = root / "torch/distributed"
                line += f", {megabytes(command, root):.0f} MB, added {annotated(part) - before}"
                line += f", broken {len(modules - importable(root, part))} of {len(modules)}"
                if name.startswith("truestub"):
                    line += f", second run exits {start([*command, '--check'], root).wait()}"
        print(line, flush=True)


def cached(repeats, edits, seed):
    check = [*TRUESTUB, "--check", "torch/distributed"]
    ruff = ["ruff", "check", "--no-cache", "--select=ANN", "torch/distributed"]
    with fresh_torch() as root:
        cold = statistics.median(seconds([*check, "--no-cache"], root) for _ in range(repeats))
        seconds(check, root)
        pairs = [(seconds(check, root), seconds(ruff, root)) for _ in range(7 * repeats)]
        ours, theirs = map(statistics.median, zip(*pairs, strict=True))
        print(f"cold: {cold:.1f} s")
        print(f"nothing changed: {ours:.2f} s, ruff {theirs:.2f} s, {ours / theirs:.1f}x")
        rng, paths = random.Random(seed), sorted(parseable(root / "torch/distributed"))
        ratios, wrong = [], 0
        for _ in range(edits):  # Each cached run is held against a cold one straight after it.
            edit = edit_at_random(rng, paths)
            (taken, said), (whole, truth) = (
                timed_output([*check, "--format=json", *flags], root)
                for flags in ([], ["--no-cache"])
            )
            ratios.append(taken / whole)
            wrong += said != truth
            print(f"  {edit}: {taken:.1f} s, {ratios[-1]:.2f}x", flush=True)
    quick = sum(each <= 0.25 for each in ratios)
    print(f"one edit: median {statistics.median(ratios):.2f}x of cold, most {max(ratios):.2f}x")
    print(f"{quick} of {edits} within 0.25x; {wrong} differ from the cold run")


def whole():
    for paths in (["torch/distributed"], ["torch/distributed", "torch/_inductor"], ["torch"]):
        with fresh_torch() as root:
            files = [file for path in paths for file in (root / path).rglob("*.py")]
            lines = sum(file.read_bytes().count(b"\n") for file in files)
            taken = seconds([*TRUESTUB, *paths], root)
        print(f"{' '.join(paths)}: {lines:,} lines, {taken:.1f} s", end=", ")
        print(f"{taken / lines * 1e5:.1f} s per 100,000", flush=True)
    with fresh_torch() as root:
        before, modules = annotated(root / "torch"), importable(root, root / "torch")
        print(f"torch: {megabytes([*TRUESTUB, 'torch'], root):.0f} MB", end=", ")
        print(f"added {annotated(root / 'torch') - before}", end=", ")
        broken = modules - importable(root, root / "torch")
        print(f"broken {len(broken)} of {len(modules)} {sorted(broken)[:10] or ''}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--whole", action="store_true", help="all of torch, with truestub alone")
    parser.add_argument("--cached", action="store_true", help="`--check` after random edits")
    parser.add_argument("--edits", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if options.whole:
        whole()
    elif options.cached:
        cached(options.repeats, options.edits, options.seed)
    else:
        distributed(options.repeats)
