"""Load libucc and the libucp beneath it, and declare what is used of their C interfaces.

Each structure has the fields up to the last one that is set, and room for all the others.
A test compares these with the libraries' headers.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import CFUNCTYPE, POINTER, Structure, Union, c_char, c_char_p, c_int, c_size_t
from ctypes import c_uint32 as u32
from ctypes import c_uint64 as u64
from ctypes import c_void_p as pointer
from functools import cache
from typing import NamedTuple

from ..._errors import SetupError

IN_PROGRESS = 1  # In both libraries, 0 is success, and an error is negative.
_ROOM = ("_room", c_char * 512)

AllGather = CFUNCTYPE(c_int, pointer, pointer, c_size_t, pointer, POINTER(pointer))
OnRequest = CFUNCTYPE(c_int, pointer)


class OutOfBand(Structure):
    _fields_ = (
        *(("allgather", AllGather), ("req_test", OnRequest), ("req_free", OnRequest)),
        *(("coll_info", pointer), ("n_oob_eps", u32), ("oob_ep", u32)),
    )


class LibParams(Structure):
    _fields_ = (("mask", u64), ("thread_mode", c_int), _ROOM)


class ContextParams(Structure):
    _fields_ = (("mask", u64), ("type", c_int), ("sync_type", c_int), ("oob", OutOfBand), _ROOM)


class TeamParams(Structure):
    _fields_ = (
        *(("mask", u64), ("flags", u64), ("ordering", c_int), ("outstanding_colls", u64)),
        *(("ep", u64), ("ep_list", pointer), ("ep_range", c_int), ("team_size", u64)),
        *(("sync_type", c_int), ("oob", OutOfBand), _ROOM),
    )


class Even(Structure):
    _fields_ = (("buffer", pointer), ("count", u64), ("datatype", u64), ("mem_type", c_int))


class Uneven(Structure):
    _fields_ = (
        *(("buffer", pointer), ("counts", POINTER(u64)), ("displacements", POINTER(u64))),
        *(("datatype", u64), ("mem_type", c_int)),
    )


class Buffer(Union):
    _fields_ = (("info", Even), ("info_v", Uneven))


class CollArgs(Structure):
    _fields_ = (
        *(("mask", u64), ("coll_type", c_int), ("src", Buffer), ("dst", Buffer)),
        *(("op", c_int), ("flags", u64), ("root", u64), _ROOM),
    )


class UcpParams(Structure):
    _fields_ = (("field_mask", u64), ("features", u64), _ROOM)


class WorkerParams(Structure):
    _fields_ = (("field_mask", u64), ("thread_mode", c_int), _ROOM)


class EndpointParams(Structure):
    _fields_ = (("field_mask", u64), ("address", c_char_p), _ROOM)


class RequestParams(Structure):
    _fields_ = (("op_attr_mask", u32), ("flags", u32), _ROOM)


class ReceiveInfo(Structure):
    _fields_ = (("sender_tag", u64), ("length", c_size_t))


class Libraries(NamedTuple):
    ucc: ctypes.CDLL
    ucp: ctypes.CDLL


@cache
def load() -> Libraries:
    """From `UCC_HOME` if that is set, or else from this environment or the system."""
    home = os.environ.get("UCC_HOME")
    own = os.path.join(home or sys.prefix, "lib")
    folder = own if home or os.path.exists(os.path.join(own, "libucc.so.1")) else ""
    # UCX would otherwise take over the program's handlers of SIGSEGV and SIGHUP.
    os.environ.setdefault("UCX_ERROR_SIGNALS", "")
    os.environ.setdefault("UCX_DEBUG_SIGNO", "0")
    try:
        ucc = ctypes.CDLL(os.path.join(folder, "libucc.so.1"))
        beside = os.path.join(folder, "libucp.so.0")
        ucp = ctypes.CDLL(beside if os.path.exists(beside) else "libucp.so.0")
    except OSError as error:
        raise SetupError(
            f"the ucc backend needs libucc, which cannot be loaded ({error}); install it with "
            "`micromamba create -p DIR -c conda-forge ucc`, and set UCC_HOME to DIR"
        ) from None
    ucc.ucc_status_string.restype = ucp.ucs_status_string.restype = c_char_p
    ucp.ucp_tag_send_nbx.argtypes = (pointer, pointer, c_size_t, u64, pointer)
    ucp.ucp_tag_recv_nbx.argtypes = (pointer, pointer, c_size_t, u64, u64, pointer)
    ucp.ucp_tag_send_nbx.restype = ucp.ucp_tag_recv_nbx.restype = ctypes.c_ssize_t
    ucp.ucp_request_check_status.restype = ucp.ucp_tag_recv_request_test.restype = ctypes.c_int8
    return Libraries(ucc, ucp)


class LibraryError(Exception):
    """A status of either library. The backend says which rank got it."""
