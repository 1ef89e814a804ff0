from abc import ABCMeta
from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, overload

from torch import Tensor

from .._plans._reduce_op import _AnyOp
from ._work import Work

__all__ = ["Collectives"]

class Collectives(metaclass=ABCMeta):
    def rank(self) -> int: ...
    def size(self) -> int: ...
    @overload
    def all_reduce(
        self, tensor: Tensor, op: _AnyOp = ..., *, async_op: Literal[False] = False
    ) -> None: ...
    @overload
    def all_reduce(self, tensor: Tensor, op: _AnyOp = ..., *, async_op: Literal[True]) -> Work: ...
    @overload
    def all_reduce(self, tensor: Tensor, op: _AnyOp = ..., *, async_op: bool) -> Work | None: ...
    @overload
    def reduce(
        self, tensor: Tensor, dst: int, op: _AnyOp = ..., *, async_op: Literal[False] = False
    ) -> None: ...
    @overload
    def reduce(
        self, tensor: Tensor, dst: int, op: _AnyOp = ..., *, async_op: Literal[True]
    ) -> Work: ...
    @overload
    def reduce(
        self, tensor: Tensor, dst: int, op: _AnyOp = ..., *, async_op: bool
    ) -> Work | None: ...
    @overload
    def broadcast(self, tensor: Tensor, src: int, *, async_op: Literal[False] = False) -> None: ...
    @overload
    def broadcast(self, tensor: Tensor, src: int, *, async_op: Literal[True]) -> Work: ...
    @overload
    def broadcast(self, tensor: Tensor, src: int, *, async_op: bool) -> Work | None: ...
    @overload
    def all_gather(
        self, tensor_list: Sequence[Tensor], tensor: Tensor, *, async_op: Literal[False] = False
    ) -> None: ...
    @overload
    def all_gather(
        self, tensor_list: Sequence[Tensor], tensor: Tensor, *, async_op: Literal[True]
    ) -> Work: ...
    @overload
    def all_gather(
        self, tensor_list: Sequence[Tensor], tensor: Tensor, *, async_op: bool
    ) -> Work | None: ...
    @overload
    def all_gather_into_tensor(
        self, output_tensor: Tensor, input_tensor: Tensor, *, async_op: Literal[False] = False
    ) -> None: ...
    @overload
    def all_gather_into_tensor(
        self, output_tensor: Tensor, input_tensor: Tensor, *, async_op: Literal[True]
    ) -> Work: ...
    @overload
    def all_gather_into_tensor(
        self, output_tensor: Tensor, input_tensor: Tensor, *, async_op: bool
    ) -> Work | None: ...
    @overload
    def gather(
        self,
        tensor: Tensor,
        gather_list: Sequence[Tensor] | None,
        dst: int,
        *,
        async_op: Literal[False] = False,
    ) -> None: ...
    @overload
    def gather(
        self,
        tensor: Tensor,
        gather_list: Sequence[Tensor] | None,
        dst: int,
        *,
        async_op: Literal[True],
    ) -> Work: ...
    @overload
    def gather(
        self, tensor: Tensor, gather_list: Sequence[Tensor] | None, dst: int, *, async_op: bool
    ) -> Work | None: ...
    @overload
    def scatter(
        self,
        tensor: Tensor,
        scatter_list: Sequence[Tensor] | None,
        src: int,
        *,
        async_op: Literal[False] = False,
    ) -> None: ...
    @overload
    def scatter(
        self,
        tensor: Tensor,
        scatter_list: Sequence[Tensor] | None,
        src: int,
        *,
        async_op: Literal[True],
    ) -> Work: ...
    @overload
    def scatter(
        self, tensor: Tensor, scatter_list: Sequence[Tensor] | None, src: int, *, async_op: bool
    ) -> Work | None: ...
    @overload
    def reduce_scatter(
        self,
        output: Tensor,
        input_list: Sequence[Tensor],
        op: _AnyOp = ...,
        *,
        async_op: Literal[False] = False,
    ) -> None: ...
    @overload
    def reduce_scatter(
        self,
        output: Tensor,
        input_list: Sequence[Tensor],
        op: _AnyOp = ...,
        *,
        async_op: Literal[True],
    ) -> Work: ...
    @overload
    def reduce_scatter(
        self, output: Tensor, input_list: Sequence[Tensor], op: _AnyOp = ..., *, async_op: bool
    ) -> Work | None: ...
    @overload
    def reduce_scatter_tensor(
        self, output: Tensor, input: Tensor, op: _AnyOp = ..., *, async_op: Literal[False] = False
    ) -> None: ...
    @overload
    def reduce_scatter_tensor(
        self, output: Tensor, input: Tensor, op: _AnyOp = ..., *, async_op: Literal[True]
    ) -> Work: ...
    @overload
    def reduce_scatter_tensor(
        self, output: Tensor, input: Tensor, op: _AnyOp = ..., *, async_op: bool
    ) -> Work | None: ...
    @overload
    def all_to_all(
        self,
        output_tensor_list: Sequence[Tensor],
        input_tensor_list: Sequence[Tensor],
        *,
        async_op: Literal[False] = False,
    ) -> None: ...
    @overload
    def all_to_all(
        self,
        output_tensor_list: Sequence[Tensor],
        input_tensor_list: Sequence[Tensor],
        *,
        async_op: Literal[True],
    ) -> Work: ...
    @overload
    def all_to_all(
        self,
        output_tensor_list: Sequence[Tensor],
        input_tensor_list: Sequence[Tensor],
        *,
        async_op: bool,
    ) -> Work | None: ...
    @overload
    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int] | None = None,
        input_split_sizes: Sequence[int] | None = None,
        *,
        async_op: Literal[False] = False,
    ) -> None: ...
    @overload
    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int] | None = None,
        input_split_sizes: Sequence[int] | None = None,
        *,
        async_op: Literal[True],
    ) -> Work: ...
    @overload
    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int] | None = None,
        input_split_sizes: Sequence[int] | None = None,
        *,
        async_op: bool,
    ) -> Work | None: ...
    @overload
    def barrier(
        self, *, async_op: Literal[False] = False, timeout: timedelta | float | None = None
    ) -> None: ...
    @overload
    def barrier(
        self, *, async_op: Literal[True], timeout: timedelta | float | None = None
    ) -> Work: ...
    @overload
    def barrier(
        self, *, async_op: bool, timeout: timedelta | float | None = None
    ) -> Work | None: ...
    def send(self, tensor: Tensor, dst: int, tag: int = 0) -> None: ...
    def recv(self, tensor: Tensor, src: int | None = None, tag: int = 0) -> int: ...
    def isend(self, tensor: Tensor, dst: int, tag: int = 0) -> Work: ...
    def irecv(self, tensor: Tensor, src: int | None = None, tag: int = 0) -> Work: ...
