"""The shapes that rotary embedding takes, and its rule for sharding them over a mesh."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from .._arguments import integer
from . import _checks as check

ROTATED = ("q", "k", "v")
TABLES = ("sin", "cos")
INPUTS = (*ROTATED, *TABLES, "position_ids")
_HEADS, _WIDTH = 2, 3


class TensorSpec(NamedTuple):
    """`dims_mapping` gives, for each dimension, the mesh dimension that shards it, or -1."""

    shape: Sequence[int]
    dims_mapping: Sequence[int]


class RopeSharding(NamedTuple):
    """The mapping of each argument and result by name, or None for an absent one."""

    inputs: dict[str, list[int] | None]
    outputs: dict[str, list[int] | None]


def check_shapes(shapes: Mapping[str, Sequence[int]], time_major: bool) -> None:
    """`shapes` has the arguments that are present."""

    def refuse(name: str, need: str) -> ValueError:
        return ValueError(f"`{name}` has shape {list(shapes[name])}, but {need}")

    q = list(shapes["q"])
    if len(q) != 4 or q[_WIDTH] % 2:
        raise refuse("q", "needs four dimensions and an even head width")
    batch, length = (q[1], q[0]) if time_major else (q[0], q[1])
    for name in (each for each in ("k", "v") if each in shapes):
        shape = list(shapes[name])
        if len(shape) != 4 or shape[:_HEADS] != q[:_HEADS] or shape[_WIDTH] != q[_WIDTH]:
            raise refuse(name, f"may differ from `q`, {q}, only in its heads")
        if q[_HEADS] % shape[_HEADS] if shape[_HEADS] else q[_HEADS]:
            raise refuse(name, f"its heads must divide the {q[_HEADS]} of `q`")
    for first, second in (("k", "v"), TABLES):
        if {first, second} <= shapes.keys() and list(shapes[first]) != list(shapes[second]):
            raise refuse(second, f"must have that of `{first}`, {list(shapes[first])}")
    if "position_ids" in shapes and list(shapes["position_ids"]) != [batch, length]:
        raise refuse("position_ids", f"must have [batch, sequence], {[batch, length]}")
    for name in (each for each in TABLES if each in shapes):
        shape = list(shapes[name])
        rows = shape[len(shape) // 4] if len(shape) in (2, 4) else -1
        if shape not in ([rows, q[_WIDTH]], [1, rows, 1, q[_WIDTH]]):
            raise refuse(name, f"must have [L, {q[_WIDTH]}] or [1, L, 1, {q[_WIDTH]}]")
        if rows < length or (rows > length and "position_ids" not in shapes):
            raise refuse(name, f"needs {length} rows, or at least that many with `position_ids`")


def infer_rope_sharding(
    q: TensorSpec,
    k: TensorSpec | None = None,
    v: TensorSpec | None = None,
    sin: TensorSpec | None = None,
    cos: TensorSpec | None = None,
    position_ids: TensorSpec | None = None,
    *,
    mesh_shape: Sequence[int],
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
) -> RopeSharding:
    """How the inputs and outputs must be sharded for each rank to rotate its own part."""
    specs = _present(zip(INPUTS, (q, k, v, sin, cos, position_ids), strict=True), mesh_shape)
    return _infer(specs, (*ROTATED, "position_ids"), mesh_shape, time_major)


def infer_rope_sharding_reverse(
    q: TensorSpec,
    k: TensorSpec | None = None,
    v: TensorSpec | None = None,
    sin: TensorSpec | None = None,
    cos: TensorSpec | None = None,
    position_ids: TensorSpec | None = None,
    out_q: TensorSpec | None = None,
    out_k: TensorSpec | None = None,
    out_v: TensorSpec | None = None,
    *,
    mesh_shape: Sequence[int],
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
) -> RopeSharding:
    """The same, going by how the outputs are wanted, and by nothing else."""
    outputs = [f"out_{name}" for name in ROTATED]
    given = (q, k, v, sin, cos, position_ids, out_q, out_k, out_v)
    specs = _present(zip((*INPUTS, *outputs), given, strict=True), mesh_shape)
    for name, output in zip(ROTATED, outputs, strict=True):
        own, other = (list(specs[each].shape) if each in specs else None for each in (name, output))
        if own != other:
            raise ValueError(f"`{output}` has shape {other}, but must have that of `{name}`, {own}")
    return _infer(specs, outputs, mesh_shape, time_major)


def infer_rope_sharding_grad(
    q: TensorSpec,
    k: TensorSpec | None = None,
    v: TensorSpec | None = None,
    sin: TensorSpec | None = None,
    cos: TensorSpec | None = None,
    position_ids: TensorSpec | None = None,
    *,
    mesh_shape: Sequence[int],
    use_neox_rotary_style: bool = True,
    time_major: bool = False,
) -> RopeSharding:
    """For backward, which is a rotation too. `q`, `k` and `v` are the outputs' gradients."""
    return infer_rope_sharding(
        q, k, v, sin, cos, position_ids, mesh_shape=mesh_shape, time_major=time_major
    )


def _present(
    given: Iterable[tuple[str, TensorSpec | None]], mesh_shape: Sequence[int]
) -> dict[str, TensorSpec]:
    if not isinstance(mesh_shape, Sequence):
        raise TypeError(f"`mesh_shape` must be a sequence of sizes, not {mesh_shape!r}")
    for size in mesh_shape:
        check.positive(size, "mesh_shape")
    specs = {}
    for name, spec in given:
        if spec is None and name != "q":
            continue
        if not isinstance(spec, TensorSpec) or not all(isinstance(each, Sequence) for each in spec):
            raise TypeError(f"`{name}` must be a TensorSpec of two sequences, not {spec!r}")
        used = [each for each in spec.dims_mapping if integer(each, name) != -1]
        is_in_mesh = all(0 <= each < len(mesh_shape) for each in used)
        if (
            len(spec.dims_mapping) != len(spec.shape)
            or len(set(used)) < len(used)
            or not is_in_mesh
        ):
            raise ValueError(
                f"`{name}` has the mapping {list(spec.dims_mapping)}, but needs for each of its "
                f"{len(spec.shape)} dimensions -1, or another of the mesh's {len(mesh_shape)}"
            )
        specs[name] = spec
    return specs


def _infer(
    specs: dict[str, TensorSpec], voters: Iterable[str], mesh_shape: Sequence[int], time_major: bool
) -> RopeSharding:
    check_shapes(
        {name: spec.shape for name, spec in specs.items()}, check.flag(time_major, "time_major")
    )
    batch, sequence = (1, 0) if time_major else (0, 1)
    votes = (
        (name, dim, mesh_dim)
        for name in voters
        if name in specs
        for dim, mesh_dim in zip(
            (batch, sequence) if name == "position_ids" else range(4),
            specs[name].dims_mapping,
            strict=True,
        )
    )
    mapping = _merged(votes)
    mapping[_WIDTH] = -1
    if "position_ids" in specs or not all(name in specs for name in TABLES):
        mapping[sequence] = -1
    heads = {specs[name].shape[_HEADS] for name in ROTATED if name in specs}
    if len(heads) > 1 and mapping[_HEADS] >= 0 and min(heads) % mesh_shape[mapping[_HEADS]]:
        mapping[_HEADS] = -1

    def of(name: str) -> list[int] | None:
        if name not in specs:
            return None
        if name in TABLES:
            is_flat = len(specs[name].shape) == 2
            return [mapping[sequence], -1] if is_flat else [-1, mapping[sequence], -1, -1]
        return list(mapping) if name in ROTATED else [mapping[batch], -1]

    return RopeSharding({n: of(n) for n in INPUTS}, {f"out_{n}": of(n) for n in ROTATED})


def _merged(votes: Iterable[tuple[str, int, int]]) -> list[int]:
    """A mesh dimension goes to the first tensor dimension that claims it."""
    wanted: dict[int, int] = {}
    mapping = [-1] * 4
    for name, dim, mesh_dim in (each for each in votes if each[2] != -1):
        if wanted.setdefault(dim, mesh_dim) != mesh_dim:
            raise ValueError(
                f"`{name}` shards a dimension over mesh dimension {mesh_dim}, which another "
                f"argument shards over {wanted[dim]}"
            )
        if mesh_dim not in mapping:
            mapping[dim] = mesh_dim
    return mapping
