from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, overload

from torch import Tensor

from ._group import ProcessGroup
from ._reduce_op import ReduceOp
from ._work import Work

# Each collective has four forms: it blocks; `async_op=True` by name; by position; not known.
@overload
def all_reduce(
    tensor: Tensor,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_reduce(
    tensor: Tensor,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_reduce(
    tensor: Tensor, op: ReduceOp, group: ProcessGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def all_reduce(
    tensor: Tensor, op: ReduceOp = ..., group: ProcessGroup | None = None, async_op: bool = False
) -> Work | None: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
    group_dst: int | None = None,
) -> None: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None,
    op: ReduceOp,
    group: ProcessGroup | None,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
    group_src: int | None = None,
) -> None: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None,
    group: ProcessGroup | None,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: ProcessGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: ProcessGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
    group_dst: int | None = None,
) -> None: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None,
    dst: int | None,
    group: ProcessGroup | None,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
    group_src: int | None = None,
) -> None: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None,
    src: int | None,
    group: ProcessGroup | None,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp,
    group: ProcessGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: ReduceOp, group: ProcessGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ...,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: ProcessGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None,
    input_split_sizes: Sequence[int] | None,
    group: ProcessGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: ProcessGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def barrier(
    group: ProcessGroup | None = None,
    async_op: Literal[False] = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> None: ...
@overload
def barrier(
    group: ProcessGroup | None = None,
    *,
    async_op: Literal[True],
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work: ...
@overload
def barrier(
    group: ProcessGroup | None,
    async_op: Literal[True],
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work: ...
@overload
def barrier(
    group: ProcessGroup | None = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work | None: ...
def send(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None: ...
def recv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int: ...
def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work: ...
def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work: ...
