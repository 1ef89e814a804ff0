from collections.abc import Sequence

import torch

from ._collectives import Collectives
from .backends import Backend

__all__ = ["ProcessGroup", "ProcessGroupRoundRobin"]

class ProcessGroup(Collectives):
    def __init__(self, *backends: Backend) -> None: ...
    def get_backend(self, device: torch.device | str = "cpu") -> Backend: ...

class ProcessGroupRoundRobin(ProcessGroup):
    def __init__(self, groups: Sequence[ProcessGroup]) -> None: ...
