"""Pass short texts between ranks as tensors."""

from __future__ import annotations

import ctypes
from typing import Any

import torch
from torch import Tensor

from .._plans._calls import Call
from .._plans._operations import ALL_GATHER_SINGLE
from ._collectives import Collectives

_LENGTH = 2048


def packed(text: str, device: torch.device | str = "cpu") -> Tensor:
    data = text.encode(errors="backslashreplace")[:_LENGTH].ljust(_LENGTH, b"\0")
    return torch.frombuffer(bytearray(data), dtype=torch.uint8).to(device)


def unpacked(tensor: Tensor) -> str:
    tensor = tensor.cpu()
    return ctypes.string_at(tensor.data_ptr(), _LENGTH).rstrip(b"\0").decode(errors="replace")


def gathering(own: Tensor, among: Collectives, shown_as: Call[Any] | None = None) -> Call[Any]:
    """An all_gather of one packed text from each rank. `gathered` reads its result."""
    call = among._prepare(ALL_GATHER_SINGLE, (own.new_empty(among.size(), _LENGTH), own))
    call.shown_as = shown_as
    return call


def gathered(call: Call[Any]) -> list[str]:
    return [unpacked(each) for each in call.tensors[0]]
