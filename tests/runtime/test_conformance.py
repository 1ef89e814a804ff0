"""Every backend against the table in `conformance.py`, and shared memory against Gloo."""

import os
import random
import shutil
import socket
import subprocess
import sys

import conformance
import pytest
import torch
from conformance import DTYPES, FOLDS, values

import refdist as dist
from refdist.backends import ProcessGroupRoundRobin, ProcessGroupWrapper

SIZES = (1, 2, 3, 8)
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="NCCL needs a CUDA device")


@pytest.mark.ranks(*SIZES)
def test_shm():
    conformance.run_all(dist.group.WORLD)


@pytest.mark.ranks(*SIZES, backend="gloo")
def test_gloo():
    conformance.run_all(dist.group.WORLD)


@pytest.mark.ranks(*SIZES, backend="gloo")
def test_wrapper():
    conformance.run_all(dist.ProcessGroup(ProcessGroupWrapper(dist.new_group().get_backend())))


@pytest.mark.ranks(3, backend="gloo")
def test_wrapper_across_hosts():
    socket.gethostname = lambda: f"host{dist.get_rank()}"
    wrapper = ProcessGroupWrapper(dist.new_group().get_backend())
    conformance.run_all(dist.ProcessGroup(wrapper))
    with pytest.raises(dist.MismatchError):
        wrapper.all_reduce(torch.ones(dist.get_rank()))


@pytest.mark.ranks(*SIZES)
def test_round_robin():
    groups = [dist.new_group(), dist.new_group(backend="gloo"), dist.new_group()]
    conformance.run_all(ProcessGroupRoundRobin(groups))
    counts = [each.get_backend().sequence_number for each in groups]
    assert max(counts) - min(counts) <= 1 < min(counts)


@pytest.mark.ranks(4)
def test_a_group_in_another_order():
    group = dist.new_group([3, 0, 2], sort_ranks=False)
    if dist.get_rank() != 1:
        conformance.run_all(group)


@pytest.mark.parametrize("size", SIZES)
def test_mpi(size):
    mpiexec = shutil.which(
        "mpiexec", path=os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    )
    assert mpiexec, "the tests need MPI, as from `pip install mpich`"
    command = [mpiexec, "-n", str(size), sys.executable, conformance.__file__]
    environment = {**os.environ, "UCX_TLS": "self,sm", "FI_PROVIDER": "shm"}
    run = subprocess.run(
        command + ["wrapped"] * (size == 3),
        capture_output=True,
        text=True,
        timeout=400,
        env=environment,
    )
    assert (run.returncode, run.stdout.count("passed")) == (0, size), run.stderr
    assert run.stdout.count("mismatch") == (3 if size == 3 else 0)


@needs_cuda
@pytest.mark.ranks(*range(1, min(3, max(1, torch.cuda.device_count())) + 1), backend="nccl")
def test_nccl():
    conformance.run_all(dist.group.WORLD, "cuda")


def random_program(seed, group):
    """Each step feeds on the results before it."""
    rng, rank, size = random.Random(seed), dist.get_rank(), dist.get_world_size()
    dtype = rng.choice(DTYPES[1:6] + DTYPES[9:13])
    x = values(seed, rank, shape=(size, rng.choice([0, 1, 7, 3000, 40_000])), dtype=dtype)
    for _ in range(12):
        ops = list(FOLDS)[: 4 if dtype.is_floating_point else 7]
        op, root, is_async = rng.choice(ops), rng.randrange(size), rng.random() < 0.5
        x = (x + rank).remainder(3)
        x, y = x.T.contiguous().T if rng.random() < 0.3 else x, torch.zeros_like(x)
        options = {"group": group, "async_op": is_async}
        function, *arguments = rng.choice([
            (dist.all_reduce, x, op),
            (dist.reduce, x, root, op),
            (dist.broadcast, x, root),
            (dist.all_gather, list(y), x[root]),
            (dist.gather, x[0], list(y) if rank == root else None, root),
            (dist.scatter, y[0], list(x) if rank == root else None, root),
            (dist.reduce_scatter, y[root], list(x), op),
            (dist.all_to_all_single, y, x),
        ])  # fmt: skip
        if work := function(*arguments, **options):
            work.wait()
        x = x + y
        yield x


@pytest.mark.ranks(2, 3)
def test_random_programs_agree_with_gloo():
    gloo = dist.new_group(backend="gloo")
    for seed in range(25):
        steps = zip(random_program(seed, None), random_program(seed, gloo), strict=True)
        assert all(torch.equal(*pair) for pair in steps), seed


@pytest.mark.parametrize("length", [5, 100_003])
def test_sums_are_bitwise_those_of_a_fold_in_rank_order(length):
    def noise(rank):
        return torch.randn(length, generator=torch.Generator().manual_seed(rank)) * 10**rank

    def summed():
        dist.all_reduce(x := noise(dist.get_rank()))
        return x

    expected = sum(map(noise, range(5)))
    assert all(torch.equal(each, expected) for each in dist.spawn(summed, 5))
