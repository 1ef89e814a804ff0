from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, overload

from torch import Tensor

from .._backends._work import Work
from .._plans._reduce_op import _AnyOp
from ._group import _AnyGroup

# Each collective has four forms: it blocks; `async_op=True` by name; by position; not known.
@overload
def all_reduce(
    tensor: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_reduce(
    tensor: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_reduce(
    tensor: Tensor, op: _AnyOp, group: _AnyGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def all_reduce(
    tensor: Tensor, op: _AnyOp = ..., group: _AnyGroup | None = None, async_op: bool = False
) -> Work | None: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    group_dst: int | None = None,
) -> None: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None,
    op: _AnyOp,
    group: _AnyGroup | None,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    group_src: int | None = None,
) -> None: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None,
    group: _AnyGroup | None,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: _AnyGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: _AnyGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather(
    tensor_list: Sequence[Tensor],
    tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_gather_single(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_gather_single(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather_single(
    output_tensor: Tensor, input_tensor: Tensor, group: _AnyGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def all_gather_single(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: _AnyGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def all_gather_into_tensor(
    output_tensor: Tensor,
    input_tensor: Tensor,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    group_dst: int | None = None,
) -> None: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None,
    dst: int | None,
    group: _AnyGroup | None,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None: ...
@overload
def gather_single(
    tensor: Tensor,
    gather_tensor: Tensor | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    group_dst: int | None = None,
) -> None: ...
@overload
def gather_single(
    tensor: Tensor,
    gather_tensor: Tensor | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather_single(
    tensor: Tensor,
    gather_tensor: Tensor | None,
    dst: int | None,
    group: _AnyGroup | None,
    async_op: Literal[True],
    group_dst: int | None = None,
) -> Work: ...
@overload
def gather_single(
    tensor: Tensor,
    gather_tensor: Tensor | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    group_src: int | None = None,
) -> None: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None,
    src: int | None,
    group: _AnyGroup | None,
    async_op: Literal[True],
    group_src: int | None = None,
) -> Work: ...
@overload
def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: _AnyGroup | None = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: _AnyOp,
    group: _AnyGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def reduce_scatter_single(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def reduce_scatter_single(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter_single(
    output: Tensor, input: Tensor, op: _AnyOp, group: _AnyGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def reduce_scatter_single(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: _AnyOp, group: _AnyGroup | None, async_op: Literal[True]
) -> Work: ...
@overload
def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: _AnyOp = ...,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: _AnyGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
) -> None: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None,
    input_split_sizes: Sequence[int] | None,
    group: _AnyGroup | None,
    async_op: Literal[True],
) -> Work: ...
@overload
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: _AnyGroup | None = None,
    async_op: bool = False,
) -> Work | None: ...
@overload
def barrier(
    group: _AnyGroup | None = None,
    async_op: Literal[False] = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> None: ...
@overload
def barrier(
    group: _AnyGroup | None = None,
    *,
    async_op: Literal[True],
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work: ...
@overload
def barrier(
    group: _AnyGroup | None,
    async_op: Literal[True],
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work: ...
@overload
def barrier(
    group: _AnyGroup | None = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | float | None = None,
) -> Work | None: ...
def monitored_barrier(
    group: _AnyGroup | None = None,
    timeout: timedelta | float | None = None,
    wait_all_ranks: bool = False,
) -> None: ...
