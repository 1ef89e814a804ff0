"""The parallel layers and `split`, against the same computation without sharding."""

import copy
import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

import refdist as dist
from refdist import parallel
from refdist.parallel import SplitScope, split

everywhere = pytest.mark.ranks(1, 2, 4)
with_autocast = pytest.mark.parametrize("autocast", [False, True], ids=["float32", "autocast"])
LOOSE = {"rtol": 0.03, "atol": 0.06}


def own(tensor, dim):
    return tensor.chunk(dist.get_world_size(), dim)[dist.get_rank()]


def weighed(y):
    """A loss whose gradient differs for each element."""
    return (y.float() * torch.linspace(-1, 1, y.numel()).view(y.shape)).sum()


@with_autocast
@everywhere
def test_split_linear(autocast):
    size, tolerance = dist.get_world_size(), LOOSE if autocast else {}
    for axis, has_bias in itertools.product((0, 1), (True, False)):
        torch.manual_seed(0)
        x, weight, bias = (torch.randn(s, requires_grad=True) for s in ((2, 3, 8), (8, 12), (12,)))
        with torch.autocast("cpu", enabled=autocast), SplitScope() as scope:
            expected = F.linear(x, weight.T, bias if has_bias else None)
            y = split(x, (8, 12), "linear", axis, size, True, weight, has_bias and bias, "a.b")
        layer = scope.a.b
        assert_close(y, expected, **tolerance)
        wanted = torch.autograd.grad(weighed(expected), (x, weight, bias), allow_unused=True)
        weighed(y).backward()
        assert_close(x.grad, wanted[0], **tolerance)
        assert_close(layer.weight.grad.T, own(wanted[1], axis), **tolerance)
        assert list(scope.state_dict()) == ["a.b.weight", "a.b.bias"][: 1 + has_bias]
        assert_close(layer.full_weight().T, weight)
        if has_bias:
            assert_close(layer.bias.grad, own(wanted[2], 0) if axis else wanted[2], **tolerance)
            assert_close(layer.full_bias(), bias)


@everywhere
def test_split_without_gathering_and_with_an_input_that_is_already_cut():
    torch.manual_seed(0)
    x, weight, bias, size = (
        torch.randn(3, 8),
        torch.randn(8, 12),
        torch.randn(12),
        dist.get_world_size(),
    )
    assert_close(
        split(x, (8, 12), "linear", 1, size, False, weight, bias), own(x @ weight + bias, 1)
    )
    assert_close(
        split(x, (8, 12), "linear", 0, size, False, weight, bias), own(x, 1) @ own(weight, 0)
    )
    assert_close(
        split(own(x, 1), (8, 12), "linear", 0, size, True, weight, bias), x @ weight + bias
    )


@everywhere
def test_split_embedding():
    torch.manual_seed(0)
    ids, weight = (
        torch.tensor([[0, 7, 7], [3, 4, 0]], dtype=torch.int32),
        torch.randn(8, 5).requires_grad_(),
    )
    with SplitScope() as scope:
        y = split(ids, (8, 5), "embedding", 0, dist.get_world_size(), False, weight, name="table")
    assert_close(y, weight[ids])
    weighed(y).backward()
    assert_close(
        scope.table.weight.grad, own(torch.autograd.grad(weighed(weight[ids]), weight)[0], 0)
    )


def trained():
    def model(ids):
        parts = {"num_partitions": dist.get_world_size()}
        x = split(ids, (8, 4), "embedding", **parts)
        x = split(x, (4, 8), "linear", 1, gather_out=False, weight_attr=nn.init.normal_, **parts)
        return split(x.relu(), (8, 3), "linear", bias_attr=nn.init.normal_, name="out", **parts)

    torch.manual_seed(0)
    scope, ids, losses = SplitScope(), torch.arange(8), []
    with scope:
        model(ids)
    optimizer = torch.optim.SGD(scope.parameters(), lr=0.1)
    for _ in range(4):
        with scope:
            losses.append(F.dropout(parallel.recompute(model, ids), 0.2).square().mean())
        optimizer.zero_grad()
        losses[-1].backward()
        optimizer.step()
    return torch.stack(losses).detach(), [name for name, _ in scope.named_children()]


def test_with_one_seed_training_does_not_depend_on_the_number_of_ranks():
    [(alone, names)] = dist.spawn(trained, 1)
    assert names == ["split_0", "split_1", "out"]
    assert alone[-1] < alone[0]
    for losses, _ in (*dist.spawn(trained, 2), *dist.spawn(trained, 4)):
        assert_close(losses, alone)


@with_autocast
@pytest.mark.parametrize("backend", ["shm", "gloo"])
@everywhere
def test_a_model_of_parallel_layers_with_dropout_and_the_parallel_loss(autocast, backend):
    torch.manual_seed(0)
    group, tolerance = dist.new_group(backend=backend), LOOSE if autocast else {}
    plain = nn.Sequential(
        nn.Embedding(12, 4, 7),
        nn.Linear(4, 8),
        nn.GELU(),
        nn.Linear(8, 4),
        nn.Dropout(),
        nn.Linear(4, 12),
    )
    sharded = copy.deepcopy(plain)
    sharded[0] = parallel.VocabParallelEmbedding.from_embedding(plain[0], group=group)
    sharded[3] = parallel.RowParallelLinear.from_linear(plain[3], group=group)
    for i in (1, 5):
        sharded[i] = parallel.ColumnParallelLinear.from_linear(
            plain[i], gather_out=False, group=group
        )
    sharded = copy.deepcopy(sharded)
    ids, target = torch.arange(12).view(3, 4), torch.tensor([[0, 11, -100, 5]] * 3)
    with torch.autocast("cpu", enabled=autocast):
        torch.manual_seed(1)
        expected = F.cross_entropy(plain(ids).transpose(1, 2), target, reduction="none")
        torch.manual_seed(1)
        loss = parallel.ParallelCrossEntropy(group=group)(sharded(ids), target)
    assert_close(loss, expected, **tolerance)
    weighed(expected).backward()
    weighed(loss).backward()
    for (name, whole), part in zip(plain.named_parameters(), sharded.parameters(), strict=True):
        wanted = whole.grad if name == "3.bias" else own(whole.grad, int(name == "3.weight"))
        assert_close(part.grad, wanted, **tolerance)


@pytest.mark.ranks(2)
def test_constructors_extreme_logits_and_second_derivatives():
    for kind, plain in (
        (parallel.RowParallelLinear, nn.Linear),
        (parallel.VocabParallelEmbedding, nn.Embedding),
    ):
        torch.manual_seed(0)
        layer = kind(4, 6)
        torch.manual_seed(0)
        assert_close(layer.full_weight(), plain(4, 6).weight)
    layer = nn.Sequential(
        parallel.ColumnParallelLinear(2, 4), nn.Tanh(), parallel.RowParallelLinear(4, 2)
    ).double()
    assert torch.autograd.gradgradcheck(layer, torch.randn(1, 2).double().requires_grad_())
    logits, target = torch.tensor([[1e4, -torch.inf, -1e4, 9999]]), torch.tensor([3])
    assert_close(
        parallel.ParallelCrossEntropy()(own(logits, 1), target)[0], F.cross_entropy(logits, target)
    )


@pytest.mark.ranks(2)
def test_dropout_differs_inside_a_sharded_region_and_agrees_outside():
    parallel.model_parallel_random_seed(7)
    tracker, draws = parallel.get_rng_state_tracker(), [torch.rand(4)]
    saved = tracker.state_dict()
    with tracker.rng_state():
        draws.append(torch.rand(4))
        with tracker.rng_state():
            draws.append(torch.rand(4))
    draws.append(torch.rand(4))
    dist.all_gather_into_tensor(both := torch.empty(2, 4, 4), torch.stack(draws))
    assert (both[0] == both[1]).all(1).tolist() == [True, False, False, True]
    assert_close(torch.cat(draws[::3]), torch.rand(8, generator=torch.Generator().manual_seed(7)))
    tracker.load_state_dict(saved)
    with tracker.rng_state():
        assert_close(torch.rand(8), torch.cat(draws[1:3]))


x = torch.ones(2, 4)
BAD = {
    r"`size\[1\]` is 5": lambda: split(x, (4, 5), "linear", 1, 2),
    "`size`": lambda: split(x, (4,), "linear"),
    "`operation`": lambda: split(x, (4, 4), "conv"),
    "`axis`": lambda: split(x.long(), (4, 4), "embedding", 1),
    "`num_partitions` is 3": lambda: split(x, (6, 6), "linear", 0, 3),
    "`x` has shape": lambda: split(x, (6, 6), "linear", 0, 2),
    "`x` holds 4": lambda: split(x.long() * 4, (4, 4), "embedding", 0, 2),
    "`x` holds -1": lambda: split(-x.long(), (4, 4), "embedding", 0, 2),
    "`x` must hold integers": lambda: split(x, (4, 4), "embedding"),
    "`weight_attr` has shape": lambda: split(x, (4, 6), "linear", weight_attr=torch.ones(6, 4)),
    "`bias_attr` must be": lambda: split(x, (4, 6), "linear", bias_attr=True),
    "`name` is 'a'": lambda: [split(x, (4, n), "linear", name="a") for n in (4, 6)],
    "`name` cannot be": lambda: split(x, (4, 4), "linear", name="training"),
    "`in_features` is 3": lambda: parallel.RowParallelLinear(3, 4),
    "`group`": lambda: parallel.RowParallelLinear(4, 4, group=dist.group.WORLD.get_backend()),
    "`target` holds 8": lambda: parallel.ParallelCrossEntropy()(x, torch.tensor([0, 8])),
    "`target` has shape": lambda: parallel.ParallelCrossEntropy()(x, torch.tensor([0])),
    "equally wide": lambda: parallel.ParallelCrossEntropy()(
        x[:, dist.get_rank() :], x[:, 0].long()
    ),
    "no such stream": lambda: parallel.get_rng_state_tracker().rng_state().__enter__(),
}


@pytest.mark.ranks(2, timeout=60)
def test_a_bad_argument_is_named_on_every_rank():
    for text, call in BAD.items():
        with pytest.raises((TypeError, ValueError), match=text):
            call()
        dist.barrier()


def test_a_scope_entered_twice_and_a_first_call_that_only_evaluates():
    with SplitScope() as scope, torch.inference_mode():
        split(x, (4, 4), "linear")
        with scope:
            split(x, (4, 4), "linear")
    assert len(list(scope.children())) == 2
    with scope:
        split(x.clone().requires_grad_(), (4, 4), "linear").sum().backward()
    assert scope.split_0.weight.grad.all()
