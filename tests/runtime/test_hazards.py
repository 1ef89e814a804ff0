"""The checks that warn by default, and raise in strict mode. Each also has its innocent twins."""

import contextlib
import gc
import os
import re
import runpy
import time
import weakref

import pytest
import torch
import torch.distributed as dist

import refdist
from refdist._sanitizer._sanitizer import EXAMINED
from support.bugs import BUGS

strictly = pytest.mark.ranks(2, strict=True, timeout=60)


@pytest.mark.parametrize("bug", [each for each in BUGS if not each.is_missed], ids=lambda b: b.name)
def test_a_planted_bug_is_named_by_its_line_and_its_twin_passes(bug, tmp_path, monkeypatch):
    if "set(" in bug.program:
        monkeypatch.delenv("PYTHONHASHSEED")

    def run(path):
        script = lambda: runpy.run_path(str(path)) and None  # noqa: E731
        refdist.spawn(script, bug.ranks, timeout=60, init=False, strict=True)

    with pytest.raises(refdist.RankFailedError, match=re.escape(bug.says)) as caught:
        run(path := bug.write(tmp_path, is_fixed=False))
    assert bug.is_named(path, str(caught.value))
    run(bug.write(tmp_path, is_fixed=True))


@pytest.mark.ranks(2, timeout=60)
def test_calls_that_are_left_behind(hazard):
    group = dist.new_group()
    kept = dist.barrier(group, async_op=True)
    with hazard(rf"never-waited.*rank {dist.get_rank()}: barrier\(\) at {__file__}"):
        dist.destroy_process_group(group)
    group = dist.new_group()
    with contextlib.nullcontext() if dist.get_rank() else hazard("not all ranks have started"):
        kept = dist.get_rank() or dist.barrier(group, async_op=True)
        dist.destroy_process_group(group)
    assert kept


@strictly
def test_of_the_calls_that_are_left_one_without_a_partner_is_reported():
    group = dist.new_group()
    if dist.get_rank():
        dist.recv(torch.ones(1), 0, group)
        dist.destroy_process_group(group)
    else:
        sends = [dist.isend(torch.ones(1), 1, group) for _ in range(2)]
        with pytest.raises(refdist.HazardError, match="never received"):
            dist.destroy_process_group(group)
        assert sends


def test_the_end_of_a_plain_program(plain_ranks, monkeypatch):
    monkeypatch.setenv("REFDIST_STRICT", "1")
    (output,) = plain_ranks(1, "dist.barrier(async_op=True)")
    assert "HazardError: [never-waited]" in output and "Exception ignored" not in output


@pytest.mark.ranks(3, timeout=60)
def test_a_circle_through_three_ranks_or_their_messages(hazard):
    rank, elsewhere = dist.get_rank(), refdist.new_group(backend="gloo")
    pairs = [dist.new_group([each, (each + 1) % 3]) for each in range(3)]
    x, y = torch.ones(1), torch.ones(1)
    for _ in range(2 * EXAMINED):  # Both ends must go on counting those that run in C.
        ring = [dist.isend(x, (rank + 1) % 3)]
        dist.recv(y, (rank - 1) % 3)
        ring[0].wait()
    for works, text in (
        (lambda: [dist.barrier(pairs[i], async_op=True) for i in (rank, rank - 1)], "group-order"),
        (lambda: [dist.irecv(y, (rank - 1) % 3), dist.isend(x, (rank + 1) % 3)], "message-order"),
    ):
        first, second = works()
        refdist.barrier(elsewhere)
        with hazard(f"{text}.*rank 0: .*rank 1: .*rank 2: "):
            first.wait()
        with contextlib.suppress(refdist.HazardError, RuntimeWarning):
            second.wait()


@pytest.mark.ranks(2, init=False, timeout=60)
def test_what_nccl_takes_and_a_group_that_asks_for_gloo(hazard):
    dist.init_process_group("nccl")
    dist.all_reduce(torch.ones(2, 3, 4, 4).to(memory_format=torch.channels_last))
    dist.all_gather(list(torch.ones(3, 2).T), torch.ones(3))
    flags = torch.tensor([1 << dist.get_rank()], dtype=torch.int16)
    dist.all_reduce(flags, dist.ReduceOp.BOR, dist.new_group(backend="gloo"))
    assert flags == 3
    with hazard("nccl-any-source"):
        dist.irecv(torch.ones(1)).get_future()


@pytest.mark.ranks(2, timeout=60)
def test_only_strict_mode_examines_every_blocking_call(hazard):
    x = torch.ones(1, dtype=torch.int16)
    for _ in range(EXAMINED):
        with hazard("nccl-dtype"):
            dist.all_reduce(x)
    with hazard("nccl-dtype") if os.environ["REFDIST_STRICT"] == "1" else contextlib.nullcontext():
        dist.all_reduce(x)


@pytest.mark.ranks(1)
def test_looking_at_a_call_keeps_no_tensor_alive():
    large = torch.ones(9)
    dist.all_reduce(torch.ones(1))
    kept = weakref.ref(large)
    del large
    gc.collect()
    assert kept() is None


@pytest.mark.ranks(3, timeout=60)
def test_new_group_on_its_members_only(hazard):
    if dist.get_rank() < 2:
        dist.barrier(dist.new_group([0, 1], use_local_synchronization=True))
        refdist.barrier(refdist.new_group([0, 1]))
        dist.barrier()
        dist.new_group([0, 1])
    else:
        dist.barrier()
    with hazard(rf"rank 1: new_group\(ranks=\[0, 1\]\) at {__file__}.*rank 2: no such call"):
        dist.barrier()


def test_settings(monkeypatch):
    def short():
        dist.all_reduce(torch.ones(1, dtype=torch.int16))

    monkeypatch.setenv("REFDIST_STRICT", "1")
    with pytest.raises(refdist.RankFailedError, match="nccl-dtype"):
        refdist.spawn(short, 1)
    with pytest.warns(RuntimeWarning, match="nccl-dtype") as caught:
        refdist.spawn(short, 2, strict=False)
    assert {each.filename for each in caught} == {__file__}
    monkeypatch.setenv("REFDIST_IGNORE", "nccl-tag, nccl-dtype")
    assert refdist.spawn(short, 1) == [None]
    monkeypatch.setenv("REFDIST_STRICT", "very")
    with pytest.raises(ValueError, match="REFDIST_STRICT must be 0 or 1"):
        refdist.spawn(short, 1)


@strictly
def test_a_slow_backward_pass_is_no_deadlock():
    class Slow(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.clone())
        backward = staticmethod(lambda ctx, x: time.sleep(0.8 * dist.get_rank()) or x)

    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    Slow.apply(model(torch.ones(2))).sum().backward()
    assert model.module.bias.grad.tolist() == [1, 1]
