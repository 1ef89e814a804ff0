"""Rotary embedding against its formula, and its sharding rule against recorded cases."""

import itertools
import json
import random
from pathlib import Path

import pytest
import torch
from torch.autograd import forward_ad
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.testing import assert_close

from refdist.parallel import (
    TensorSpec,
    infer_rope_sharding,
    infer_rope_sharding_grad,
    infer_rope_sharding_reverse,
)
from refdist.parallel import fused_rotary_position_embedding as rope

CASES = json.loads((Path(__file__).parent.parent / "cases/rope_sharding.json").read_text())["cases"]


def by_formula(x, given, neighbours, time_major, base=10000.0):
    wide, width = (x.transpose(0, 1) if time_major else x).double(), x.shape[3]
    half, places = width // 2, range(width)
    rows = given.get("position_ids", torch.arange(wide.shape[1]).expand(wide.shape[:2])).long()
    if "sin" in given:
        sin, cos = (given[name].double().reshape(-1, width)[rows] for name in ("sin", "cos"))
    else:
        pairs = torch.tensor([i // 2 if neighbours else i % half for i in places]).double()
        angles = rows[..., None] * base ** (-2 * pairs / width)
        sin, cos = angles.sin(), angles.cos()
    partners = [i ^ 1 if neighbours else (i + half) % width for i in places]
    signs = torch.tensor([1 if partners[i] < i else -1 for i in places])
    y = wide * cos[:, :, None] + signs * wide[..., partners] * sin[:, :, None]
    return (y.transpose(0, 1) if time_major else y).to(x.dtype)


def arguments(rng, time_major, dtype=torch.float32):
    batch, length, heads, width = (
        rng.choice(each) for each in ([1, 3, 4], [1, 5, 8], [2, 4, 6], [2, 6, 40])
    )
    first = (length, batch) if time_major else (batch, length)
    given = {"q": torch.randn(*first, heads, width)}
    fewer = rng.choice([1, 2, heads])
    given |= {n: torch.randn(*first, fewer, width) for n in ("k", "v") if rng.random() < 0.6}
    has_ids = rng.random() < 0.4
    if rng.random() < 0.7:
        rows = length + 3 * has_ids
        shape = rng.choice([(rows, width), (1, rows, 1, width)])
        given |= {"sin": torch.randn(shape), "cos": torch.randn(shape)}
    given = {name: each.to(dtype) for name, each in given.items()}
    if has_ids:
        given["position_ids"] = torch.randint(
            length + 3, (batch, length), dtype=rng.choice([torch.int32, torch.long])
        )
    return given


def test_the_documented_pairs():
    x, zero, one = torch.tensor([[[[1.0, 2, 3, 4]]]]), torch.zeros(1, 4), torch.ones(1, 4)
    assert rope(x, sin=one, cos=zero)[0].flatten().tolist() == [-2, 1, -4, 3]
    halves = rope(x, sin=one, cos=zero, use_neox_rotary_style=False)
    assert (halves[0].flatten().tolist(), *halves[1:]) == ([-3, -4, 1, 2], None, None)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_values_and_gradients(dtype):
    torch.manual_seed(0)
    for seed in range(120):
        rng, neighbours, time_major = random.Random(seed), seed % 2 == 0, seed % 4 < 2
        given = arguments(rng, time_major, dtype)
        order = rng.sample(range(4), 4)  # Any order of the dimensions in memory.
        given["q"] = (
            given["q"].permute(order).contiguous().permute([order.index(i) for i in range(4)])
        )
        # A table that needs a gradient takes the torch path, as other devices do.
        names = ["q", "k", "v", *["sin", "cos"] * (seed % 5 == 0)]
        leaves = [given[name].requires_grad_() for name in names if name in given]
        results = rope(
            **given, use_neox_rotary_style=neighbours, time_major=time_major, rotary_emb_base=50
        )
        assert [each is not None for each in results] == [name in given for name in "qkv"]
        actual = [each for each in results if each is not None]
        expected = [
            by_formula(given[n], given, neighbours, time_major, 50) for n in "qkv" if n in given
        ]
        assert_close(actual, expected)
        weights = [torch.randn_like(each) for each in actual]
        gradients = [torch.autograd.grad(each, leaves, weights) for each in (actual, expected)]
        assert_close(*gradients, **({"rtol": 0.03, "atol": 0.1} if dtype.itemsize == 2 else {}))


def test_large_late_empty_and_transformed():
    x = torch.randn(1, 4099, 5, 64)
    assert_close(rope(x)[0], by_formula(x, {}, True, False))
    late = {"position_ids": torch.tensor([[10**6, 0]])}
    assert_close(rope(x[:, :2], **late)[0], by_formula(x[:, :2], late, True, False))
    assert rope(x[:, :0])[0].shape == (1, 0, 5, 64)
    assert rope(x.to("meta"))[0].is_meta
    small = torch.randn(2, 3, 1, 4, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda q: rope(q)[0], small, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda q: rope(q)[0], small)
    assert_close(torch.vmap(lambda q: rope(q[None])[0][0])(small), rope(small)[0])


q, table = torch.ones(2, 3, 4, 6), torch.ones(3, 6)
BAD = {
    "`q`.*even": {"q": q[..., :5]},
    "`q`.*four": {"q": q[0]},
    "`q` must hold floating": {"q": q.long()},
    "`k`.*only in its heads": {"k": q[:1]},
    "`k`.*must divide": {"k": q[:, :, :3]},
    "`v`.*that of `k`": {"k": q, "v": q[:, :, :2]},
    "`k` is on meta": {"k": q.to("meta")},
    "`cos` must be given": {"sin": table},
    "`sin`.*3 rows": {"sin": table[:2], "cos": table[:2]},
    "`position_ids` holds 3": {"sin": table, "cos": table, "position_ids": torch.full((2, 3), 3)},
    "`position_ids` holds -1": {"position_ids": torch.full((2, 3), -1)},
    "`position_ids` has shape": {"position_ids": torch.zeros(3, 2).long()},
    "`position_ids` must hold integers": {"position_ids": torch.zeros(2, 3)},
    "`rotary_emb_base`": {"rotary_emb_base": 0},
}


@pytest.mark.parametrize("text", BAD)
def test_a_bad_argument_is_named(text):
    with pytest.raises((TypeError, ValueError), match=text):
        rope(**{"q": q, **BAD[text]})


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['id']} {case['note']}")
def test_the_recorded_cases(case):
    given = {**case["inputs"], **case.get("outputs", {})}
    options = {name: each and TensorSpec(**each) for name, each in given.items()}
    options |= {key: case[key] for key in ("mesh_shape", "time_major", "use_neox_rotary_style")}
    is_forward = case["direction"] == "forward"
    for rule in (
        (infer_rope_sharding, infer_rope_sharding_grad)
        if is_forward
        else [infer_rope_sharding_reverse]
    ):
        if "error" in case["expected"]:
            with pytest.raises(ValueError, match="`"):
                rule(**options)
        else:
            assert rule(**options)._asdict() == case["expected"]


def test_heads_that_do_not_divide_are_unsharded_in_reverse_and_when_k_is_replicated():
    q, k = TensorSpec((1, 1, 8, 2), (-1, -1, 0, -1)), TensorSpec((1, 1, 2, 2), (-1,) * 4)
    assert infer_rope_sharding(q, k, mesh_shape=[4]).inputs["q"] == [-1] * 4
    assert (
        infer_rope_sharding_reverse(q, k, out_q=q, out_k=k, mesh_shape=[4]).inputs["q"] == [-1] * 4
    )
    with pytest.raises(ValueError, match="`q` has the mapping"):
        infer_rope_sharding(q, mesh_shape=[])


def any_mapping(rng, count):
    mapping = [-1] * count
    for mesh_dim, dim in enumerate(rng.sample(range(count), 2)):
        mapping[dim] = rng.choice([mesh_dim, mesh_dim, -1])
    return mapping


@pytest.mark.parametrize("time_major", [False, True])
def test_rotating_by_shards_equals_rotating_the_whole(time_major):
    mesh, sharded = (2, 2), set()

    def part(tensor, mapping, place):
        for dim, mesh_dim in enumerate(mapping):
            tensor = (
                tensor
                if mesh_dim < 0
                else tensor.tensor_split(mesh[mesh_dim], dim)[place[mesh_dim]]
            )
        return tensor

    for seed in range(300):
        given = arguments(rng := random.Random(seed), time_major)
        specs = {name: TensorSpec(x.shape, any_mapping(rng, x.dim())) for name, x in given.items()}
        try:
            rule = infer_rope_sharding(**specs, mesh_shape=mesh, time_major=time_major)
        except ValueError as error:
            assert "another argument shards" in str(error)
            continue
        sharded |= {dim for dim, each in enumerate(rule.inputs["q"]) if each >= 0}
        whole = rope(**given, time_major=time_major)
        for place in itertools.product(*map(range, mesh)):
            parts = {name: part(x, rule.inputs[name], place) for name, x in given.items()}
            for name, actual, expected in zip(
                "qkv", rope(**parts, time_major=time_major), whole, strict=True
            ):
                assert actual is expected is None or actual.equal(
                    part(expected, rule.outputs[f"out_{name}"], place)
                )
    assert sharded == {0, 1, 2}


@pytest.mark.parametrize("time_major", [False, True])
@pytest.mark.ranks(4, timeout=200)
def test_dtensors(time_major):
    mesh, kept = init_device_mesh("cpu", (2, 2)), set()
    torch.manual_seed(0)
    for seed in range(40):
        given = arguments(rng := random.Random(seed), time_major)
        placements = [rng.choice([Replicate(), *map(Shard, range(4))]) for _ in range(2)]
        spread = dict(given)
        for name, x in given.items():
            if x.is_floating_point():
                is_rotated = name in "qkv"
                spread[name] = distribute_tensor(
                    x, mesh, placements if is_rotated else [Shard(0), Replicate()]
                ).requires_grad_()
                given[name] = x.requires_grad_()
        pairs = [
            (a, e)
            for a, e in zip(
                rope(**spread, time_major=time_major),
                rope(**given, time_major=time_major),
                strict=True,
            )
            if e is not None
        ]
        kept |= set(pairs[0][0].placements)
        for actual, expected in pairs:
            assert_close(actual.full_tensor(), expected)
        sum(a.full_tensor().square().sum() for a, _ in pairs).backward()
        sum(e.square().sum() for _, e in pairs).backward()
        for name in given.keys() - {"position_ids"}:
            assert_close(spread[name].grad.full_tensor(), given[name].grad, rtol=1e-4, atol=1e-4)
    assert kept == {Replicate(), Shard(0), Shard(1), Shard(2)}
    partial = DTensor.from_local(q, mesh, [Partial(), Replicate()])
    assert_close(rope(partial)[0].full_tensor(), rope(2 * q)[0])
    with pytest.raises(ValueError, match="`k` must be a DTensor"):
        rope(partial, q)
    ids = distribute_tensor(torch.tensor([[0, 0, 0], [0, 0, 9]]), mesh, [Shard(0), Replicate()])
    with pytest.raises(ValueError, match="`position_ids` holds 9"):
        rope(partial, sin=table, cos=table, position_ids=ids)


def test_tables_from_inference_mode_or_with_tangents():
    with torch.inference_mode():
        cached = torch.rand(3, 6)
    jacobian = torch.autograd.functional.jacobian
    rotate = lambda x: rope(x, sin=cached, cos=cached)[0]  # noqa: E731
    assert_close(jacobian(rotate, q[:1, :, :1], vectorize=True), jacobian(rotate, q[:1, :, :1]))
    with forward_ad.dual_level():
        y = rope(q, sin=table, cos=forward_ad.make_dual(table, table))[0]
        assert_close(forward_ad.unpack_dual(y).tangent, q)
