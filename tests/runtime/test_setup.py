"""Starting and ending: how ranks find each other, and what they take of the machine."""

import gc
import os
import socket
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.distributed import FileStore, HashStore

import refdist as dist
from refdist.backends import ProcessGroupNCCL, ProcessGroupShm, ProcessGroupWrapper


def python(code, *prefix):
    run = subprocess.run([*prefix, sys.executable, "-c", code], capture_output=True, text=True)
    return run.stdout + run.stderr


def segments():
    """This process's shared memory, by inode."""
    device, found = os.stat("/dev/shm").st_dev, {}
    for path in Path("/proc/self/fd").iterdir():
        if path.exists() and (each := path.stat()).st_dev == device:
            found[each.st_ino] = each
    return found


def test_importing_refdist_does_not_import_torch():
    assert (
        python("import sys, refdist, refdist._plugin; print('torch' in sys.modules)") == "False\n"
    )


def test_before_init(monkeypatch):
    assert not dist.is_initialized()
    with pytest.raises(dist.DistError, match="init_process_group"):
        dist.all_reduce(torch.ones(1))
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    with pytest.raises(dist.SetupError, match="MASTER_PORT, RANK, WORLD_SIZE are not set"):
        dist.init_process_group()
    with pytest.raises(dist.SetupError, match="not a folder"):
        dist.init_process_group(init_method="file:///no/such/file", rank=0, world_size=1)
    with pytest.raises(dist.DistTimeoutError, match="ranks 1, 2 of 3 did not start"):
        dist.init_process_group(store=HashStore(), rank=0, world_size=3, timeout=0.1)
    assert not dist.is_initialized()


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_nccl_is_never_emulated():
    for start in (
        lambda: dist.init_process_group("nccl"),
        lambda: ProcessGroupNCCL(HashStore(), 0, 1),
    ):
        with pytest.raises(dist.SetupError, match="needs CUDA"):
            start()


def test_torchrun(tmp_path):
    (program := tmp_path / "program.py").write_text("""if True:
        import torch, torch.distributed as c10d, refdist
        for backend in ("shm", "gloo", "shm"):
            refdist.init_process_group(backend)
            refdist.all_reduce(x := torch.ones(1))
            refdist.destroy_process_group()
            print(f"{backend} {x.item()}", flush=True)
        refdist.register_torch_backend()
        c10d.init_process_group("refdist")
        c10d.all_reduce(x)
        print(f"torch {x.item()}", flush=True)
    """)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    flags = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *flags, program]
    run = subprocess.run(command, capture_output=True, text=True, timeout=200)
    counts = [run.stdout.count(text) for text in ("shm 2.0", "gloo 2.0", "torch 4.0")]
    assert (run.returncode, counts) == (0, [4, 2, 2]), run.stderr


def test_torchs_debug_variable_adds_the_checks_to_gloo(monkeypatch):
    def wrapped():
        with pytest.raises(dist.MismatchError):
            dist.all_reduce(torch.ones(dist.get_rank()))
        return isinstance(dist.new_group().get_backend(), ProcessGroupWrapper)

    monkeypatch.setenv("TORCH_DISTRIBUTED_DEBUG", "DETAIL")
    assert dist.spawn(wrapped, 2, backend="gloo") == [True, True]


@pytest.mark.ranks(8)
def test_memory_is_bounded_private_nameless_and_given_back():
    groups = [dist.new_group() for _ in range(8)]
    before = segments()
    dist.all_reduce(torch.ones(5 * 10**6), group=groups[-1])
    assert segments().keys() == before.keys()
    assert 10**6 < sum(each.st_size for each in before.values()) < 32 * 2**20
    assert {(stat.S_IMODE(each.st_mode), each.st_nlink) for each in before.values()} == {(0o600, 0)}
    torch.distributed.destroy_process_group()
    dist.destroy_process_group()
    gc.collect()
    assert segments() == {}


@pytest.mark.parametrize("fault", ["host", "extension", "room"])
@pytest.mark.ranks(2, timeout=60)
def test_a_fault_at_the_start_is_raised_on_every_rank(fault, tmp_path):
    rank = dist.get_rank()
    if fault == "host":
        socket.gethostname = lambda: f"node{rank}"
    elif fault == "extension" and rank == 1:
        sys.modules["refdist._core"] = None
    elif fault == "room":
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
    text = {"host": "rank 1: node1", "extension": "rank 1.*C extension", "room": "cannot get"}
    with pytest.raises(dist.SetupError, match=text[fault]):
        ProcessGroupShm(FileStore(str(tmp_path / "store"), -1), rank, 2)


def test_a_full_mount():
    script = 'mount -t tmpfs -o size=5m none /dev/shm && exec "$@"'
    prefix = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    if python("print('ok')", *prefix) != "ok\n":
        pytest.skip("this machine allows no private mounts")
    output = python(
        "import refdist as dist, torch\n"
        "dist.init_process_group(store=torch.distributed.HashStore(), rank=0, world_size=1)\n"
        "try: groups = [dist.new_group() for _ in range(99)]\n"
        "except dist.SetupError as error: print(error)\n"
        "dist.all_reduce(torch.ones(10**6)); print('still works')",
        *prefix,
    )
    assert "No space left on device; free some" in output
    assert output.endswith("still works\n")
