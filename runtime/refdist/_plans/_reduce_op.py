"""The reductions, and the dtypes for which each is defined."""

from __future__ import annotations

from typing import Any, ClassVar, TypeAlias, final

import torch
import torch.distributed as c10d

__all__ = ["ReduceOp"]

INTEGERS = (
    *(torch.uint8, torch.int8, torch.uint16, torch.int16),
    *(torch.uint32, torch.int32, torch.uint64, torch.int64),
)
HALVES = (torch.float16, torch.bfloat16)
FLOATS = (*HALVES, torch.float32, torch.float64)
COMPLEXES = (torch.complex64, torch.complex128)

_EXACT = (torch.bool, *INTEGERS)
_DOMAINS = {
    **dict.fromkeys(("SUM", "PRODUCT"), (*_EXACT, *FLOATS, *COMPLEXES)),
    **dict.fromkeys(("MIN", "MAX"), (*_EXACT, *FLOATS)),
    **dict.fromkeys(("BAND", "BOR", "BXOR"), _EXACT),
    "AVG": (*INTEGERS[:2], torch.int16, torch.int32, torch.int64, *FLOATS, *COMPLEXES),
    "PREMUL_SUM": (*FLOATS, *COMPLEXES),
}
_ON_BOOL = {"SUM": "BOR", "MAX": "BOR", "PRODUCT": "BAND", "MIN": "BAND"}


@final
class ReduceOp:
    """How a reduction combines the ranks' values."""

    SUM: ClassVar[ReduceOp]
    AVG: ClassVar[ReduceOp]
    PRODUCT: ClassVar[ReduceOp]
    MIN: ClassVar[ReduceOp]
    MAX: ClassVar[ReduceOp]
    BAND: ClassVar[ReduceOp]
    BOR: ClassVar[ReduceOp]
    BXOR: ClassVar[ReduceOp]

    __slots__ = ("_factor", "_name")
    _name: str
    _factor: float | None

    @staticmethod
    def PREMUL_SUM(factor: float | torch.Tensor) -> ReduceOp:
        """A sum, before which each rank multiplies its values by its own factor."""
        is_scalar = isinstance(factor, torch.Tensor) and factor.numel() == 1
        if not (is_scalar or isinstance(factor, int | float)):
            raise TypeError(f"`factor` must be a number or a tensor of one element, not {factor!r}")
        return _make("PREMUL_SUM", float(factor))

    def __repr__(self) -> str:
        return f"ReduceOp.{self._name}" + ("" if self._factor is None else f"({self._factor})")

    def __reduce__(self) -> tuple[object, ...]:
        if self._factor is None:
            return getattr, (ReduceOp, self._name)
        return ReduceOp.PREMUL_SUM, (self._factor,)


ReduceOp.__module__ = "refdist"  # A pickle then outlives any move of this file.


def _make(name: str, factor: float | None = None) -> ReduceOp:
    op = ReduceOp()
    op._name, op._factor = name, factor
    return op


for _name in _DOMAINS.keys() - {"PREMUL_SUM"}:
    setattr(ReduceOp, _name, _make(_name))


TorchOpKind: TypeAlias = c10d.ReduceOp.RedOpType
AnyOp: TypeAlias = "ReduceOp | c10d.ReduceOp | TorchOpKind"
_BY_TORCH_VALUE: dict[int, ReduceOp] = {
    getattr(c10d.ReduceOp, name).value: getattr(ReduceOp, name)
    for name in _DOMAINS.keys() - {"PREMUL_SUM"}
}


def as_reduce_op(op: Any) -> ReduceOp:
    """From one of ours, or from either of torch's two forms."""
    if isinstance(op, ReduceOp) and hasattr(op, "_name"):
        return op
    kind = getattr(op, "op", op)
    if isinstance(kind, TorchOpKind):
        if found := _BY_TORCH_VALUE.get(kind.value):
            return found
        if kind is not op and kind.name == "PREMUL_SUM":
            return ReduceOp.PREMUL_SUM(op.factor)  # pyright: ignore[reportAttributeAccessIssue]
    given = "ReduceOp()" if isinstance(op, ReduceOp) else repr(op)
    raise TypeError(f"`op` must be a reduction such as ReduceOp.SUM, not {given}")


def check_op(op: ReduceOp, dtype: torch.dtype) -> ReduceOp:
    if dtype not in _DOMAINS[op._name]:
        raise ValueError(f"`op` is {op!r}, which is not defined for {dtype}")
    return op


def combination(op: ReduceOp, dtype: torch.dtype) -> str:
    """What a transport must compute. Staging applies a factor, and divides a sum of integers."""
    if dtype is torch.bool:
        return _ON_BOOL.get(op._name, op._name)
    is_sum = op._name == "PREMUL_SUM" or (op._name == "AVG" and dtype in INTEGERS)
    return "SUM" if is_sum else op._name
