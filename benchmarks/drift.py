"""Print which kinds of drift `truestub check` and mypy's stubtest find, as a table for the docs."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.drift import BUILDS, DRIFTS, build_sample, planted, true_stub
from support.grading import PEER_EXIT_CODES, crash_of


def _complaints(command, folder, stub):
    (folder / "sample.pyi").write_text(stub)
    command = [sys.executable, "-m", *command]
    run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if crash := crash_of(run, PEER_EXIT_CODES):  # Its silence would read as "no finding".
        sys.exit(f"drift.py: {command[2]} failed: {crash}")
    lines = run.stdout.splitlines()
    return {re.sub(r"^\S+:\d+: ", "", line) for line in lines if "sample." in line}


def main():
    tools = (["truestub", "check", "sample"], ["mypy.stubtest", "--concise", "sample"])
    cells = {drift: [] for drift in DRIFTS}
    noise = []
    for build in BUILDS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            build_sample(build, folder)
            before = [_complaints(tool, folder, true_stub(build)) for tool in tools]
            noise.append(" / ".join(str(len(each)) for each in before))
            for drift, row in cells.items():
                stub = planted(build, drift)
                after = [_complaints(tool, folder, stub) for tool in tools] if stub else []
                caught = [bool(new - old) for new, old in zip(after, before, strict=False)]
                names = {(1, 1): "both", (1, 0): "truestub", (0, 1): "stubtest", (0, 0): "neither"}
                row.append(names.get(tuple(caught), ""))
    print(f"| Drift | {' | '.join(BUILDS)} |\n|{'---|' * (len(BUILDS) + 1)}")
    for drift, row in cells.items():
        print(f"| {drift.title} | {' | '.join(row)} |")
    print(f"| Findings on the true stub, truestub / stubtest | {' | '.join(noise)} |")
    flat = [cell for row in cells.values() for cell in row if cell]
    for tool in ("truestub", "stubtest"):
        print(f"{tool} caught {flat.count(tool) + flat.count('both')} of {len(flat)}")


if __name__ == "__main__":
    main()
