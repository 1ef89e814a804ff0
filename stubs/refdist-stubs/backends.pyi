from collections.abc import Sequence
from datetime import timedelta
from typing import Literal, Self

import torch
from torch._C._distributed_c10d import ProcessGroupNCCL as _TorchNCCL
from torch._C._distributed_c10d import Store

from ._api._group import ProcessGroupRoundRobin as ProcessGroupRoundRobin
from ._backends._collectives import Collectives

__all__ = [
    "Backend",
    "ProcessGroupGloo",
    "ProcessGroupMPI",
    "ProcessGroupNCCL",
    "ProcessGroupRoundRobin",
    "ProcessGroupShm",
    "ProcessGroupUCC",
    "ProcessGroupWrapper",
]

class Backend(Collectives):
    def name(self) -> Literal["shm", "gloo", "mpi", "ucc", "nccl"]: ...
    @property
    def device_type(self) -> Literal["cpu", "cuda"]: ...
    @property
    def supports_splitting(self) -> bool: ...
    @property
    def sequence_number(self) -> int: ...
    def eager_connect_single_device(self, device: torch.device) -> None: ...
    def split(self, ranks: Sequence[int], timeout: timedelta | float | None = None) -> Self: ...
    def shutdown(self) -> None: ...

class ProcessGroupShm(Backend):
    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None: ...

class ProcessGroupGloo(Backend):
    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None: ...

class ProcessGroupNCCL(Backend):
    def __init__(
        self,
        store: Store,
        rank: int,
        size: int,
        timeout: timedelta | float | None = None,
        options: _TorchNCCL.Options | None = None,
    ) -> None: ...

class ProcessGroupMPI(Backend):
    def __init__(self, timeout: timedelta | float | None = None) -> None: ...

class ProcessGroupUCC(Backend):
    def __init__(
        self, store: Store, rank: int, size: int, timeout: timedelta | float | None = None
    ) -> None: ...

class ProcessGroupWrapper(Backend):
    def __init__(self, wrapped_pg: Backend) -> None: ...
    @property
    def wrapped_pg(self) -> Backend: ...
