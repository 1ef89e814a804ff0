from collections.abc import Sequence
from typing import TypeVar

import torch

from ._group import _AnyGroup

_T = TypeVar("_T")

__all__ = [
    "all_gather_object",
    "broadcast_object_list",
    "gather_object",
    "recv_object_list",
    "scatter_object_list",
    "send_object_list",
]

def all_gather_object(
    object_list: list[_T], obj: object, group: _AnyGroup | None = None, weights_only: bool = False
) -> None: ...
def gather_object(
    obj: object,
    object_gather_list: list[_T] | None = None,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    group_dst: int | None = None,
    weights_only: bool = False,
) -> None: ...
def broadcast_object_list(
    object_list: list[_T],
    src: int | None = None,
    group: _AnyGroup | None = None,
    device: torch.device | None = None,
    group_src: int | None = None,
    weights_only: bool = False,
) -> None: ...
def scatter_object_list(
    scatter_object_output_list: list[_T],
    scatter_object_input_list: Sequence[object] | None = None,
    src: int | None = None,
    group: _AnyGroup | None = None,
    group_src: int | None = None,
    weights_only: bool = False,
) -> None: ...
def send_object_list(
    object_list: Sequence[object],
    dst: int | None = None,
    group: _AnyGroup | None = None,
    device: torch.device | None = None,
    group_dst: int | None = None,
    use_batch: bool = False,
    weights_only: bool = False,
) -> None: ...
def recv_object_list(
    object_list: list[_T],
    src: int | None = None,
    group: _AnyGroup | None = None,
    device: torch.device | None = None,
    group_src: int | None = None,
    use_batch: bool = False,
    weights_only: bool = False,
) -> int: ...
