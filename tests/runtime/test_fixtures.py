"""pytest's everyday tools, inside the ranks."""

import json
import logging
import os
import re
import subprocess
import sys
import warnings

import pytest
import torch
import torch.distributed as dist

import refdist

seen = []


@pytest.fixture
@refdist.in_ranks
def doubles(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "cpu_count", lambda: 99)
    seen.append("doubles")
    yield "set up"
    (tmp_path / f"torn down {os.environ.get('RANK')}").touch()


@refdist.in_ranks
@pytest.fixture(params=[1, 2])
def group(request):
    return dist.new_subgroups(request.param)[0]


@pytest.fixture
def size_of_group(group):
    return group.size()


@pytest.fixture
def afterwards(tmp_path):
    yield
    assert sorted(each.name for each in tmp_path.iterdir()) == ["torn down 0", "torn down 1"]


@pytest.mark.usefixtures("afterwards", "doubles")
@pytest.mark.ranks(2)
def test_a_fixture_runs_in_each_rank(size_of_group, request):
    assert (os.cpu_count(), seen) == (99, ["doubles"])
    assert size_of_group == request.node.callspec.params["group"]
    assert request.getfixturevalue("doubles") == "set up" and seen == ["doubles"]


def test_without_the_mark_it_runs_as_usual(doubles):
    assert (doubles, os.cpu_count(), seen.pop()) == ("set up", 99, "doubles")


class TestMethods:
    @pytest.fixture(autouse=True)
    @refdist.in_ranks
    def in_float64(self):
        torch.set_default_dtype(torch.float64)
        self.rank = dist.get_rank()

    @pytest.mark.ranks(2)
    def test_it_gets_the_tests_own_instance(self, request):
        assert (self.rank, torch.ones(1).dtype) == (dist.get_rank(), torch.float64)
        assert request.instance is self


@pytest.mark.ranks(2)
def test_pytests_own_fixtures(capsys, caplog, recwarn, request, pytestconfig, record_property):
    print("from", rank := dist.get_rank())
    assert capsys.readouterr().out == f"from {rank}\n"
    with caplog.at_level(logging.INFO):
        logging.getLogger("job").info("step %d", rank)
    assert caplog.record_tuples == [("job", logging.INFO, f"step {rank}")]
    warnings.warn("old", FutureWarning, stacklevel=1)
    assert str(recwarn.pop(FutureWarning).message) == "old"
    assert request.node.get_closest_marker("ranks").args == (2,)
    assert request.config.getoption("strict_markers") is pytestconfig.option.strict_markers
    record_property("rank", rank)
    request.node.user_properties.append(("twice", rank))
    assert {("rank", rank), ("twice", rank)} <= set(request.node.user_properties)
    assert "ranks" in request.keywords
    with pytest.raises(LookupError, match="absent"):
        request.getfixturevalue("absent")


SUITE = """
import datetime, logging, threading, time, warnings
import pytest, torch, torch.distributed as dist, refdist, library

@pytest.mark.ranks(2)
def test_passes():
    warnings.warn("going away", DeprecationWarning)
    (thread := threading.Thread(target=lambda: {}["in a thread"])).start()
    thread.join()
    assert library.role(dist.get_rank())

@pytest.mark.ranks(2, timeout=2)
def test_breakpoints():
    rank, hasty = dist.get_rank(), dist.new_group(timeout=datetime.timedelta(seconds=1))
    if rank == 1:
        breakpoint()
    dist.barrier(hasty)
    dist.breakpoint(0)

@pytest.fixture
@refdist.in_ranks
def together():
    yield
    dist.barrier()

@pytest.mark.ranks(3)
def test_fails(together):
    rank = dist.get_rank()
    logging.getLogger("job").warning("about to fail")
    dist.barrier()
    time.sleep(0.3 * rank)
    assert rank != 0
    1 / (rank - 1)
    dist.all_reduce(torch.ones(1))

@pytest.fixture
def patched(monkeypatch):
    monkeypatch.setattr(library, "unused", None)

@pytest.mark.ranks(1)
def test_hazard(patched):
    dist.all_reduce(torch.ones(1, dtype=torch.int16))

@pytest.fixture(scope="module")
@refdist.in_ranks
def lasting(): ...

@pytest.mark.ranks(1)
def test_scope(lasting): ...
"""
WHERE = "p 'in rank %d' % rank"
TYPED = f"{WHERE}\n!time.sleep(2.5)\nc\nup\n{WHERE}\nc\np rank - 5\nc\nc\nc\n"


def test_what_reaches_pytests_report(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    (tmp_path / "library.py").write_text(
        "def role(rank):\n    if rank:\n        return 'follower'\n    return 'leader'\n"
        "def unused():\n    return 1\n"
    )
    flags = ["--cov=library", "--cov-branch", "--cov-report=json", "--pdb", "-orefdist_strict=1"]
    command = [sys.executable, "-m", "pytest", *flags]
    options = {"cwd": tmp_path, "capture_output": True, "text": True, "timeout": 120}
    output = subprocess.run(command, input=TYPED, **options).stdout
    for pattern in (
        "2 failed, 2 passed",
        r"test_it.py:7: DeprecationWarning: going away",
        r"(?s)UnhandledThreadExceptionWarning: Exception in thread .* of rank 1.*'in a thread'",
        r"(?s)\[rank 1\] \(Pdb\) 'in rank 1'.*\[rank 0\] \(Pdb\) 'in rank 0'.*\(Pdb\) -5",
        r"WARNING +job:test_it.py:\d+ \[rank 2\] about to fail",
        r"(?s)rank 0 failed first.*rank 1 failed in another way.*ZeroDivisionError",
        r"REFDIST_SEED=\d+ pytest test_it.py::test_fails",
        r"HazardError: \[nccl-dtype\]",
        "A fixture patched `unused` in pytest's process.*in_ranks",
        "needs the scope 'function'",
    ):
        assert re.search(pattern, output), output
    assert "MismatchError" not in output
    assert output.count("entering PDB") == 1  # For the fixture, which fails in pytest's process.
    covered = json.loads((tmp_path / "coverage.json").read_text())["files"]["library.py"]
    assert (covered["missing_lines"], covered["missing_branches"]) == ([6], [])
