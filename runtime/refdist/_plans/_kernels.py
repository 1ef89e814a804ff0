"""The numbers by which `csrc/kernels.h` knows dtypes and reductions."""

from __future__ import annotations

import torch

from ._reduce_op import COMPLEXES, FLOATS, INTEGERS, ReduceOp, combination

DTYPE_CODES = {torch.bool: 0} | {each: i for i, each in enumerate((*INTEGERS, *FLOATS, *COMPLEXES))}
_OPS = ("SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR")


def reduction(op: ReduceOp, dtype: torch.dtype) -> tuple[int, int]:
    return DTYPE_CODES[dtype], _OPS.index(combination(op, dtype))
