"""The collectives and messages, with the parameters of `torch.distributed`.

`src` and `dst` are ranks in the default group. `group_src` and `group_dst` count within `group`.
"""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta

from torch import Tensor

from ._arguments import rank_in
from ._group import ProcessGroup
from ._reduce_op import ReduceOp
from ._work import Work
from ._world import place_of, resolve


def _peer(
    group: ProcessGroup, name: str, rank: int | None, group_rank: int | None, default: int | None
) -> int:
    if rank is not None and group_rank is not None:
        raise ValueError(f"give `{name}` or `group_{name}`, not both")
    if group_rank is not None:
        return rank_in(group_rank, f"group_{name}", len(group._ranks))
    if (rank := default if rank is None else rank) is None:
        raise ValueError(f"give `{name}` or `group_{name}`")
    return place_of(group, rank, name)


def _sender(group: ProcessGroup, src: int | None, group_src: int | None) -> int | None:
    return None if src is None and group_src is None else _peer(group, "src", src, group_src, None)


def all_reduce(
    tensor: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Combine the ranks' tensors, and leave the result in each."""
    group = resolve(group)
    if not async_op and group._try_all_reduce(tensor, op):
        return None
    return group.all_reduce(tensor, op, async_op=async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Combine the ranks' tensors into that of `dst`. The others stay as they are."""
    group = resolve(group)
    return group.reduce(tensor, _peer(group, "dst", dst, group_dst, None), op, async_op=async_op)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Copy the tensor of `src` to every rank."""
    group = resolve(group)
    return group.broadcast(tensor, _peer(group, "src", src, group_src, None), async_op=async_op)


def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Copy the tensor of each rank i into `tensor_list[i]` on every rank. Shapes may differ."""
    return resolve(group).all_gather(tensor_list, tensor, async_op=async_op)


def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Stack or concatenate the ranks' inputs along the first dimension, on every rank."""
    return resolve(group).all_gather_into_tensor(output_tensor, input_tensor, async_op=async_op)


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Copy the tensor of each rank i into `gather_list[i]` on `dst`, by default rank 0."""
    group = resolve(group)
    root = _peer(group, "dst", dst, group_dst, 0)
    return group.gather(tensor, gather_list, root, async_op=async_op)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Copy `scatter_list[i]` on `src`, by default rank 0, into the tensor of each rank i."""
    group = resolve(group)
    root = _peer(group, "src", src, group_src, 0)
    return group.scatter(tensor, scatter_list, root, async_op=async_op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Combine every rank's `input_list[i]` into the output of rank i."""
    return resolve(group).reduce_scatter(output, input_list, op, async_op=async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Combine block i of every rank's input, along the first dimension, into rank i's output."""
    return resolve(group).reduce_scatter_tensor(output, input, op, async_op=async_op)


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """Copy input j of each rank i into output i of rank j."""
    return resolve(group).all_to_all(output_tensor_list, input_tensor_list, async_op=async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` on blocks of rows, which are even unless their sizes are given."""
    return resolve(group).all_to_all_single(
        output, input, output_split_sizes, input_split_sizes, async_op=async_op
    )


def barrier(
    group: ProcessGroup | None = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work | None:
    """Wait until every rank is here. NCCL uses the current device, whatever `device_ids` says."""
    return resolve(group).barrier(async_op=async_op, timeout=timeout)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Send a tensor. This may block until `dst` receives it, and on "shm" it always does."""
    group = resolve(group)
    group.send(tensor, _peer(group, "dst", dst, group_dst, None), tag)


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Receive the oldest message with this tag from `src`, or from any rank. Gives its sender."""
    group = resolve(group)
    source = group.recv(tensor, _sender(group, src, group_src), tag)
    return group._ranks[source] if source >= 0 else -1


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work:
    """`send` in the background."""
    group = resolve(group)
    return group.isend(tensor, _peer(group, "dst", dst, group_dst, None), tag)


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work:
    """`recv` in the background."""
    group = resolve(group)
    return group.irecv(tensor, _sender(group, src, group_src), tag)
