"""The checks of the shared-memory backend, for any other."""

from __future__ import annotations

import itertools
from dataclasses import replace
from typing import Self

import torch

from ._backend import Backend
from ._calls import Call, Transfer
from ._errors import SetupError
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
            wrapped_pg._submit(call := gathering(text, wrapped_pg), False)
            return gathered(call)

        try:
            guard: Backend = ProcessGroupShm._beside(wrapped_pg, exchange)
        except SetupError:  # All ranks get it alike.
            guard = wrapped_pg.split(range(wrapped_pg.size()))
        self._wrap(wrapped_pg, guard)

    def _wrap(self, wrapped: Backend, guard: Backend) -> None:
        self._wrapped, self._guard = wrapped, guard
        self._name, self._device_type = wrapped._name, wrapped._device_type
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

    def _perform(self, call: Call) -> None:
        signature, balance = call.claim(self._rank)
        comparison = gathering(f"{signature} {balance} {call.describe()}", self._guard, call)
        self._guard._submit(comparison, False)
        signatures, balances, texts = zip(
            *(t.split(" ", 2) for t in gathered(comparison)), strict=True
        )
        if len(set(signatures)) > 1 or sum(map(int, balances)) != 0:
            raise self._mismatch(enumerate(texts), "a collective")
        self._wrapped._submit(call, False)

    def _start(self, transfer: Transfer, work: Work, is_async: bool) -> None:
        """The ends meet through the guard. Their data then gets a tag of its own."""
        own = f"{transfer.claim} {next(self._messages) % _TAGS} {transfer.describe()}"
        greeting = _carrying(transfer, own, self._guard)
        met = self._guard._post(greeting, is_async)

        def rest() -> int | None:
            met.wait()
            peer = transfer.peer if transfer.peer is not None else met.source_rank()
            tag = 2 * int(unpacked(greeting.data).split(" ", 2)[1])
            reply = _carrying(transfer, own, self._wrapped)
            reply = replace(reply, peer=peer, tag=tag + 1, is_send=not transfer.is_send)
            self._wrapped._post(reply, False).wait()
            claim, _, text = unpacked((reply if transfer.is_send else greeting).data).split(" ", 2)
            if int(claim) != transfer.claim:
                raise self._mismatch([(self._rank, transfer.describe()), (peer, text)], "a message")
            self._wrapped._post(replace(transfer, peer=peer, tag=tag), False).wait()
            return None if transfer.is_send else peer

        self._complete(transfer, work, is_async, rest)


def _carrying(transfer: Transfer, text: str, backend: Backend) -> Transfer:
    data = packed(text, backend.device_type)
    return replace(transfer, tensor=data, data=data)
