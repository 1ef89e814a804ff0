from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch._C._distributed_c10d import ProcessGroup as _TorchGroup

from .._backends._collectives import Collectives
from ..backends import Backend

__all__ = ["ProcessGroup", "ProcessGroupRoundRobin"]

class ProcessGroup(Collectives):
    def __init__(self, *backends: Backend) -> None: ...
    def get_backend(self, device: torch.device | str = "cpu") -> Backend: ...

_AnyGroup: TypeAlias = ProcessGroup | _TorchGroup

class ProcessGroupRoundRobin(ProcessGroup):
    def __init__(self, groups: Sequence[ProcessGroup]) -> None: ...
