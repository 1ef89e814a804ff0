"""What a multi-rank test costs with refdist, beside `mp.spawn` with Gloo; and a training step."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

import refdist

SUITE = """
import pytest, torch, torch.distributed as dist

@pytest.mark.parametrize("number", range(20))
@pytest.mark.ranks(4)
def test_sum(number):
    dist.all_reduce(x := torch.tensor([number]))
    assert x == 4 * number
"""


def body():
    dist.all_reduce(x := torch.ones(1))
    assert x == 4


def with_gloo(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=4)
    body()
    dist.destroy_process_group()


def seconds(function, *args):
    began = time.perf_counter()
    function(*args)
    return time.perf_counter() - began


def by_mp_spawn():
    with tempfile.TemporaryDirectory() as folder:
        mp.spawn(with_gloo, (folder,), nprocs=4)


def by_pytest():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_sum.py").write_text(SUITE)
        subprocess.run(
            [sys.executable, "-m", "pytest"], cwd=folder, capture_output=True, check=True
        )


def training_step(kind):
    from torch.distributed.fsdp import fully_shard
    from torch.distributed.tensor import init_device_mesh

    model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(8)))
    if kind == "DDP":
        model = torch.nn.parallel.DistributedDataParallel(model)
    else:
        mesh = init_device_mesh("cpu", (2,))
        for part in (*model, model):
            fully_shard(part, mesh=mesh)
    optimizer, batch = torch.optim.SGD(model.parameters(), lr=0.01), torch.randn(16, 512)

    def step():
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return statistics.median([seconds(step) for _ in range(30)][5:])


def main():
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    refdist.spawn(body, 4)
    turns = [
        (
            seconds(by_mp_spawn),
            seconds(by_pytest),
            statistics.median(seconds(refdist.spawn, body, 4) for _ in range(10)),
        )
        for _ in range(5)
    ]
    peer, suite, warm = map(statistics.median, zip(*turns, strict=True))
    print(f"mp.spawn with Gloo, 4 ranks: {peer:.2f} s")
    print(f"pytest with twenty 4-rank tests: {suite:.2f} s, {suite / peer:.2f} starts of mp.spawn")
    print(f"one warm run: {warm * 1e3:.0f} ms, {peer / warm:.0f} times faster")
    for kind in ("DDP", "FSDP2"):
        turns = [
            [max(refdist.spawn(training_step, 2, (kind,), b)) for b in ("shm", "gloo")]
            for _ in range(3)
        ]
        own, gloo = map(statistics.median, zip(*turns, strict=True))
        print(f"{kind} step: {own * 1e3:.1f} ms, Gloo {gloo * 1e3:.1f} ms, {gloo / own:.2f} times")


if __name__ == "__main__":
    main()
