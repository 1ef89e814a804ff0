"""The backend over shared memory, whose checks are always on."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

import torch
from torch import Tensor
from torch._C._distributed_c10d import Store

from .._arguments import seconds
from .._backend import Backend
from .._calls import Call, Request, Transfer, digest
from .._collectives import all_reduce_call
from .._errors import MismatchError
from .._kernels import direct_plan, reduction
from .._reduce_op import ReduceOp
from .._staging import Staged
from .._texts import Meeting, gathered, gathering, packed, unpacked
from .._work import Work
from ._membership import Member
from ._monitor import Wait
from ._node import Exchange, GroupMemory, Node, open_group, outcome, value_of

_ORDINARY = (Tensor, torch.nn.Parameter)
_NOTHING = (0, 0)


class ProcessGroupShm(Backend):
    """CPU tensors between the processes of one Linux machine."""

    _name = "shm"

    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None:
        meeting = Meeting(store, rank, size, seconds(timeout))
        self._set_up(rank, range(size), seconds(timeout))
        self._found(meeting.exchange)

    @classmethod
    def _beside(cls, other: Backend, exchange: Exchange) -> Self:
        self = object.__new__(cls)
        self._set_up(other._rank, other._ranks, other._timeout)
        self._found(exchange)
        return self

    def _found(self, exchange: Exchange) -> None:
        node = Node(self._rank, len(self._ranks), exchange)
        request = Request(name="init_process_group", arguments={})
        self._enter(node, range(len(self._ranks)), *node.first_group.pop(), request)

    def _enter(
        self, node: Node, places: Sequence[int], memory: mmap.mmap, context: int, request: Request
    ) -> None:
        self._node = node
        self._member = Member(self, node.processes, places, memory, context)
        self._channel = node.channel(memory, self._rank, len(places))
        self._health.listeners += (node.post.abandon, self._member.announce)
        # After this, no rank needs the store or the first rank's descriptors.
        nothing = [None] * len(places)
        self._run(
            Call(name="barrier", arguments={}, sends=nothing, receives=nothing, shown_as=request)
        )

    def _connect(self, child: Self, members: tuple[int, ...], key: str) -> None:
        """By messages, so that a rank that does not come is noticed as in any other call."""
        request = Request(name="new_group", arguments={"ranks": list(child._ranks)})
        is_first, made = child._rank == 0, []

        def make() -> object:
            made.append(GroupMemory(len(members)))
            return made[0].card

        data = packed(outcome(make) if is_first else "")
        for peer in members[1:] if is_first else members[:1]:
            transfer = Transfer(
                name=request.name,
                arguments=request.arguments,
                timeout=child._timeout,
                data=data,
                peer=peer,
                tag=-1 - digest(key),
                is_send=is_first,
            )
            self._post(transfer, False).wait()
        memory, context = open_group(value_of(unpacked(data), child._ranks[0]))
        places = [self._member.places[each] for each in members]
        child._enter(self._node, places, memory, context, request)

    def _release(self) -> None:
        self._node.post.lane.close()
        # A call on another thread ends at its next look. One under a signal handler does not.
        if self._turn.acquire(timeout=0.5):
            del self._node, self._member, self._channel
            self._turn.release()

    def _rename(self, ranks: tuple[int, ...]) -> None:
        self._ranks = self._member.names = ranks

    def _start(self, transfer: Transfer, work: Work, is_async: bool) -> None:
        self._node.post.start(self._member, transfer, work, is_async)

    def _try_all_reduce(self, tensor: Tensor, op: ReduceOp) -> bool:
        try:  # Whatever is wrong or unusual here, the usual path knows what to say or do.
            if type(tensor) not in _ORDINARY or not tensor.is_cpu or not tensor.is_contiguous():
                return False
            plan = direct_plan(tensor.dtype, op, tensor.shape)
            address = tensor.data_ptr()
        except (RuntimeError, TypeError, ValueError):
            return False
        if plan is None or not address or tensor.is_neg() or self._queued:
            return False
        signature, size, dtype_code, op_code = plan
        if tensor.untyped_storage().nbytes() < size + tensor.storage_offset() * tensor.itemsize:
            return False
        with self._turn:
            if self._health.failure:
                return False
            self._sequence_number += 1
            try:
                if not self._channel.all_reduce(
                    signature, address, size, dtype_code, op_code, self._watch, (tensor, op)
                ):
                    raise self._disagreement(all_reduce_call(tensor, op, len(self._ranks)))
            except BaseException as error:
                self._give_up(error)
                raise
        return True

    def _perform(self, call: Call) -> None:
        staged, own = Staged(call, self._rank), self._rank
        signature, balance = call.claim(own)
        how = reduction(call.op, staged.dtype) if call.op and staged.dtype else None
        receives = list(map(_span, staged.receives))
        if how and call.name == "all_reduce":
            is_done = self._channel.all_reduce(signature, *receives[own], *how, self._watch, call)
        else:
            sends = _apart(staged, receives, own)
            is_done = self._channel.exchange(
                signature, balance, call.is_shared, sends, receives, how, self._watch, call
            )
        if not is_done:
            raise self._disagreement(call)
        staged.finish()

    def _disagreement(self, call: Call) -> MismatchError:
        """Every rank has seen it at the same step, so they can all tell each other their calls."""
        self._perform(comparison := gathering(call.describe(), self, call))
        return self._mismatch(enumerate(gathered(comparison)), "a collective")

    def _watch(self, subject: Call | tuple[Tensor, ReduceOp], is_stalled: bool) -> None:
        member = self._member
        call = subject if isinstance(subject, Call) else all_reduce_call(*subject, len(self._ranks))

        def waits() -> list[Wait]:
            missing = [rank for rank in member.others if not self._channel.has_arrived(rank)]
            text, timeout = (call.shown_as or call).describe(), call.timeout or self._timeout
            return [Wait(member, text, missing, member.others, timeout)] if missing else []

        self._node.monitor.watch(waits, is_stalled)


def _span(tensor: Tensor | None) -> tuple[int, int]:
    return _NOTHING if tensor is None else (tensor.data_ptr(), tensor.nbytes)


def _apart(staged: Staged, receives: list[tuple[int, int]], own: int) -> list[tuple[int, int]]:
    """The spans to send. One that a result would overwrite too early is copied first."""
    targets = {span for span in receives if span[1]}
    spans: dict[int, tuple[int, int]] = {}
    originals = list(staged.sends)
    for rank, tensor in enumerate(originals):
        if id(tensor) not in spans:
            start, size = span = _span(tensor)
            crossed = [t for t in targets if t[0] < start + size and start < t[0] + t[1]]
            is_in_place = crossed == [span] == [receives[own]] and tensor is originals[own]
            if crossed and not is_in_place and tensor is not None:
                staged.sends[rank] = copy = tensor.clone()
                span = _span(copy)
            spans[id(tensor)] = span
    return [spans[id(each)] for each in originals]
