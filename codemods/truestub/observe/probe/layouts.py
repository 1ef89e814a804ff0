"""Read from CPython's own structures what Python would show only by a call or an assignment."""

from __future__ import annotations

import importlib.util
import sys
import types
from typing import TYPE_CHECKING, Any

_IS_READABLE = sys.implementation.name == "cpython" and bool(importlib.util.find_spec("_ctypes"))
if TYPE_CHECKING or _IS_READABLE:
    import ctypes

_WORD = tuple.__itemsize__
_HEADER = object.__basicsize__
_DESCRIPTOR_HEADER = _HEADER + 3 * _WORD  # The owner, the name and the qualified name.
_GET_BUFFER_SLOT, _READ_ONLY = 1, 1
_KEYWORDS, _NO_ARGUMENTS, _ONE_ARGUMENT = 2, 4, 8
# By the codes of `structmember.h`.
_MEMBER_TYPES = {
    **dict.fromkeys((0, 1, 2, 8, 9, 10, 11, 12, 17, 18, 19), "int"),
    **dict.fromkeys((3, 4), "float"),
    **dict.fromkeys((5, 7, 13), "str"),
    14: "bool",
}


def _word(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def _number(address: int) -> int:
    return ctypes.c_int.from_address(address).value


def _entry(descriptor: object) -> int | None:
    """The address of its `PyGetSetDef` or `PyMemberDef`."""
    is_known = _IS_READABLE and type(descriptor).__basicsize__ == _DESCRIPTOR_HEADER + _WORD
    return _word(id(descriptor) + _DESCRIPTOR_HEADER) if is_known else None


def has_setter(descriptor: object) -> bool | None:
    entry = _entry(descriptor)
    if entry is None:
        return None
    if type(descriptor) is types.GetSetDescriptorType:
        return bool(_word(entry + 2 * _WORD))
    return not _number(entry + 3 * _WORD) & _READ_ONLY


def member_type(descriptor: object) -> str | None:
    """The type that a field of a C structure is converted to, unless it holds any object."""
    entry = _entry(descriptor) if type(descriptor) is types.MemberDescriptorType else None
    return _MEMBER_TYPES.get(_number(entry + _WORD)) if entry else None


def convention(function: object) -> str | None:
    """What a C function is passed: `nothing`, `one` argument, `positional` ones, or `keywords`."""
    if issubclass(type(function), (types.MethodDescriptorType, types.ClassMethodDescriptorType)):
        offset = _DESCRIPTOR_HEADER
    elif issubclass(type(function), types.BuiltinFunctionType):
        offset = _HEADER
    else:
        return None
    if not _IS_READABLE:
        return None
    flags = _number(_word(id(function) + offset) + 2 * _WORD)
    if flags & (_NO_ARGUMENTS | _ONE_ARGUMENT):
        return "nothing" if flags & _NO_ARGUMENTS else "one"
    return "keywords" if flags & _KEYWORDS else "positional"


def is_buffer(cls: Any) -> bool:
    """Before Python 3.12, no method shows it. Before 3.10, a static type's slots cannot be had."""
    if not _IS_READABLE:
        return False
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
    try:
        get_slot = prototype(("PyType_GetSlot", ctypes.pythonapi))
        return bool(get_slot(ctypes.py_object(cls), _GET_BUFFER_SLOT))
    except SystemError:
        return False
