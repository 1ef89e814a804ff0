from collections.abc import Callable, Iterable, Sequence
from datetime import timedelta
from typing import (
    Final,
    Literal,
    ParamSpec,
    TypeAlias,
    TypeVar,
    TypeVarTuple,
    final,
    overload,
    type_check_only,
)

import torch
from torch._C._distributed_c10d import ProcessGroupNCCL as _TorchNCCL
from torch._C._distributed_c10d import Store

from . import backends as backends
from . import parallel as parallel
from ._api import (
    all_gather,
    all_gather_into_tensor,
    all_reduce,
    all_to_all,
    all_to_all_single,
    barrier,
    broadcast,
    gather,
    irecv,
    isend,
    recv,
    reduce,
    reduce_scatter,
    reduce_scatter_tensor,
    scatter,
    send,
)
from ._group import ProcessGroup
from ._reduce_op import ReduceOp
from ._work import Work

__all__ = [
    "DeadlockError",
    "DistError",
    "DistTimeoutError",
    "MismatchError",
    "ProcessGroup",
    "RankFailedError",
    "RankLostError",
    "ReduceOp",
    "SetupError",
    "Work",
    "all_gather",
    "all_gather_into_tensor",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "barrier",
    "broadcast",
    "destroy_process_group",
    "gather",
    "get_backend",
    "get_global_rank",
    "get_group_rank",
    "get_process_group_ranks",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "irecv",
    "is_initialized",
    "isend",
    "new_group",
    "recv",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_tensor",
    "register_torch_backend",
    "scatter",
    "send",
    "spawn",
    "split_group",
    "wrap_decorator",
]

_Result = TypeVar("_Result")
_Wrapped = TypeVar("_Wrapped")
_P = ParamSpec("_P")
_Args = TypeVarTuple("_Args")
_Forked: TypeAlias = Literal["shm", "gloo", "nccl", "cpu:shm,cuda:nccl", "cpu:gloo,cuda:nccl"]
_BackendName: TypeAlias = _Forked | Literal["mpi", "cpu:mpi,cuda:nccl"]

class DistError(RuntimeError): ...
class SetupError(DistError): ...
class MismatchError(DistError): ...
class DeadlockError(DistError): ...
class RankLostError(DistError): ...
class DistTimeoutError(DistError, TimeoutError): ...

class RankFailedError(DistError):
    rank: int
    def __init__(self, message: str, rank: int) -> None: ...

@final
@type_check_only
class _Groups:
    @property
    def WORLD(self) -> ProcessGroup: ...

group: Final[_Groups]

def init_process_group(
    backend: _BackendName | None = None,
    init_method: str | None = None,
    timeout: timedelta | float | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Store | None = None,
    group_name: str = "",
    pg_options: _TorchNCCL.Options | None = None,
    device_id: torch.device | int | None = None,
) -> None: ...
def destroy_process_group(group: ProcessGroup | None = None) -> None: ...
def is_initialized() -> bool: ...
def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | float | None = None,
    backend: _BackendName | None = None,
    pg_options: _TorchNCCL.Options | None = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: torch.device | int | None = None,
    sort_ranks: bool = True,
) -> ProcessGroup: ...
def split_group(
    parent_pg: ProcessGroup | None = None,
    split_ranks: Sequence[Sequence[int]] | None = None,
    timeout: timedelta | float | None = None,
    pg_options: _TorchNCCL.Options | None = None,
    group_desc: str | None = None,
    backend: _BackendName | None = None,
) -> ProcessGroup | None: ...
def get_rank(group: ProcessGroup | None = None) -> int: ...
def get_world_size(group: ProcessGroup | None = None) -> int: ...
def get_backend(group: ProcessGroup | None = None) -> _BackendName: ...
def get_process_group_ranks(group: ProcessGroup | None) -> list[int]: ...
def get_global_rank(group: ProcessGroup, group_rank: int) -> int: ...
def get_group_rank(group: ProcessGroup, global_rank: int) -> int: ...
def register_torch_backend() -> None: ...
@overload
def spawn(
    fn: Callable[[], _Result],
    world_size: int,
    args: tuple[()] = (),
    backend: _Forked = "shm",
    timeout: timedelta | float | None = 300.0,
) -> list[_Result]: ...
@overload
def spawn(
    fn: Callable[[*_Args], _Result],
    world_size: int,
    args: tuple[*_Args],
    backend: _Forked = "shm",
    timeout: timedelta | float | None = 300.0,
) -> list[_Result]: ...
def wrap_decorator(
    decorator: Callable[[Callable[_P, _Result]], Callable[_P, _Wrapped]],
) -> Callable[[Callable[_P, _Result]], Callable[_P, _Wrapped]]: ...
