"""`refdist.spawn`: results, failures, and what it leaves behind."""

import ctypes
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch

import refdist as dist

seen = []


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("backend", ["shm", "gloo"])
def test_a_closure_with_arguments_in_both_interfaces(backend):
    offset = torch.tensor([10])

    def add(scale):
        dist.all_reduce(x := torch.tensor([dist.get_rank()]))
        torch.distributed.all_reduce(x)
        return torch.distributed.get_rank(), x * scale + offset, torch.distributed.get_backend()

    name = {"shm": "refdist", "gloo": "gloo"}[backend]
    assert dist.spawn(add, 3, (2,), backend) == [(rank, 28, name) for rank in range(3)]


def remember():
    seen.append(os.environ.get("NOTE"))
    os.environ["NOTE"] = "left over"
    return seen, os.getcwd()


def test_a_run_sees_the_callers_surroundings_and_nothing_of_earlier_runs(monkeypatch, tmp_path):
    assert dist.spawn(remember, 1) == [([None], os.getcwd())]
    monkeypatch.setenv("NOTE", "set")
    monkeypatch.chdir(tmp_path)
    assert dist.spawn(remember, 1) == [(["set"], str(tmp_path))]


def test_ranks_draw_different_random_numbers():
    draws = dist.spawn(lambda: (torch.rand(1).item(), np.random.rand(), random.random()), 2)
    assert all(first != second for first, second in zip(*draws, strict=True))


def test_after_the_caller_has_used_openmp():
    def product():
        torch.set_num_threads(2)
        return (torch.ones(400, 400) @ torch.ones(400, 400)).exp2().isinf().sum().item()

    assert dist.spawn(product, 2, timeout=60) == [product()] * 2


def test_output_is_passed_on(capsys):
    dist.spawn(lambda: print("é", dist.get_rank()), 2)
    assert sorted(capsys.readouterr().out.splitlines()) == ["é 0", "é 1"]


FAILURES = {
    "raised KeyError.*in <lambda>.*KeyError: 'absent'": lambda: {}["absent"],
    r"was ended by SIGSEGV \(Segmentation fault\).*string_at\(0\)": lambda: ctypes.string_at(0),
    "exited with code 3": lambda: os._exit(3),
    "raised SystemExit": lambda: sys.exit(),
}


@pytest.mark.parametrize("text", FAILURES, ids=range(len(FAILURES)))
def test_the_first_failure_is_reported_and_not_its_consequences(text):
    def body():
        FAILURES[text]() if dist.get_rank() == 2 else None
        time.sleep(600) if dist.get_rank() == 3 else dist.barrier()

    with pytest.raises(dist.RankFailedError, match=f"(?s)^rank 2 {text}") as caught:
        dist.spawn(body, 4, timeout=60)
    assert caught.value.rank == 2
    assert "exited" in text or "SystemExit" in text or f'File "{__file__}"' in str(caught.value)
    assert "has exited" not in str(caught.value)
    assert isinstance(caught.value.__cause__, KeyError) == ("KeyError" in text)


def test_a_timeout_shows_where_each_rank_was_and_ends_all_that_they_started(tmp_path):
    def body():
        child = subprocess.Popen(["sleep", "600"])
        (tmp_path / f"{os.getpid()} {child.pid}").touch()
        if dist.get_rank() == 1:
            time.sleep(600)
        dist.barrier()

    with pytest.raises(dist.DistTimeoutError) as caught:
        dist.spawn(body, 3, timeout=3)
    assert caught.match(r"ranks 0, 2:\n.*in body\n +dist.barrier\(\)\nrank 1:\n.*\n +time.sleep")
    pids = [pid for each in tmp_path.iterdir() for pid in each.name.split()]
    assert len(pids) == 6
    assert not any(map(is_running, pids))


def test_bad_arguments():
    for error, text, arguments in (
        (ValueError, "`world_size`", (int, 0)),
        (TypeError, "`fn`", (3, 1)),
        (TypeError, r"`args\[1\]` cannot be sent", (max, 1, (1, threading.Lock()))),
        (ValueError, "`backend`", (int, 1, (), "mpich")),
        (dist.RankFailedError, "result cannot be sent", (threading.Lock, 1)),
    ):
        with pytest.raises(error, match=text):
            dist.spawn(*arguments)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT], ids=["kill", "interrupt"])
def test_nothing_outlives_a_script(ending, tmp_path):
    (tmp_path / "script.py").write_text("""if True:
        import os, signal, time, refdist
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        class Point: ...
        assert type(refdist.spawn(Point, 1)[0]) is Point
        refdist.spawn(lambda: print(os.getpid(), os.getppid()) or time.sleep(600), 2)
    """)
    (scratch := tmp_path / "scratch").mkdir()
    options = {"cwd": tmp_path, "env": {**os.environ, "TMPDIR": str(scratch)}, "text": True}
    with subprocess.Popen(
        [sys.executable, "script.py"], stdout=subprocess.PIPE, **options
    ) as script:
        pids = {pid for _ in range(2) for pid in script.stdout.readline().split()}
        script.send_signal(ending)
    assert script.returncode == -ending
    assert len(pids) == 3
    deadline = time.monotonic() + 30
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(map(is_running, pids))
    assert list(scratch.glob("refdist-*")) == []


def test_a_module_that_spawns_as_it_is_imported(tmp_path):
    (tmp_path / "eager.py").write_text("import refdist\ndef f(): ...\nrefdist.spawn(f, 1)\n")
    run = subprocess.run([sys.executable, "-c", "import eager"], cwd=tmp_path, capture_output=True)
    assert b"call it from a function" in run.stderr


def test_a_result_does_not_overwrite_the_callers_class():
    class Counted:
        count = 0

    def make():
        Counted.count += 1
        return Counted()

    assert [type(each) for each in dist.spawn(make, 1)] == [Counted]
    assert Counted.count == 0


def test_a_module_that_uses_openmp_as_it_is_imported(tmp_path):
    (tmp_path / "threaded.py").write_text(
        "import torch\ntorch.set_num_threads(2)\nDATA = torch.zeros(1000, 1000).exp()\n"
        "def total(): return (DATA * 2).sum().item()\n"
    )
    code = "import refdist, threaded; print(refdist.spawn(threaded.total, 1, timeout=30))"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout == "[2000000.0]\n", run.stderr
