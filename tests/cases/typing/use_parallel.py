"""What must pass, and what must fail, in `refdist.parallel`."""

from collections.abc import Callable
from functools import partial
from typing import ParamSpec, TypeVar, assert_type

from torch import Tensor, nn

from refdist import ProcessGroup, wrap_decorator
from refdist.parallel import (
    ColumnParallelLinear,
    ParallelCrossEntropy,
    RowParallelLinear,
    TensorSpec,
    fused_rotary_position_embedding,
    infer_rope_sharding,
    recompute,
    recompute_hybrid,
    recompute_sequential,
    split,
)

P = ParamSpec("P")
R = TypeVar("R")


def block(x: Tensor, steps: int, *, scale: float = 1.0) -> tuple[Tensor, int]:
    return x * scale, steps


def splitting(x: Tensor, group: ProcessGroup) -> None:
    assert_type(split(x, (4, 8), "linear", 1, 2, weight_attr=nn.init.normal_, bias_attr=False), Tensor)
    assert_type(split(x, (4, 8), "embedding", weight_attr=x, group=group), Tensor)
    assert_type(RowParallelLinear.from_linear(nn.Linear(1, 1)), RowParallelLinear)
    assert_type(ColumnParallelLinear(4, 8)(x), Tensor)
    assert_type(ParallelCrossEntropy(group=group)(x, x), Tensor)

    split(x, (4, 8), "conv")  # type: ignore[call-overload]
    split(x, (4, 8, 2), "linear")  # type: ignore[call-overload]
    split(x, (4, 8), "linear", 2)  # type: ignore[call-overload]
    split(x, (4, 8), "embedding", 1)  # type: ignore[call-overload]
    split(x, (4, 8), "linear", bias_attr=True)  # type: ignore[call-overload]
    ParallelCrossEntropy()(x)  # type: ignore[call-arg]


def recomputing(x: Tensor, layer: nn.Linear) -> None:
    assert_type(recompute(block, x, 1), tuple[Tensor, int])
    assert_type(recompute(block, x, steps=1, scale=0.5), tuple[Tensor, int])
    assert_type(recompute(block, x, 1, preserve_rng_state=False), tuple[Tensor, int])
    assert_type(recompute(partial(block, scale=2), x, 1, use_reentrant=True), tuple[Tensor, int])
    recompute(layer, x, use_reentrant=True)

    recompute(block, x)  # type: ignore
    recompute(block, x, "1")  # type: ignore
    recompute(block, x, 1, 2)  # type: ignore
    recompute(block, x, 1, scale="big")  # type: ignore
    recompute(block, x, 1, scael=1.0)  # type: ignore
    recompute(block, x, use_reentrant=False)  # type: ignore
    recompute(block, x, "1", preserve_rng_state=True)  # type: ignore
    recompute(block, x, 1, use_reentrant=False, scael=1.0)  # type: ignore
    recompute(block, x, 1, use_reentrant="no")  # type: ignore


def contexts(x: Tensor, group: ProcessGroup) -> None:
    assert_type(recompute_hybrid({"mp_group": group}, block, x, 1), tuple[Tensor, int])
    recompute_hybrid({"mp_group": group, "offload": True, "partition": True}, block, x, steps=1)
    assert_type(recompute_sequential({}, nn.Sequential(), x), Tensor)
    assert_type(recompute_sequential({}, nn.ModuleList(), x), Tensor)
    assert_type(recompute_sequential({"segments": 2}, [Tensor.sin, Tensor.cos], x), Tensor)

    recompute_hybrid({"mp_group": group}, block, x)  # type: ignore[call-arg]
    recompute_hybrid({"mp_group": group}, block, x, "1")  # type: ignore[arg-type]
    recompute_hybrid({"offload": True}, block, x, 1)  # type: ignore[typeddict-item]
    recompute_hybrid({"mp_group": group.get_backend()}, block, x, 1)  # type: ignore[typeddict-item]
    recompute_hybrid({"mp_group": group, "ofload": True}, block, x, 1)  # type: ignore[typeddict-unknown-key]
    recompute_sequential({"segment": 2}, nn.Sequential(), x)  # type: ignore
    recompute_sequential({"segments": "2"}, nn.Sequential(), x)  # type: ignore


def rotating(x: Tensor, maybe: Tensor | None, spec: TensorSpec) -> None:
    assert_type(fused_rotary_position_embedding(x), tuple[Tensor, None, None])
    assert_type(fused_rotary_position_embedding(x, x, sin=x, cos=x), tuple[Tensor, Tensor, None])
    assert_type(fused_rotary_position_embedding(x, x, x), tuple[Tensor, Tensor, Tensor])
    fused_rotary_position_embedding(x, maybe)
    assert_type(infer_rope_sharding(spec, mesh_shape=[2]).outputs["out_q"], list[int] | None)

    fused_rotary_position_embedding(x)[1].sum()  # type: ignore[attr-defined]
    infer_rope_sharding(spec)  # type: ignore[call-arg]
    infer_rope_sharding(spec, mesh_shape=[2]).outputs["q"]  # type: ignore[index]


@wrap_decorator
def listed(function: Callable[P, R]) -> Callable[P, list[R]]:
    return lambda *args, **kwargs: [function(*args, **kwargs)]


@listed
def length(text: str) -> int:
    return len(text)


assert_type(length("a"), list[int])
length(1)  # type: ignore[arg-type]
