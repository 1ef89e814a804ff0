"""`truestub check` beside stubtest: on PyTorch's c10d stub, and on well-kept stubs."""

import importlib.util
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

C10D = "torch._C._distributed_c10d"
STANDARD = (
    "argparse array asyncio bisect collections contextlib csv dataclasses datetime decimal enum "
    "fractions functools hashlib heapq io itertools json logging math operator os pathlib queue "
    "random re socket sqlite3 struct subprocess"
)
CHECK = ["truestub", "check", "--format=json"]
STUBTEST = [sys.executable, "-m", "mypy.stubtest", "--concise", "--mypy-config-file=lenient.ini"]


def run(command, folder):
    began = time.perf_counter()
    output = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    return output, time.perf_counter() - began


def findings(output):
    return json.loads(output)["findings"]


def timing(folder):
    pairs = [(run([*CHECK, C10D], folder), run([*STUBTEST, C10D], folder)) for _ in range(3)]
    ours, theirs = (statistics.median(pair[side][1] for pair in pairs) for side in (0, 1))
    print(f"truestub: {ours:.1f} s, {len(findings(pairs[0][0][0]))} findings")
    print(f"stubtest: {theirs:.1f} s, {len(pairs[0][1][0].splitlines())} findings")
    print(f"ratio: {ours / theirs:.2f}", flush=True)


def fixing(folder):
    """mypy reads the copy in its place among torch's other files."""
    installed = Path(importlib.util.find_spec("torch").origin).parent / "_C/_distributed_c10d.pyi"
    copy = folder / "stubs/torch/_C" / installed.name
    copy.parent.mkdir(parents=True)
    shutil.copy(installed, copy)
    check = [*CHECK, C10D, "--stubs=stubs"]
    mypy = [sys.executable, "-m", "mypy", "--strict", "--no-silence-site-packages", "-m", C10D]
    mypy += ["--cache-dir=/dev/null", "--shadow-file", installed, copy]

    errors = []

    def state():
        lines = run(mypy, folder)[0].splitlines()
        found = (line for line in lines if installed.name in line and ": error: " in line)
        errors.append(Counter(line.rpartition("  [")[2] for line in found))
        return f"{len(findings(run(check, folder)[0]))} findings, {errors[-1].total()} mypy errors"

    print(f"before --fix: {state()}")
    seconds = run([*check, "--fix"], folder)[1]
    fixed = copy.read_bytes()
    print(f"after --fix: {state()}, in {seconds:.0f} s; more of a code: {errors[1] - errors[0]}")
    run([*check, "--fix"], folder)
    print(f"a second run changes the stub: {copy.read_bytes() != fixed}", flush=True)


def well_kept(folder):
    for title, names in (("standard", STANDARD), ("numpy", "numpy"), ("mpi4py", "mpi4py")):
        ours = findings(run([*CHECK, *names.split()], folder)[0])
        theirs = run([*STUBTEST, *names.split()], folder)[0].splitlines()
        print(f"{title}: truestub {len(ours)}, stubtest {len(theirs)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # stubtest stops at any mypy error in a package's own files.
        Path(scratch, "lenient.ini").write_text("[mypy]\nignore_errors = True\n")
        for step in (timing, fixing, well_kept):
            step(Path(scratch))
