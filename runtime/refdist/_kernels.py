"""The numbers by which `csrc/kernels.h` knows dtypes and reductions."""

from __future__ import annotations

from functools import lru_cache

import torch

from ._calls import all_reduce_signature
from ._reduce_op import COMPLEXES, FLOATS, INTEGERS, ReduceOp, check_op, combination

DTYPE_CODES = {torch.bool: 0} | {each: i for i, each in enumerate((*INTEGERS, *FLOATS, *COMPLEXES))}
_OPS = ("SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR")


def reduction(op: ReduceOp, dtype: torch.dtype) -> tuple[int, int]:
    return DTYPE_CODES[dtype], _OPS.index(combination(op, dtype))


@lru_cache(maxsize=4096)
def direct_plan(
    dtype: torch.dtype, op: ReduceOp, shape: torch.Size
) -> tuple[int, int, int, int] | None:
    """The signature, bytes and reduction of an all_reduce that needs no step before or after it."""
    name = check_op(op, dtype)._name
    if dtype in COMPLEXES or (dtype is not torch.bool and combination(op, dtype) != name):
        return None
    size = shape.numel() * dtype.itemsize
    return all_reduce_signature(dtype, op, shape), size, *reduction(op, dtype)
