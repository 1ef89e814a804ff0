from collections.abc import Callable, Sequence

from torch import Tensor
from torch.distributed.distributed_c10d import P2POp as _TorchP2POp

from .._backends._work import Work
from ._group import ProcessGroup, _AnyGroup

__all__ = ["P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "send"]

def send(
    tensor: Tensor,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None: ...
def recv(
    tensor: Tensor,
    src: int | None = None,
    group: _AnyGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int: ...
def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: _AnyGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work: ...
def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: _AnyGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work: ...

class P2POp:
    op: Callable[..., object]
    tensor: Tensor
    peer: int
    group: ProcessGroup
    tag: int
    group_peer: int
    def __init__(
        self,
        op: Callable[..., object],
        tensor: Tensor,
        peer: int | None = None,
        group: _AnyGroup | None = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None: ...

def batch_isend_irecv(p2p_op_list: Sequence[P2POp | _TorchP2POp]) -> list[Work]: ...
