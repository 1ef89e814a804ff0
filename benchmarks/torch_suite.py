"""Run torch's own `distributed_test.py` with Gloo and with refdist, and compare the outcomes.

The tests and their harness are unchanged. `refdist.spawn` only starts the processes, and "refdist"
is added to the sets by which torch's tests admit a backend from outside.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

import torch.distributed as dist

import refdist

SIZES = (2, 8)  # Some tests want exactly two ranks, and those of subgroups want eight.
if os.environ.get("BACKEND"):
    from torch.testing._internal.common_distributed import TEST_SKIPS, DistTestCases

    refdist.register_torch_backend()
    for feature in ("plugin", "ddp", "subgroup"):
        DistTestCases.backend_feature[feature].add("refdist")

    from torch.testing._internal.distributed import distributed_test

    class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
        pass


def on_rank(name, folder):
    rank = dist.get_rank()
    dist.destroy_process_group()
    refdist.destroy_process_group()
    ours, theirs = multiprocessing.Pipe()
    try:
        Suite._run(rank, name, f"{folder}/store", theirs)
    except SystemExit as ending:
        if ending.code in {each.exit_code for each in TEST_SKIPS.values()}:
            return "skipped"
        if ending.code:
            raise AssertionError(ours.recv() if ours.poll() else ending.code) from None
    return "passed"


def outcome(name):
    from torch_suite import on_rank  # Ranks then share the import of torch's tests.

    if getattr(getattr(Suite, name), "__unittest_skip__", False):
        return "not admitted"
    with tempfile.TemporaryDirectory() as folder:
        for part in ("barrier", "test_dir", "init_dir"):
            os.mkdir(f"{folder}/{part}")
        os.environ |= {"TEMP_DIR": folder, "INIT_METHOD": f"file://{folder}/init_dir/shared"}
        try:
            return max(
                refdist.spawn(on_rank, int(os.environ["WORLD_SIZE"]), (name, folder), timeout=90)
            )
        except refdist.DistError as error:
            print(f"{name}: {str(error)[-1500:]}", file=sys.stderr)
            return "failed"


def outcomes_at(backend, size):
    settings = {"BACKEND": backend, "WORLD_SIZE": str(size), "MASTER_ADDR": "127.0.0.1"}
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, __file__, *sys.argv[1:]]
        environment = os.environ | settings | {"OUTCOMES": file.name}
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return json.load(file)


def outcomes(backend):
    """A test has passed if it has at some size, and has failed at none."""
    runs = [outcomes_at(backend, size) for size in SIZES]
    order = ["failed", "passed", "skipped", "not admitted"]
    return {name: min((run[name] for run in runs), key=order.index) for name in runs[0]}


if __name__ == "__main__" and "OUTCOMES" in os.environ:
    names = sys.argv[1:] or unittest.TestLoader().getTestCaseNames(Suite)
    Path(os.environ["OUTCOMES"]).write_text(json.dumps({name: outcome(name) for name in names}))
elif __name__ == "__main__":
    gloo, own = outcomes("gloo"), outcomes("refdist")
    print(f"Gloo: {dict(Counter(gloo.values()))}\nrefdist: {dict(Counter(own.values()))}")
    for name in gloo:
        if "passed" in (gloo[name], own[name]) and gloo[name] != own[name]:
            print(f"  {name}: Gloo {gloo[name]}, refdist {own[name]}")
