from typing import Final, final

from torch import Tensor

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
