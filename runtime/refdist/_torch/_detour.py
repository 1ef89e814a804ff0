"""The one functional collective that calls a group's C++ method, which Python cannot override.

`torch.compile` emits it. Its CPU kernel is replaced by the same call from Python, for every group:
a call of the original from here would hold the GIL, on which Gloo's threads can deadlock.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._C._distributed_c10d import ProcessGroup, _register_work, _resolve_process_group


def _all_gather_out(input: Tensor, group_size: int, group_name: Any, *, out: Tensor) -> Tensor:
    is_group = isinstance(group_name, ProcessGroup)
    group: Any = group_name if is_group else _resolve_process_group(group_name)
    _register_work(out, group.all_gather_single(out, input.contiguous()))
    return out


@cache  # The replacement lasts as long as the result lives.
def install() -> object:
    library: Any = torch.library
    replacement = library.Library("_c10d_functional", "IMPL")
    replacement.impl("all_gather_into_tensor_out", _all_gather_out, "CPU")
    return replacement
