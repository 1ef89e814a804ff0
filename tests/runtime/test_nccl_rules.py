"""NCCL's rules, with Gloo beneath the class so that they need no GPU. This does not run NCCL."""

import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
import torch.distributed as c10d

import refdist as dist
from refdist.backends import ProcessGroupNCCL, ProcessGroupWrapper


class Grouping:
    """Gloo, with the group calls of torch's NCCL backend: a batch has one `Work`, at its end."""

    def __init__(self, native):
        self.native, self.batch = native, None

    def __getattr__(self, name):
        method = getattr(self.native, name)
        return method if self.batch is None else lambda *args: self.batch.append((method, args))

    def _start_coalescing(self):
        self.batch = []

    def _end_coalescing(self):
        batch, self.batch = self.batch, None
        works = [method(*args) for method, args in batch]
        waiting = ThreadPoolExecutor(1).submit(lambda: [each.wait() for each in works])
        return SimpleNamespace(wait=lambda timeout: waiting.result(timeout.total_seconds()))


class OverGloo(ProcessGroupNCCL):
    _device_type = "cpu"

    def __init__(self):
        self._join(c10d.group.WORLD.get_group_store(), dist.get_rank(), 2, 30)

    def _create(self, store):
        return Grouping(c10d.ProcessGroupGloo(store, self._rank, len(self._ranks)))


@pytest.mark.ranks(2, timeout=60)
def test_what_nccl_cannot_do_is_refused():
    rank, x = dist.get_rank(), torch.ones(1)
    for backend in (OverGloo(), ProcessGroupWrapper(OverGloo())):
        with pytest.raises(ValueError, match="NCCL has no tags"):
            backend.send(x, 1 - rank, 3)
        with pytest.raises(ValueError, match="cannot receive from any rank"):
            backend.irecv(x)
        group, y = dist.ProcessGroup(backend), torch.zeros(1)
        batch = [dist.P2POp(op, z, 1 - rank, group) for op, z in [(dist.irecv, y), (dist.isend, x)]]
        assert all(each.wait() for each in dist.batch_isend_irecv(batch))
        backend.barrier()  # On the device of those tensors, and not on a GPU.
        assert y == 1


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.ranks(2, timeout=60)
def test_calls_keep_their_order_across_groups(is_wrapped):
    first, second, x = OverGloo(), OverGloo(), torch.ones(1)
    first = ProcessGroupWrapper(first) if is_wrapped else first
    time.sleep(0.2 * dist.get_rank())
    work = first.all_reduce(x, async_op=True)
    second.split([dist.get_rank()]).all_reduce(torch.ones(1))
    assert work.is_completed()
    time.sleep(0.2 * dist.get_rank())
    work = first.all_reduce(x, async_op=True)
    message = (second.irecv if dist.get_rank() else second.isend)(x, 1 - dist.get_rank())
    assert work.is_completed() and message.wait() and x == 4
