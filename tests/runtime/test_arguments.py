"""Bad arguments, and the rest of the interface that needs no second rank to disagree with."""

import copy
import pickle

import pytest
import torch
from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

import refdist as dist
from refdist import ReduceOp
from refdist.backends import (
    Backend,
    ProcessGroupGloo,
    ProcessGroupRoundRobin,
    ProcessGroupShm,
    ProcessGroupWrapper,
)

x = torch.ones(4)


def freed(start=0):
    tensor = torch.ones(100)[start : start + 4]
    tensor.untyped_storage().resize_(0)
    return tensor


def shrunk():
    tensor = torch.ones(10**6)[-4:]
    tensor.untyped_storage().resize_(64)
    return tensor


def sharded():
    return distribute_tensor(x, init_device_mesh("cpu", (2,)), [Shard(0)])


BAD = [
    (lambda: dist.all_reduce([1.0]), TypeError, "`tensor` must be a tensor, not list"),
    (lambda: dist.all_reduce(sharded()), TypeError, "DTensor, a tensor subclass without storage"),
    (lambda: dist.all_reduce(x.to_sparse()), TypeError, "sparse"),
    (lambda: dist.all_reduce(x.to_mkldnn()), TypeError, "dense"),
    (lambda: dist.all_reduce(x.to("meta")), ValueError, "is on meta"),
    (lambda: dist.group.WORLD.get_backend().all_reduce(x.to("meta")), ValueError, "is on meta"),
    (lambda: dist.all_reduce(freed()), ValueError, "no storage"),
    (lambda: dist.all_reduce(freed(8)), ValueError, "no storage"),
    (lambda: dist.all_reduce(shrunk()), ValueError, "no storage"),
    (lambda: dist.all_reduce(torch._efficientzerotensor(4)), ValueError, "no storage"),
    (lambda: torch.vmap(dist.all_reduce)(x), ValueError, "no storage"),
    (lambda: dist.all_reduce(x[:1].expand(4)), ValueError, "expanded view"),
    (lambda: dist.all_reduce(x, ReduceOp.BOR), ValueError, "not defined for torch.float32"),
    (lambda: dist.all_reduce(x.cfloat(), ReduceOp.MAX), ValueError, "not defined"),
    (lambda: dist.all_reduce(x.to(torch.float8_e5m2)), ValueError, "not defined"),
    (lambda: dist.all_reduce(x, "sum"), TypeError, "`op`"),
    (lambda: dist.all_reduce(x, torch.distributed.ReduceOp.PREMUL_SUM), TypeError, "`op`"),
    (lambda: dist.all_reduce(x, ReduceOp.PREMUL_SUM), TypeError, "`op`"),
    (lambda: ReduceOp.PREMUL_SUM(x), TypeError, "`factor`"),
    (lambda: dist.barrier(dist.group.WORLD.get_backend()), TypeError, r"ProcessGroup\(backend\)"),
    (lambda: dist.barrier("world"), TypeError, "ProcessGroup of refdist or torch"),
    (lambda: dist.barrier(timeout=0), ValueError, "`timeout`"),
    (lambda: dist.broadcast(x), ValueError, "give `src` or `group_src`"),
    (lambda: dist.broadcast(x, 0, group_src=0), ValueError, "not both"),
    (lambda: dist.broadcast(x, 2), ValueError, "`src` is 2"),
    (lambda: dist.reduce(x, group_dst=-1), ValueError, "`group_dst` is -1"),
    (lambda: dist.reduce(x, 0.0), TypeError, "`dst` must be an integer"),
    (lambda: dist.send(x, dist.get_rank()), ValueError, "another rank"),
    (lambda: dist.irecv(x, tag=-1), ValueError, "`tag`"),
    (lambda: dist.all_gather([x], x), ValueError, "`tensor_list` must hold 2"),
    (lambda: dist.all_gather([x, x.int()], x), ValueError, r"`tensor_list\[1\]` is torch.int32"),
    (lambda: dist.all_gather_into_tensor(torch.ones(4, 2), x), ValueError, r"need \[8\] or"),
    (lambda: dist.gather(x, None, dist.get_rank()), TypeError, "`gather_list`"),
    (lambda: dist.scatter(x, [x, x], 1 - dist.get_rank()), ValueError, "only for rank"),
    (lambda: dist.all_to_all_single(x[:3], x[:3]), ValueError, "do not divide"),
    (lambda: dist.all_to_all_single(x, x, [1, 2]), ValueError, "`output_split_sizes`"),
    (lambda: dist.gather_single(x, None, dist.get_rank()), ValueError, "`gather_tensor`"),
    (lambda: dist.P2POp(dist.send, x, 0), ValueError, "isend or irecv"),
    (lambda: dist.batch_isend_irecv([]), ValueError, "one or more"),
    (lambda: dist.batch_isend_irecv([x]), TypeError, "list of P2POp"),
    (lambda: dist.all_gather_object([None], 1), ValueError, "`object_list` must hold 2"),
    (lambda: dist.recv_object_list((None,)), TypeError, "`object_list` must be a list"),
    (lambda: dist.new_subgroups(3), ValueError, "`group_size`"),
    (lambda: dist.new_group([0, 0]), ValueError, "each once"),
    (lambda: dist.new_group([0, 2]), ValueError, r"`ranks\[1\]` is 2"),
    (lambda: dist.new_group(backend="glo"), ValueError, "`backend`"),
    (lambda: dist.new_group(backend="mpi"), ValueError, "mpi group"),
    (lambda: dist.split_group(None, [[0, 1], [1]]), ValueError, "each once"),
    (lambda: dist.init_process_group(), dist.DistError, "exists already"),
    (lambda: dist.ProcessGroup(dist.group.WORLD), TypeError, "Backend"),
    (lambda: ProcessGroupWrapper(dist.group.WORLD), TypeError, "Backend"),
    (lambda: ProcessGroupRoundRobin([]), ValueError, "one or more"),
    (lambda: ProcessGroupShm(torch.distributed.HashStore(), 1, 1), ValueError, "`rank` is 1"),
    (lambda: ProcessGroupGloo(None, 0, 1), TypeError, "`store`"),
]


@pytest.mark.parametrize("backend", ["shm", "gloo"])
def test_a_bad_argument_is_named_and_leaves_the_group_whole(backend):
    def attempt():
        dist.all_reduce(x.clone())  # The bad calls then resemble ones that have a plan.
        dist.broadcast(x.clone(), 0)
        for call, kind, text in BAD:
            with pytest.raises(kind, match=text):
                call()
        dist.all_reduce(y := x.clone())
        return y[0]

    assert dist.spawn(attempt, 2, backend=backend, timeout=120) == [2, 2]


@pytest.mark.ranks(3)
def test_ranks_in_and_out_of_a_group():
    group, rank = dist.new_group([2, 0]), dist.get_rank()
    assert (dist.get_rank(group), dist.get_world_size(group)) == [(0, 2), (-1, -1), (1, 2)][rank]
    assert dist.get_process_group_ranks(group) == [0, 2]
    assert (dist.get_global_rank(group, 1), dist.get_group_rank(group, 2)) == (2, 1)
    if rank == 1:
        with pytest.warns(UserWarning, match="does nothing"):
            assert dist.all_reduce(x, group=group, async_op=True).wait()
    else:
        dist.all_reduce(x, group=group)
    assert x[0] == (1 if rank == 1 else 2)


@pytest.mark.parametrize("name", ["shm", "gloo"])
@pytest.mark.ranks(2)
def test_a_group_holds_a_backend_and_is_not_one(name):
    group = dist.new_group(backend=name)
    backend = group.get_backend(torch.device("cpu"))
    assert isinstance(backend, Backend)
    assert not isinstance(backend, dist.ProcessGroup) and not isinstance(group, Backend)
    assert (dist.get_backend(group), backend.name(), backend.size()) == (name, name, 2)
    part = backend.split([1, 0])
    assert backend.supports_splitting and type(part) is type(backend)
    part.barrier()  # Gloo fails to connect if the other end is dropped at once.
    backend.eager_connect_single_device(torch.device("cpu"))
    with pytest.raises(ValueError, match="cuda"):
        backend.eager_connect_single_device(torch.device("cuda", 0))
    dist.all_reduce(x, group=group)
    backend.barrier(async_op=True).wait()
    assert backend.sequence_number == 2
    speculative = dist.irecv(x, group=group) if name == "shm" else None
    dist.destroy_process_group(group)
    for call in (group.barrier, lambda: group.all_reduce(x), lambda: group.irecv(x)):
        with pytest.raises(dist.DistError, match="destroyed"):
            call()
    if speculative:
        with pytest.raises(dist.DistError, match="destroyed"):
            speculative.wait()


@pytest.mark.ranks(2)
def test_tensors_from_inference_mode_and_float8():
    with torch.inference_mode():
        y = torch.ones(2, 2)
        work = dist.all_reduce(y[:, 0], async_op=True)
    work.wait()
    dist.broadcast(z := torch.full([2], dist.get_rank() + 1.0).to(torch.float8_e4m3fn), 1)
    assert (y.tolist(), z.float().tolist()) == ([[2, 1], [2, 1]], [2, 2])


def test_an_operation_survives_pickling():
    assert pickle.loads(pickle.dumps(ReduceOp.MAX)) is copy.deepcopy(ReduceOp.MAX) is ReduceOp.MAX
    assert repr(pickle.loads(pickle.dumps(ReduceOp.PREMUL_SUM(2)))) == "ReduceOp.PREMUL_SUM(2.0)"
