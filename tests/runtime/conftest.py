"""The environment and the fixtures that the tests of refdist share."""

import os
import subprocess
import sys
import textwrap
import warnings

import pytest

import refdist

os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
os.environ.update(UCX_TLS="self,sm", FI_PROVIDER="shm", OMPI_MCA_btl="self,sm")
os.environ.setdefault("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
PREAMBLE = """\
import os, sys, time
import torch
import refdist as dist
rank, size, url = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
def init(backend="shm", **options):
    dist.init_process_group(backend, url, rank=rank, world_size=size, **options)
"""


@pytest.fixture(autouse=True)
def one_server(monkeypatch):
    """Ranks with hash seeds of their own each cost an import of torch."""
    monkeypatch.setenv("PYTHONHASHSEED", "0")


@pytest.fixture(params=[False, True], ids=["default", "strict"])
def hazard(request, monkeypatch):
    """It expects a report, as a warning or as an error. Any other one fails the test."""
    monkeypatch.setenv("REFDIST_STRICT", str(int(request.param)))
    warnings.simplefilter("error", RuntimeWarning)
    expect, kind = (
        (pytest.raises, refdist.HazardError) if request.param else (pytest.warns, RuntimeWarning)
    )
    return lambda text: expect(kind, match=f"(?s){text}")


@pytest.fixture
def plain_ranks(tmp_path):
    """Run a program once for each rank, with nobody to clean up, and give what each printed."""

    def run(size, body, init="init()"):
        program = tmp_path / "program.py"
        program.write_text(f"{PREAMBLE}{init}\n{textwrap.dedent(body)}")
        url = f"file://{tmp_path}/store"
        commands = ([sys.executable, program, str(r), str(size), url] for r in range(size))
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        processes = [subprocess.Popen(each, **options) for each in commands]
        try:
            return [each.communicate(timeout=120)[0] for each in processes]
        finally:
            for each in processes:
                each.kill()

    return run
