"""What must pass, and what must fail. Both checkers report an ignore comment that is not needed."""

from datetime import timedelta
from typing import Literal, assert_type

import torch
from torch._C._distributed_c10d import HashStore
from torch.futures import Future

import refdist as dist
from refdist import ProcessGroup, ReduceOp, Work
from refdist.backends import (
    Backend,
    ProcessGroupGloo,
    ProcessGroupMPI,
    ProcessGroupNCCL,
    ProcessGroupRoundRobin,
    ProcessGroupShm,
    ProcessGroupWrapper,
)


def results(x: torch.Tensor, group: ProcessGroup, backend: Backend, maybe: bool) -> None:
    assert_type(dist.all_reduce(x), None)
    assert_type(dist.all_reduce(x, async_op=False), None)
    assert_type(dist.all_reduce(x, async_op=True), Work)
    assert_type(dist.all_reduce(x, ReduceOp.PREMUL_SUM(0.5), group, True), Work)
    assert_type(dist.all_reduce(x, async_op=maybe), Work | None)
    assert_type(dist.reduce(x, 0, async_op=True), Work)
    assert_type(dist.broadcast(x, group=group, group_src=0, async_op=True), Work)
    assert_type(dist.all_gather([torch.nn.Parameter(x)], x, async_op=True), Work)
    assert_type(dist.all_gather_into_tensor(x, x, async_op=True), Work)
    assert_type(dist.gather(x, None, 0, async_op=True), Work)
    assert_type(dist.scatter(x, x.chunk(2), async_op=True), Work)
    assert_type(dist.reduce_scatter(x, [x], async_op=True), Work)
    assert_type(dist.reduce_scatter_tensor(x, x, async_op=True), Work)
    assert_type(dist.all_to_all([x], [x], async_op=True), Work)
    assert_type(dist.all_to_all_single(x, x, [1], [1], async_op=True), Work)
    assert_type(dist.barrier(group, True, timeout=timedelta(seconds=1)), Work)
    assert_type(group.all_reduce(x, async_op=True), Work)
    assert_type(backend.broadcast(x, 0), None)
    assert_type(dist.recv(x), int)
    assert_type(dist.isend(x, 1).get_future(), Future[list[torch.Tensor]])
    assert_type(dist.new_group(range(2)), ProcessGroup)
    assert_type(dist.split_group(dist.group.WORLD, [[0], [1]]), ProcessGroup | None)
    assert_type(group.get_backend().device_type, Literal["cpu", "cuda"])
    assert_type(ProcessGroupShm(HashStore(), 0, 1).split([0]), ProcessGroupShm)

    dist.all_reduce(x).wait()  # type: ignore[attr-defined]
    dist.all_reduce(x, async_op=maybe).wait()  # type: ignore[union-attr]
    dist.all_reduce([x])  # type: ignore[call-overload]
    dist.all_reduce(x, "sum")  # type: ignore[call-overload]
    dist.all_reduce(x, ReduceOp.PREMUL_SUM)  # type: ignore[call-overload]
    dist.all_gather(x, x)  # type: ignore[call-overload]
    dist.init_process_group("glo")  # type: ignore[arg-type]
    ReduceOp.SUM = ReduceOp.MAX  # type: ignore[misc]
    backend.supports_splitting = False  # type: ignore[misc]
    dist.no_such_name  # type: ignore[attr-defined]


def hierarchy(x: torch.Tensor, gloo: ProcessGroupGloo, nccl: ProcessGroupNCCL) -> None:
    backends: list[Backend] = [gloo, nccl, ProcessGroupMPI(), ProcessGroupWrapper(gloo)]
    group = ProcessGroupRoundRobin([ProcessGroup(*backends)])
    dist.barrier(group)

    dist.barrier(gloo)  # type: ignore[call-overload]
    dist.get_rank(gloo)  # type: ignore[arg-type]
    dist.send(x, 1, nccl)  # type: ignore[arg-type]
    ProcessGroupWrapper(group)  # type: ignore[arg-type]
    ProcessGroupRoundRobin([gloo])  # type: ignore[list-item]


def scaled(size: int, name: str) -> float:
    return size / len(name)


def launching() -> None:
    assert_type(dist.spawn(dist.get_rank, 2), list[int])
    assert_type(dist.spawn(scaled, 2, (1, "a"), backend="gloo", timeout=5), list[float])
    dist.register_torch_backend()

    dist.spawn(scaled, 2)  # type: ignore[arg-type]
    dist.spawn(scaled, 2, (1,))  # type: ignore[arg-type]
    dist.spawn(scaled, 2, ("a", 1))  # type: ignore[arg-type]
    dist.spawn(dist.get_rank, 2, backend="mpich")  # type: ignore[call-overload]


def the_rest_of_torchs_interface(x: torch.Tensor, theirs: torch.distributed.ProcessGroup) -> None:
    dist.all_reduce(x, torch.distributed.ReduceOp.SUM, theirs)
    assert_type(dist.all_gather_single(x, x, dist.group.WORLD, async_op=True), dist.Work)
    assert_type(dist.reduce_scatter_single(x, x), None)
    assert_type(dist.batch_isend_irecv([dist.P2POp(dist.isend, x, 1)]), list[dist.Work])
    names: list[str] = []
    dist.all_gather_object(names, "one")
    assert_type(dist.recv_object_list(names), int)
    dist.spawn(int, 2, backend="ucc")

    dist.all_gather_object(names, 1, None, "no")  # type: ignore[arg-type]
    dist.batch_isend_irecv([x])  # type: ignore[list-item]
