"""Tagged messages through UCX, on which UCC is built. One thread may use this at a time.

UCC's own stand-in is a broadcast between two ranks. It has 16-bit tags, and needs a known source.
"""

from __future__ import annotations

import ctypes
from ctypes import byref, c_size_t, c_void_p

from torch import Tensor

from . import _library as c
from ._library import LibraryError
from ._team import Exchange

FEATURE_TAG, THREAD_SERIALIZED, NO_IMMEDIATE_COMPLETION = 1, 1, 1 << 16
_TAG_BITS = 32  # The sender's rank is in the bits above.


class Tags:
    def __init__(self, rank: int, exchange: Exchange) -> None:
        self._ucp = ucp = c.load().ucp
        self._rank = rank
        self._context, self._worker, address, length = (
            c_void_p(),
            c_void_p(),
            c_void_p(),
            c_size_t(),
        )
        features = c.UcpParams(1, FEATURE_TAG)
        self._check(ucp.ucp_init_version(1, 10, byref(features), None, byref(self._context)))
        mode = c.WorkerParams(1, THREAD_SERIALIZED)
        self._check(ucp.ucp_worker_create(self._context, byref(mode), byref(self._worker)))
        self._check(ucp.ucp_worker_get_address(self._worker, byref(address), byref(length)))
        own = ctypes.string_at(address, length.value)
        ucp.ucp_worker_release_address(self._worker, address)
        self._addresses = exchange(own)
        self._endpoints: dict[int, c_void_p] = {}

    def _check(self, status: int) -> bool:
        """Whether the operation has ended. A status is one signed byte."""
        if (status := ctypes.c_int8(status).value) < 0:
            raise LibraryError(self._ucp.ucs_status_string(status).decode())
        return status == 0

    def _request(self, result: int) -> c_void_p:
        if result < 0:
            self._check(result)
        return c_void_p(result)

    def send(self, data: Tensor, peer: int, tag: int) -> c_void_p:
        if peer not in self._endpoints:
            params, made = c.EndpointParams(1, self._addresses[peer]), c_void_p()
            self._check(self._ucp.ucp_ep_create(self._worker, byref(params), byref(made)))
            self._endpoints[peer] = made
        label, params_ = self._rank << _TAG_BITS | tag, byref(c.RequestParams())
        return self._request(
            self._ucp.ucp_tag_send_nbx(
                self._endpoints[peer], data.data_ptr(), data.nbytes, label, params_
            )
        )

    def receive(self, data: Tensor, peer: int | None, tag: int) -> c_void_p:
        label, mask = (peer or 0) << _TAG_BITS | tag, 2 ** (_TAG_BITS if peer is None else 64) - 1
        params = byref(c.RequestParams(NO_IMMEDIATE_COMPLETION))
        return self._request(
            self._ucp.ucp_tag_recv_nbx(
                self._worker, data.data_ptr(), data.nbytes, label, mask, params
            )
        )

    def has_ended(self, request: c_void_p, info: c.ReceiveInfo | None) -> bool:
        """`info` is for a receive. Once this is true, the request is gone."""
        ucp = self._ucp
        while ucp.ucp_worker_progress(self._worker):
            pass
        if not request:
            return True
        if info is None:
            has_ended = self._check(ucp.ucp_request_check_status(request))
        else:
            has_ended = self._check(ucp.ucp_tag_recv_request_test(request, byref(info)))
        if has_ended:
            ucp.ucp_request_free(request)
        return has_ended

    def close(self) -> None:
        self._ucp.ucp_worker_destroy(self._worker)
        self._ucp.ucp_cleanup(self._context)


def sender_of(info: c.ReceiveInfo) -> int:
    return int(info.sender_tag) >> _TAG_BITS
