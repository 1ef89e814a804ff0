"""The one functional collective that calls a group's C++ method, which Python cannot override.

`torch.compile` emits it. Its CPU kernel is replaced by one that tells refdist's groups from others.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch._C._distributed_c10d import ProcessGroup, _register_work, _resolve_process_group

from ._group import TorchGroup

_NAMESPACE, _OPERATOR = "_c10d_functional", "all_gather_into_tensor_out"


@cache  # The replacement lasts as long as the result lives.
def install() -> object:
    library: Any = torch.library
    original = library.get_kernel(f"{_NAMESPACE}::{_OPERATOR}", "CPU")

    def kernel(
        keys: object, input: Tensor, group_size: int, group_name: Any, *, out: Tensor
    ) -> Any:
        is_group = isinstance(group_name, ProcessGroup)
        group = group_name if is_group else _resolve_process_group(group_name)
        if not isinstance(group, TorchGroup):
            return original.call_boxed(keys, input, group_size, group_name, out=out)
        _register_work(out, group.all_gather_single(out, input))
        return out

    replacement = library.Library(_NAMESPACE, "IMPL")
    replacement.impl(_OPERATOR, kernel, "CPU", with_keyset=True)
    return replacement
