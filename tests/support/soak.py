"""Many mixed calls with random delays. It fails on a wrong value, a hang, or growth."""

import gc
import os
import random
import threading
import time

import psutil
import torch

import refdist as dist


def start(kind, group, length, step, is_async):
    """Gives the work, the tensor that it fills, and what that must then hold."""
    rank, size, base = group.rank(), group.size(), step % 1000
    ramp, root = torch.arange(length, dtype=torch.int32) + base, step % size
    x, total = ramp + rank, ramp * size + sum(range(size))
    everyone = ramp + torch.arange(size, dtype=torch.int32)[:, None]
    options = {"async_op": is_async}
    if kind == "all_reduce":
        return group.all_reduce(x, **options), x, total
    if kind == "broadcast":
        return group.broadcast(x, root, **options), x, ramp + root
    if kind == "reduce":
        return group.reduce(x, root, **options), x, total if rank == root else ramp + rank
    if kind == "all_gather":
        y = torch.empty_like(everyone)
        return group.all_gather_into_tensor(y, x, **options), y, everyone
    if kind == "reduce_scatter":
        return group.reduce_scatter_tensor(x, everyone + rank, **options), x, total + size * rank
    if kind == "all_to_all":
        y = everyone * 7 + rank
        return group.all_to_all_single(y, y, **options), y, everyone + 6 * ramp + 7 * rank
    if kind == "barrier":
        return group.barrier(**options), x, x
    sending, y = group.isend(x, (rank + 1) % size, base), torch.empty_like(x)
    group.recv(y, None if is_async else (rank - 1) % size, base)
    return sending, y, ramp + (rank - 1) % size


KINDS = ["all_reduce"] * 6 + ["broadcast", "reduce", "all_gather", "reduce_scatter"]
KINDS += ["all_to_all", "barrier", "ring"]


def usage():
    gc.collect()
    return psutil.Process().memory_info().rss / 2**20, len(os.listdir("/proc/self/fd"))


def soak(calls):
    shared, own = random.Random(0), random.Random(dist.get_rank())
    groups, pending, early = [dist.group.WORLD, dist.new_group()], [], usage()
    for step in range(calls):
        if own.random() < 0.002:
            time.sleep(0.3 if own.random() < 0.01 else own.random() * 0.002)
        length = shared.randrange(100_000 if shared.random() < 0.003 else 300)
        is_async = shared.random() < 0.1
        pending.append(start(shared.choice(KINDS), shared.choice(groups), length, step, is_async))
        while pending and (not is_async or len(pending) > 4 or step == calls - 1):
            work, actual, expected = pending.pop()
            assert work is None or work.wait()
            assert actual.equal(expected), step
        if step % 5000 == 4999:
            dist.destroy_process_group(groups.pop())
            groups.append(dist.new_group())
        early = usage() if step == calls // 5 else early
    memory, descriptors = (now - before for now, before in zip(usage(), early, strict=True))
    # The last call may still hold the group before the present one.
    assert memory < 16 and descriptors <= 1 and threading.active_count() <= 4, (memory, descriptors)
    return memory
