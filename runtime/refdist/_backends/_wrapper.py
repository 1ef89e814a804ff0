"""The checks of the shared-memory backend, for any other."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, Self

import torch

from .._errors import SetupError
from .._plans._calls import Call, Transfer, transfer_for
from .._plans._plan import Collective
from ._backend import Backend
from ._shm._backend import ProcessGroupShm
from ._texts import gathered, gathering, packed, unpacked
from ._work import Work

_TAGS = 2**14  # Twice this is the least that MPI allows.


class ProcessGroupWrapper(Backend):
    """Has the ranks compare each call before `wrapped_pg` runs it. All ranks construct it together.

    On one machine they compare through shared memory, which also finds deadlocks and lost ranks.
    Across machines only mismatches are found. The wrapper takes `wrapped_pg` over.
    """

    def __init__(self, wrapped_pg: Backend) -> None:
        if not isinstance(wrapped_pg, Backend):
            raise TypeError(f"`wrapped_pg` must be a Backend, not {type(wrapped_pg).__name__}")
        self._set_up(wrapped_pg._rank, wrapped_pg._ranks, wrapped_pg._timeout)

        def exchange(text: str) -> list[str]:
            call = gathering(packed(text, wrapped_pg.device_type), wrapped_pg)
            wrapped_pg._submit(call, False)
            return gathered(call)

        try:
            guard: Backend = ProcessGroupShm._beside(wrapped_pg, exchange)
        except SetupError:  # All ranks get it alike.
            guard = wrapped_pg.split(range(wrapped_pg.size()))
        self._wrap(wrapped_pg, guard)

    def _wrap(self, wrapped: Backend, guard: Backend) -> None:
        self._wrapped, self._guard = wrapped, guard
        self._name, self._device_type = wrapped._name, wrapped._device_type
        if not wrapped._has_tags:  # Its messages go straight to it, and must see these calls.
            self._worker, self._queued = wrapped._worker, wrapped._queued
            self._posted = wrapped._posted
        self._messages = itertools.count()
        self._health.listeners += (wrapped._health.fail, guard._health.fail)

    @property
    def wrapped_pg(self) -> Backend:
        return self._wrapped

    def eager_connect_single_device(self, device: torch.device) -> None:
        self._wrapped.eager_connect_single_device(device)

    def _connect(self, child: Self, members: tuple[int, ...], key: str) -> None:
        guard = self._guard.split(members, child._timeout)
        child._wrap(self._wrapped.split(members, child._timeout), guard)

    def _release(self) -> None:
        self._guard.shutdown()
        self._wrapped.shutdown()

    def _admit(self, call: Call[Any]) -> None:
        super()._admit(call)
        self._wrapped._admit(call)

    def _perform(self, call: Call[Collective]) -> None:
        own = f"{call.plan.signature} {call.plan.balance} {call.describe()}"
        comparison = gathering(packed(own, self._guard.device_type), self._guard, call)
        self._guard._submit(comparison, False)
        signatures, balances, texts = zip(
            *(t.split(" ", 2) for t in gathered(comparison)), strict=True
        )
        if len(set(signatures)) > 1 or sum(map(int, balances)) != 0:
            raise self._mismatch(enumerate(texts), "a collective")
        self._wrapped._submit(call, False)

    def _batch(self, calls: Sequence[Call[Any]]) -> list[Work]:
        return super()._batch(calls) if self._wrapped._has_tags else self._wrapped._batch(calls)

    def _post(self, transfer: Transfer, is_async: bool) -> Work:
        """Without tags, the messages that compare two ends could be taken for data."""
        post = super()._post if self._wrapped._has_tags else self._wrapped._post
        return post(transfer, is_async)

    def _start(self, transfer: Transfer, work: Work, is_async: bool) -> None:
        """The ends meet through the guard. Their data then gets a tag of its own."""
        plan, wrapped = transfer.plan, self._wrapped
        own = f"{plan.signature} {next(self._messages) % _TAGS} {transfer.describe()}"
        greeting, reply = packed(own, self._guard.device_type), packed(own, wrapped.device_type)
        first = transfer_for(transfer, greeting, plan.peer, plan.tag, plan.is_send)
        met = self._guard._post(first, is_async)

        def rest() -> int | None:
            met.wait()
            peer = plan.peer if plan.peer is not None else met.source_rank()
            tag = 2 * int(unpacked(greeting).split(" ", 2)[1])
            wrapped._submit(transfer_for(transfer, reply, peer, tag + 1, not plan.is_send), False)
            signature, _, text = unpacked(reply if plan.is_send else greeting).split(" ", 2)
            if int(signature) != plan.signature:
                raise self._mismatch([(self._rank, transfer.describe()), (peer, text)], "a message")
            data = transfer.tensors[0]
            wrapped._submit(transfer_for(transfer, data, peer, tag, plan.is_send), False)
            return None if plan.is_send else peer

        self._complete(transfer, work, is_async, rest)
