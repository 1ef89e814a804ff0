"""The operations of a group or a backend. Each checks its arguments and describes its part."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import timedelta

from torch import Tensor

from . import _arguments as check
from ._calls import Call, Transfer
from ._reduce_op import ReduceOp, check_op
from ._work import Work

__all__ = ["Collectives"]


class Collectives(ABC):
    """Ranks here count within the group. The functions of `refdist` say what each call does."""

    _rank: int
    _ranks: tuple[int, ...]  # The members' ranks in the world, by which errors name them.

    @abstractmethod
    def _submit(self, call: Call, async_op: bool) -> Work | None: ...

    @abstractmethod
    def _post(self, transfer: Transfer, is_async: bool) -> Work: ...

    def _try_all_reduce(self, tensor: Tensor, op: ReduceOp) -> bool:
        """A shortcut for the commonest call. False leaves it to the usual path."""
        return False

    def rank(self) -> int:
        return self._rank

    def size(self) -> int:
        return len(self._ranks)

    def all_reduce(
        self, tensor: Tensor, op: ReduceOp = ReduceOp.SUM, *, async_op: bool = False
    ) -> Work | None:
        if not async_op and self._try_all_reduce(tensor, op):
            return None
        tensor = check.writable(tensor, "tensor")
        call = all_reduce_call(tensor, check_op(op, tensor.dtype), len(self._ranks))
        return self._submit(call, async_op)

    def reduce(
        self, tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, *, async_op: bool = False
    ) -> Work | None:
        dst = check.rank_in(dst, "dst", len(self._ranks))
        tensor = (check.writable if dst == self._rank else check.readable)(tensor, "tensor")
        call = Call(
            name="reduce",
            arguments={"tensor": tensor, "dst": self._ranks[dst], "op": op},
            tensor=tensor,
            sends=self._only(dst, tensor),
            receives=[tensor if dst == self._rank else None] * len(self._ranks),
            op=check_op(op, tensor.dtype),
            root=dst,
        )
        return self._submit(call, async_op)

    def broadcast(self, tensor: Tensor, src: int, *, async_op: bool = False) -> Work | None:
        src = check.rank_in(src, "src", len(self._ranks))
        is_root = src == self._rank
        tensor = (check.readable if is_root else check.writable)(tensor, "tensor")
        call = Call(
            name="broadcast",
            arguments={"tensor": tensor, "src": self._ranks[src]},
            tensor=tensor,
            sends=[tensor if is_root and j != src else None for j in range(len(self._ranks))],
            receives=self._only(src, None if is_root else tensor),
            root=src,
        )
        return self._submit(call, async_op)

    def all_gather(
        self, tensor_list: Sequence[Tensor], tensor: Tensor, *, async_op: bool = False
    ) -> Work | None:
        tensor = check.readable(tensor, "tensor")
        call = Call(
            name="all_gather",
            arguments={"tensor_list": tensor_list, "tensor": tensor},
            tensor=tensor,
            sends=[tensor] * len(self._ranks),
            receives=check.one_each(tensor_list, "tensor_list", len(self._ranks), tensor, True),
        )
        return self._submit(call, async_op)

    def all_gather_into_tensor(
        self, output_tensor: Tensor, input_tensor: Tensor, *, async_op: bool = False
    ) -> Work | None:
        whole = check.writable(output_tensor, "output_tensor")
        part = check.readable(input_tensor, "input_tensor")
        call = Call(
            name="all_gather_into_tensor",
            arguments={"output_tensor": whole, "input_tensor": part},
            tensor=whole,
            sends=[part] * len(self._ranks),
            receives=check.blocks(whole, "output_tensor", len(self._ranks), part),
        )
        return self._submit(call, async_op)

    def gather(
        self,
        tensor: Tensor,
        gather_list: Sequence[Tensor] | None,
        dst: int,
        *,
        async_op: bool = False,
    ) -> Work | None:
        dst = check.rank_in(dst, "dst", len(self._ranks))
        tensor = check.readable(tensor, "tensor")
        call = Call(
            name="gather",
            arguments={"tensor": tensor, "gather_list": gather_list, "dst": self._ranks[dst]},
            tensor=tensor,
            sends=self._only(dst, tensor),
            receives=self._at_root(dst, gather_list, "gather_list", tensor),
            root=dst,
        )
        return self._submit(call, async_op)

    def scatter(
        self,
        tensor: Tensor,
        scatter_list: Sequence[Tensor] | None,
        src: int,
        *,
        async_op: bool = False,
    ) -> Work | None:
        src = check.rank_in(src, "src", len(self._ranks))
        tensor = check.writable(tensor, "tensor")
        call = Call(
            name="scatter",
            arguments={"tensor": tensor, "scatter_list": scatter_list, "src": self._ranks[src]},
            tensor=tensor,
            sends=self._at_root(src, scatter_list, "scatter_list", tensor),
            receives=self._only(src, tensor),
            root=src,
        )
        return self._submit(call, async_op)

    def reduce_scatter(
        self,
        output: Tensor,
        input_list: Sequence[Tensor],
        op: ReduceOp = ReduceOp.SUM,
        *,
        async_op: bool = False,
    ) -> Work | None:
        output = check.writable(output, "output")
        call = Call(
            name="reduce_scatter",
            arguments={"output": output, "input_list": input_list, "op": op},
            tensor=output,
            sends=check.one_each(input_list, "input_list", len(self._ranks), output, False),
            receives=[output] * len(self._ranks),
            op=check_op(op, output.dtype),
        )
        return self._submit(call, async_op)

    def reduce_scatter_tensor(
        self, output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, *, async_op: bool = False
    ) -> Work | None:
        output, input = check.writable(output, "output"), check.readable(input, "input")
        call = Call(
            name="reduce_scatter_tensor",
            arguments={"output": output, "input": input, "op": op},
            tensor=output,
            sends=check.blocks(input, "input", len(self._ranks), output),
            receives=[output] * len(self._ranks),
            op=check_op(op, output.dtype),
        )
        return self._submit(call, async_op)

    def all_to_all(
        self,
        output_tensor_list: Sequence[Tensor],
        input_tensor_list: Sequence[Tensor],
        *,
        async_op: bool = False,
    ) -> Work | None:
        size = len(self._ranks)
        sends = check.one_each(input_tensor_list, "input_tensor_list", size, None, False)
        receives = check.one_each(output_tensor_list, "output_tensor_list", size, sends[0], True)
        call = Call(
            name="all_to_all",
            arguments={"output_tensor_list": receives, "input_tensor_list": sends},
            tensor=sends[0],
            sends=sends,
            receives=receives,
        )
        return self._submit(call, async_op)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_split_sizes: Sequence[int] | None = None,
        input_split_sizes: Sequence[int] | None = None,
        *,
        async_op: bool = False,
    ) -> Work | None:
        output = check.writable(output, "output")
        input = check.alike(check.readable(input, "input"), "input", output)
        call = Call(
            name="all_to_all_single",
            arguments={
                "output": output,
                "input": input,
                "output_split_sizes": output_split_sizes,
                "input_split_sizes": input_split_sizes,
            },
            tensor=output,
            sends=check.rows(input, "input", len(self._ranks), input_split_sizes),
            receives=check.rows(output, "output", len(self._ranks), output_split_sizes),
        )
        return self._submit(call, async_op)

    def barrier(
        self, *, async_op: bool = False, timeout: timedelta | float | None = None
    ) -> Work | None:
        nothing = [None] * len(self._ranks)
        limit = None if timeout is None else check.seconds(timeout)
        call = Call(name="barrier", arguments={}, sends=nothing, receives=nothing, timeout=limit)
        return self._submit(call, async_op)

    def send(self, tensor: Tensor, dst: int, tag: int = 0) -> None:
        self._post(self._transfer("send", tensor, dst, tag), False).wait()

    def recv(self, tensor: Tensor, src: int | None = None, tag: int = 0) -> int:
        work = self._post(self._transfer("recv", tensor, src, tag), False)
        work.wait()
        return work.source_rank()

    def isend(self, tensor: Tensor, dst: int, tag: int = 0) -> Work:
        return self._post(self._transfer("isend", tensor, dst, tag), True)

    def irecv(self, tensor: Tensor, src: int | None = None, tag: int = 0) -> Work:
        return self._post(self._transfer("irecv", tensor, src, tag), True)

    def _transfer(self, name: str, tensor: Tensor, peer: int | None, tag: int) -> Transfer:
        is_send = name.endswith("send")
        role = "dst" if is_send else "src"
        tensor = (check.readable if is_send else check.writable)(tensor, "tensor")
        if is_send or peer is not None:
            peer = check.rank_in(-1 if peer is None else peer, role, len(self._ranks))
        if peer == self._rank or len(self._ranks) == 1:
            raise ValueError(f"`{role}` must be another rank than this one")
        shown = None if peer is None else self._ranks[peer]
        transfer = Transfer(
            name=name,
            arguments={"tensor": tensor, role: shown, "tag": tag},
            tensor=tensor,
            data=tensor,
            peer=peer,
            tag=check.message_tag(tag),
            is_send=is_send,
        )
        transfer.pin()
        return transfer

    def _only(self, rank: int, tensor: Tensor | None) -> list[Tensor | None]:
        return [tensor if each == rank else None for each in range(len(self._ranks))]

    def _at_root(
        self, root: int, tensors: Sequence[Tensor] | None, name: str, model: Tensor
    ) -> Sequence[Tensor | None]:
        if root == self._rank:
            return check.one_each(tensors, name, len(self._ranks), model, name == "gather_list")
        if tensors is not None and len(tensors):
            raise ValueError(f"`{name}` is only for rank {self._ranks[root]}; pass None elsewhere")
        return [None] * len(self._ranks)


def all_reduce_call(tensor: Tensor, op: ReduceOp, size: int) -> Call:
    everywhere = [tensor] * size
    return Call(
        name="all_reduce",
        arguments={"tensor": tensor, "op": op},
        tensor=tensor,
        sends=everywhere,
        receives=everywhere,
        op=op,
    )
