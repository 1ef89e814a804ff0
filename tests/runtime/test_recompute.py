"""Recomputation, against the same computation without it."""

import dataclasses
import functools
import gc
import random
import types
import weakref

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import refdist as dist
from refdist import parallel
from refdist.parallel import recompute, recompute_hybrid, recompute_sequential

tracker = parallel.get_rng_state_tracker()
both_forms = pytest.mark.parametrize("reentrant", [False, True], ids=["", "reentrant"])


def call(function, /, *args, **kwargs):
    return function(*args, **kwargs)


def draws():
    with tracker.rng_state("own"):
        return [torch.rand(1).item(), random.random(), np.random.rand()]


def outcome(run, autocast=False, device="cpu"):
    """Results, gradients and later random numbers, for a function that uses everything."""
    for seed in (torch.manual_seed, random.seed, np.random.seed):
        seed(0)
    tracker.reset()
    tracker.add("own", 1)
    layer = nn.Linear(5, 5, device=device)
    x, y = (torch.randn(5, 3, device=device, requires_grad=True) for _ in range(2))

    def function(nest, label, *, mask):
        z = F.dropout(layer(nest["a"][0] * nest["b"]), 0.3) * sum(draws())
        return {"z": [(z * mask).sin()], "label": label, "count": mask.sum()}

    with torch.autocast(device, enabled=autocast):
        mask = torch.arange(15, device=device).view(3, 5) % 4 > 0
        result = run(function, {"a": [x.T], "b": y.T * 2}, "text", mask=mask)
    between = draws(), torch.rand(1)
    for _ in range(2):
        result["z"][0].float().square().sum().backward(retain_graph=True)
    assert result.pop("label") == "text"
    return (
        result,
        x.grad,
        y.grad,
        layer.weight.grad,
        layer.bias.grad,
        between,
        draws(),
        torch.rand(1),
    )


def same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


@both_forms
@pytest.mark.parametrize("autocast", [False, True])
def test_everything_is_as_without_it(reentrant, autocast):
    once = functools.partial(recompute, use_reentrant=reentrant)
    expected = outcome(call, autocast)
    same(outcome(once, autocast), expected)
    same(
        outcome(lambda f, *a, **k: once(lambda *a, **k: once(f, *a, **k), *a, **k), autocast),
        expected,
    )


def test_without_the_random_state_the_gradients_differ():
    assert not outcome(functools.partial(recompute, preserve_rng_state=False))[1].equal(
        outcome(call)[1]
    )


@both_forms
def test_inputs_that_need_no_gradient(reentrant):
    layer, x = nn.Linear(2, 1), torch.ones(2)
    recompute(layer, x, use_reentrant=reentrant).backward()
    same(layer.weight.grad, x[None])
    (recompute(torch.sin, x, use_reentrant=reentrant) * layer.bias).sum().backward()
    with torch.no_grad():
        assert not recompute(layer, x, use_reentrant=reentrant).requires_grad


def test_keywords_that_torch_would_take_go_to_the_function():
    assert recompute(dict, debug=1, function=2) == {"debug": 1, "function": 2}


def saved_bytes(run):
    sizes = []
    with torch.autograd.graph.saved_tensors_hooks(
        lambda t: sizes.append(t.nbytes) or t, lambda t: t
    ):
        run()
    return sum(sizes)


@pytest.mark.parametrize(
    ("segments", "runs"),
    [(1, [1] * 7), (2, [2, 2, 2, 1, 1, 1, 1]), (3, [2] * 4 + [1] * 3), (7, [2] * 6 + [1])],
)
def test_sequential_segments(segments, runs):
    counts, x = [0] * 7, torch.rand(3, requires_grad=True)

    def step(i, pair, scale=1):
        counts[i] += 1
        return (pair[0] * pair[1] * scale).exp(), pair[1] / 4

    chain = [functools.partial(step, i) for i in range(7)]
    ctx = {"segments": segments} if segments > 1 else {}
    gradient = torch.autograd.grad(recompute_sequential(ctx, chain, (x, x), scale=0.5)[0].sum(), x)
    assert counts == runs
    expected = functools.reduce(lambda pair, f: f(pair), chain[1:], chain[0]((x, x), 0.5))
    same(gradient, torch.autograd.grad(expected[0].sum(), x))


def test_a_layer_listed_twice_runs_twice():
    layer, x = nn.Linear(2, 2), torch.ones(2)
    model = nn.Sequential(layer, layer, nn.Tanh(), layer)
    same(recompute_sequential({"segments": 2}, model, x), model(x))


@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.ranks(1, 2, 4)
def test_hybrid(autocast):
    expected = outcome(call, autocast)
    for options in (
        {},
        {"offload": True},
        {"partition": True},
        {"partition": True, "offload": True},
    ):
        ctx = {"mp_group": dist.group.WORLD, **options}
        same(outcome(functools.partial(recompute_hybrid, ctx), autocast), expected)


@pytest.mark.ranks(1, 2, 4)
def test_partition_keeps_one_share_and_lets_the_input_go():
    ctx, leaf = (
        {"mp_group": dist.group.WORLD, "partition": True},
        torch.ones(1001, requires_grad=True),
    )
    share = -(-1001 // dist.get_world_size())
    assert saved_bytes(lambda: recompute_hybrid(ctx, lambda x: x.sin().sin(), leaf)) == 4 * share
    x = leaf + 1
    storage, y = weakref.ref(x.untyped_storage()), recompute_hybrid(ctx, torch.sin, x)
    del x
    gc.collect()
    assert (storage() is None) == (dist.get_world_size() > 1)
    y.sum().backward()
    same(leaf.grad, (leaf + 1).cos())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="offloading needs a CUDA device")
@pytest.mark.ranks(1)
def test_offload_from_cuda():
    run = functools.partial(recompute_hybrid, {"mp_group": dist.group.WORLD, "offload": True})
    same(outcome(run, device="cuda"), outcome(call, device="cuda"))
    leaf = torch.ones(2**20, device="cuda", requires_grad=True)
    before = torch.cuda.memory_allocated()
    total = run(lambda x: x.sin().sum(), leaf + 1)
    assert total.requires_grad and torch.cuda.memory_allocated() - before < 2**20


@pytest.mark.ranks(2, timeout=60)
def test_bad_arguments():
    world, x = dist.group.WORLD, torch.ones(4, requires_grad=True)
    for text, bad in {
        "`function`": lambda: recompute(x),
        "`use_reentrant`": lambda: recompute(torch.sin, x, use_reentrant=None),
        "unknown key 'segment'": lambda: recompute_sequential({"segment": 1}, [torch.sin], x),
        'segments"]` must be from 1 to 1': lambda: recompute_sequential({"segments": 2}, [abs], x),
        "not 0": lambda: recompute_sequential({"segments": 0}, [abs], x),
        "`functions`": lambda: recompute_sequential({}, nn.Linear(1, 1), x),
        "mp_group.*required": lambda: recompute_hybrid({}, torch.sin, x),
        "unknown key 'of": lambda: recompute_hybrid({"mp_group": world, "ofload": True}, abs, x),
        "equal on all": lambda: recompute_hybrid(
            {"mp_group": world, "partition": True}, abs, x + dist.get_rank()
        ),
    }.items():
        with pytest.raises((TypeError, ValueError), match=text):
            bad()
        dist.barrier()


@dataclasses.dataclass(frozen=True)
class Output:
    hidden: torch.Tensor


@both_forms
def test_dataclasses_and_a_tensor_given_twice(reentrant):
    def gradients(run):
        torch.manual_seed(0)
        layer, leaf = nn.Linear(2, 2), torch.ones(2, requires_grad=True)
        x = leaf.exp()
        result = run(
            lambda a, b: Output(layer(a.hidden).sin() * (1 + (a.hidden is b))), Output(x), x
        )
        (x + result.hidden).sum().backward()
        return leaf.grad, layer.weight.grad

    assert_close(gradients(functools.partial(recompute, use_reentrant=reentrant)), gradients(call))
    with pytest.raises(TypeError, match="SimpleNamespace"):
        recompute(lambda x: types.SimpleNamespace(x=x), torch.ones(1), use_reentrant=True)


@pytest.mark.ranks(2)
def test_partition_of_sliced_expanded_and_repeated_inputs():
    torch.manual_seed(0)
    ctx, leaf = (
        {"mp_group": dist.group.WORLD, "partition": True},
        torch.randn(2, 5, 8).requires_grad_(),
    )
    linear, attention = nn.Linear(8, 8), nn.MultiheadAttention(8, 2, batch_first=True)
    for x in (leaf[:, :-1], leaf.transpose(0, 1), leaf[:, :1].expand(2, 3, 8), leaf[:, :0]):
        for function, *args in ((linear, x), (lambda *a: attention(*a)[0], x, x, x))[
            : 1 + bool(x.numel())
        ]:
            results = function(*args), recompute_hybrid(ctx, function, *args)
            same(*(torch.autograd.grad(y.square().sum(), leaf, retain_graph=True) for y in results))
    mask = torch.ones(4, 8)
    mask[2 + dist.get_rank(), 5:] = 0
    with pytest.raises(ValueError, match="equal on all"):
        recompute_hybrid(ctx, torch.mul, leaf[0, :4], mask)
