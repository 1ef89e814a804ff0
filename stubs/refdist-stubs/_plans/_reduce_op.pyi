from typing import Final, TypeAlias, final

from torch import Tensor
from torch._C._distributed_c10d import ReduceOp as _TorchOp

__all__ = ["ReduceOp"]

@final
class ReduceOp:
    SUM: Final[ReduceOp]
    AVG: Final[ReduceOp]
    PRODUCT: Final[ReduceOp]
    MIN: Final[ReduceOp]
    MAX: Final[ReduceOp]
    BAND: Final[ReduceOp]
    BOR: Final[ReduceOp]
    BXOR: Final[ReduceOp]
    @staticmethod
    def PREMUL_SUM(factor: float | Tensor) -> ReduceOp: ...

_AnyOp: TypeAlias = ReduceOp | _TorchOp | _TorchOp.RedOpType
