"""A UCC team with a context of its own. One thread may use it at a time."""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Callable
from ctypes import byref, c_uint64, c_void_p

import torch
from torch import Tensor

from . import _library as c
from ._library import LibraryError

ALLGATHER, ALLREDUCE, ALLTOALLV, BCAST = 1 << 0, 1 << 2, 1 << 4, 1 << 6
IN_PLACE, COUNT_64BIT, DISPLACEMENTS_64BIT = 1 << 0, 1 << 2, 1 << 3
DATATYPES = {
    torch.int32: 2 << 3,
    torch.int64: 3 << 3,
    torch.uint8: 5 << 3,
    torch.float32: 11 << 3,
    torch.float64: 12 << 3,
}
THREAD_MULTIPLE, CONTEXT_OOB = 2, 1 << 2
TEAM_EP, TEAM_EP_RANGE, TEAM_OOB = 1 << 2, 1 << 4, 1 << 7
_NO_MESSAGE = -6

Exchange = Callable[[bytes], list[bytes]]  # Gives some bytes to all ranks, and gets theirs.


def even(tensor: Tensor) -> c.Buffer:
    return c.Buffer(info=c.Even(tensor.data_ptr(), tensor.numel(), DATATYPES[tensor.dtype]))


def uneven(tensor: Tensor, sizes: list[int]) -> c.Buffer:
    array = c_uint64 * len(sizes)
    starts = array(*itertools.accumulate(sizes[:-1], initial=0))
    info = c.Uneven(tensor.data_ptr(), array(*sizes), starts, DATATYPES[tensor.dtype])
    return c.Buffer(info_v=info)


class Team:
    def __init__(self, rank: int, size: int, exchange: Exchange) -> None:
        self._ucc = ucc = c.load().ucc
        self._exchange = exchange
        self._error: BaseException | None = None  # A callback cannot raise it through C.
        at_once = c.OnRequest(lambda _: 0)
        self._oob = c.OutOfBand(c.AllGather(self._all_gather), at_once, at_once, None, size, rank)
        self._lib, self._context, self._team, config = (c_void_p() for _ in range(4))
        self._check(ucc.ucc_lib_config_read(None, None, byref(config)))
        status = ucc.ucc_init_version(
            1, 2, byref(c.LibParams(1, THREAD_MULTIPLE)), config, byref(self._lib)
        )
        ucc.ucc_lib_config_release(config)
        self._check(status)
        self._check(ucc.ucc_context_config_read(self._lib, None, byref(config)))
        params = c.ContextParams(CONTEXT_OOB, oob=self._oob)
        status = ucc.ucc_context_create(self._lib, byref(params), config, byref(self._context))
        ucc.ucc_context_config_release(config)
        self._check(status)
        team = c.TeamParams(TEAM_EP | TEAM_EP_RANGE | TEAM_OOB, ep=rank, oob=self._oob)
        self._check(
            ucc.ucc_team_create_post(byref(self._context), 1, byref(team), byref(self._team))
        )

    def _all_gather(self, own: int, whole: int, length: int, _: object, request: object) -> int:
        try:
            parts = b"".join(self._exchange(ctypes.string_at(own, length)))
            ctypes.memmove(whole, parts, min(len(parts), length * self._oob.n_oob_eps))
        except BaseException as error:
            self._error = error
            return _NO_MESSAGE
        return 0

    def _check(self, status: int) -> bool:
        """Whether the operation has ended."""
        if error := self._error:
            self._error = None
            raise error
        if status < 0:
            raise LibraryError(self._ucc.ucc_status_string(status).decode())
        return status == 0

    def is_connected(self) -> bool:
        self._check(self._ucc.ucc_context_progress(self._context))
        return self._check(self._ucc.ucc_team_create_test(self._team))

    def post(self, arguments: c.CollArgs) -> c_void_p:
        request, arguments.mask = c_void_p(), 1  # It says that `flags` is set.
        self._check(self._ucc.ucc_collective_init(byref(arguments), byref(request), self._team))
        self._check(self._ucc.ucc_collective_post(request))
        return request

    def has_ended(self, request: c_void_p) -> bool:
        """A request starts with its status. Once this is true, the request is gone."""
        self._check(self._ucc.ucc_context_progress(self._context))
        if has_ended := self._check(ctypes.c_int.from_address(request.value or 0).value):
            self._ucc.ucc_collective_finalize(request)
        return has_ended

    def close(self) -> None:
        """UCC would wait for the other ranks, which may be gone, or may never call this."""
        size = self._oob.n_oob_eps
        self._exchange = lambda own: [own] * size
        while self._ucc.ucc_team_destroy(self._team) == c.IN_PROGRESS:
            self._ucc.ucc_context_progress(self._context)
        self._ucc.ucc_context_destroy(self._context)
        self._ucc.ucc_finalize(self._lib)
