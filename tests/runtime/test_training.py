"""Parallel layers and recompute in a training loop, against the same steps in one process."""

import copy
import functools
import io
import random
import warnings

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as checkpoint
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_state_dict,
    set_model_state_dict,
    set_optimizer_state_dict,
    set_state_dict,
)
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import prune
from torch.testing import assert_close

import refdist
from refdist import parallel

IDS = torch.tensor([1, 5, 7, 2])


def models(seed=0):
    torch.manual_seed(seed)
    whole = nn.Sequential(nn.Embedding(12, 4), nn.Linear(4, 6), nn.LayerNorm(6), nn.Linear(6, 4))
    sharded = nn.Sequential(
        parallel.VocabParallelEmbedding.from_embedding(whole[0]),
        parallel.ColumnParallelLinear.from_linear(whole[1]),
        copy.deepcopy(whole[2]),
        parallel.RowParallelLinear.from_linear(whole[3]),
    )
    return whole, copy.deepcopy(sharded)


def step(model, optimizer):
    optimizer.zero_grad()
    model(IDS).square().sum().backward()
    optimizer.step()
    return model(IDS).detach()


def test_a_checkpoint_loads_at_another_world_size(tmp_path):
    def save():
        model = models()[1]
        step(model, optimizer := torch.optim.Adam(model.parameters(), 0.1))
        state = dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True))
        checkpoint.save(state, checkpoint_id=tmp_path / "0")
        state["model"] = {
            name: 0.5 * each.detach().clone() + each / 2 for name, each in state["model"].items()
        }
        checkpoint.async_save(state, checkpoint_id=tmp_path / "1").result()
        writer = checkpoint.FileSystemWriter(tmp_path / "2")
        checkpoint.async_save(state, storage_writer=writer).result()
        return step(model, optimizer)

    def load():
        found = []
        for folder in "012":
            model = models(seed=1)[1]
            optimizer = torch.optim.Adam(model.parameters(), 0.1)
            own, others = get_state_dict(model, optimizer)
            checkpoint.load({"model": own, "optimizer": others}, checkpoint_id=tmp_path / folder)
            set_state_dict(model, optimizer, model_state_dict=own, optim_state_dict=others)
            found.append(step(model, optimizer))
        return found

    expected = refdist.spawn(save, 2, strict=True)[0]
    for size in (1, 3):
        assert_close(refdist.spawn(load, size)[-1], [expected] * 3, atol=1e-3, rtol=1e-3)


@pytest.mark.ranks(2, strict=True)
def test_a_checkpoint_of_parameters_and_of_factored_state(tmp_path):
    def state_of(model, optimizer):
        return {"model": model.state_dict(keep_vars=True), "optimizer": optimizer.state_dict()}

    pairs = [(m, torch.optim.Adafactor(m.parameters())) for m in (models(s)[1] for s in (0, 1))]
    for pair in pairs:
        step(*pair)
    checkpoint.async_save(state_of(*pairs[0]), checkpoint_id=tmp_path).result()
    with torch.no_grad():
        checkpoint.load(loaded := state_of(*pairs[1]), checkpoint_id=tmp_path)
    pairs[1][1].load_state_dict(loaded["optimizer"])
    assert_close(pairs[1][1].state_dict()["state"], pairs[0][1].state_dict()["state"])
    assert_close(step(*pairs[1]), step(*pairs[0]))


def test_the_package_for_checkpoints_may_be_imported_late(plain_ranks, tmp_path):
    program = f"""
import sys
from refdist import parallel
layer = parallel.ColumnParallelLinear(2, 4)
assert "torch.distributed.checkpoint" not in sys.modules
import torch.distributed.checkpoint as checkpoint
checkpoint.save(dict(layer.named_parameters()), checkpoint_id={str(tmp_path / "saved")!r})
stored = checkpoint.FileSystemReader({str(tmp_path / "saved")!r}).read_metadata()
print("stored", list(stored.state_dict_metadata["weight"].size))
"""
    assert all("stored [4, 2]" in each for each in plain_ranks(2, program))


@pytest.mark.parametrize("is_broadcast", [False, True])
@pytest.mark.ranks(2, strict=True)
def test_a_full_state_dict_is_that_of_the_unsharded_model(is_broadcast):
    pairs = [(m, torch.optim.Adam(m.parameters(), 0.1)) for m in (*models(), models(seed=1)[1])]
    whole, sharded, other = pairs
    assert_close(step(*whole), step(*sharded), atol=1e-3, rtol=1e-3)
    options = StateDictOptions(
        full_state_dict=True, cpu_offload=is_broadcast, broadcast_from_rank0=is_broadcast
    )
    weights, moments = get_state_dict(*sharded, options=options)
    if refdist.get_rank() == 0:
        assert_close(weights, whole[0].state_dict(), atol=1e-3, rtol=1e-3)
    set_model_state_dict(other[0], weights, options=options)
    set_optimizer_state_dict(*other, copy.deepcopy(moments), options=options)
    assert_close(step(*other), step(*sharded))
    if is_broadcast:
        with pytest.raises(ValueError, match=r"`0.weight` has shape \[6, 4\].* has \[12, 4\]"):
            set_model_state_dict(other[0], sharded[0].state_dict(), options=options)


@pytest.mark.ranks(2, init=False)
def test_the_layers_take_torchs_default_group():
    torch.distributed.init_process_group("nccl")
    whole, sharded = models()
    assert sharded[1].weight.shape == (3, 4)
    assert_close(sharded(IDS), whole(IDS))


@pytest.mark.ranks(2)
def test_torchs_clipping_of_blocks_is_a_hazard():
    (model := models()[1])(IDS).sum().backward()
    with warnings.catch_warnings(action="error"):
        nn.utils.clip_grad_norm_(model[2].parameters(), 1)
        parallel.clip_grad_norm_(model.parameters(), 1)
    clip = torch.compile(
        lambda each: nn.utils.clip_grad_norm_(each, 1), backend="eager", fullgraph=True
    )
    assert clip([*model[2].parameters()]) <= 1
    with pytest.warns(RuntimeWarning, match=rf"(?s)clip-over-shards.* at {__file__}"):
        nn.utils.clip_grad_norm_(model.parameters(), 1)


@pytest.mark.ranks(2)
def test_a_state_dict_still_holds_this_ranks_plain_blocks():
    layer = parallel.ColumnParallelLinear(2, 8)
    state = layer.state_dict()
    assert state["weight"].size() == state["weight"].shape == (4, 2)
    assert type(state["weight"].sum()) is torch.Tensor
    torch.save(state, file := io.BytesIO())
    file.seek(0)
    assert_close(loaded := torch.load(file), dict(layer.named_parameters()))
    assert type(loaded["bias"]) is torch.Tensor
    copied = torch.nn.Parameter(state["weight"].clone())
    copied.double().sum().backward()
    assert type(copied) is nn.Parameter and copied.grad.eq(1).all()
    layer.load_state_dict(state, assign=True)
    assert type(layer.weight) is nn.Parameter


@pytest.mark.ranks(1, 2, 3, strict=True)
def test_clipping_counts_each_value_once():
    for order in (2, 1, "inf"):
        whole, sharded = models()
        prune.identity(sharded[1], "weight")
        for model in (whole, sharded):
            model(IDS).square().sum().backward()
        expected = nn.utils.clip_grad_norm_(whole.parameters(), 0.5, order)
        assert_close(parallel.clip_grad_norm_(sharded.parameters(), 0.5, order), expected)
        assert_close(sharded[2].weight.grad, whole[2].weight.grad)
        assert_close(sharded[3].bias.grad, whole[3].bias.grad)
    if refdist.get_rank() == 0:
        sharded[1].weight_orig.grad[0, 0] = float("nan")
    with pytest.raises(RuntimeError, match="norm is nan"):
        parallel.clip_grad_norm_(sharded.parameters(), 1, order, error_if_nonfinite=True)


@pytest.mark.ranks(4)
def test_ddp_beside_parallel_layers():
    mesh = torch.distributed.init_device_mesh("cpu", (2, 2))
    layer = parallel.ColumnParallelLinear(4, 4, group=mesh.get_group(1))
    refdist.assert_replicated(DistributedDataParallel(layer, process_group=mesh.get_group(0)))
    with pytest.warns(RuntimeWarning, match=r"(?s)ddp-over-shards.*another block of `0\.weight`"):
        DistributedDataParallel(nn.Sequential(layer))


@pytest.mark.ranks(3)
def test_assert_replicated():
    rank = refdist.get_rank()
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    wrapped = DistributedDataParallel(model)
    wrapped(torch.randn(4, 2) + rank)
    refdist.assert_replicated(wrapped)
    refdist.assert_replicated([torch.tensor(float("nan")), torch.ones(2, 3).T])
    model[0].bias.data[1] += 0.25 * (rank == 2)
    for given, text in (
        (wrapped, rf"`0.bias` .* at {__file__}:\d+:\n  rank 2: 1 of 2 values .* up to 0.25"),
        (model[1], "`running_mean`"),
        (model.named_parameters(), "`0.bias`"),
        ({"x": torch.ones(1 + rank % 2)}, r"rank 1: it is float32\[2\], and on rank 0"),
        ([torch.ones(1), torch.ones(1) if rank else None], r"(?s)`\[1\]`.*rank 0: there is no"),
    ):
        with pytest.raises(AssertionError, match=text):
            refdist.assert_replicated(given)
    with pytest.raises(TypeError, match="`module_or_tensors`"):
        refdist.assert_replicated(3)


@pytest.mark.ranks(2, strict=True)
def test_compile_gives_the_eager_result():
    model, loss = models()[1], parallel.ParallelCrossEntropy()

    def run(ids):
        total = loss(parallel.recompute(model[1:], model[0](ids)), ids).sum()
        refdist.all_reduce(mean := total.detach() / 2)
        torch.distributed.all_reduce(mean, async_op=True).wait()
        return total + mean

    results = [each(IDS) for each in (run, torch.compile(run, backend="aot_eager"))]
    assert_close(*([e, *torch.autograd.grad(e, list(model.parameters()))] for e in results))


class Noisy(nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = torch.Generator().manual_seed(1)
        self.layer = nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4))
        self.norm = nn.BatchNorm1d(4)
        self.register_buffer("calls", torch.ones(()))

    def forward(self, x, given):
        self.calls = self.calls + 1
        noise = torch.rand(4, generator=self.generator) + torch.rand(4, generator=given["torch"])
        scale = given["python"].random() + given["numpy"].random() + self.calls
        return (self.norm(self.layer(x)) * noise * scale).tanh()


class Trainer:
    def __init__(self, model):
        self.model = model

    def step(self, *args):
        return self.inner(*args)

    def inner(self, *args):
        return self.model(*args)


FORMS = [lambda m: m, lambda m: m.forward, lambda m: lambda *a: m(*a), lambda m: Trainer(m).step]


@pytest.mark.parametrize("is_reentrant", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_recompute_changes_buffers_and_generators_once(form, is_reentrant):
    def outcome(run):
        torch.manual_seed(0)
        model, x = Noisy(), torch.randn(5, 4, requires_grad=True)
        given = {"torch": torch.Generator().manual_seed(2), "python": random.Random(3)}
        given["numpy"] = np.random.default_rng(4)
        run(form(model), run(form(model), x, given), given).square().sum().backward()
        states = given["torch"].get_state(), given["python"].random(), given["numpy"].random()
        return x.grad, model.state_dict(), states, model.generator.get_state()

    recomputed = functools.partial(parallel.recompute, use_reentrant=is_reentrant)
    assert_close(outcome(recomputed), outcome(lambda function, *args: function(*args)))
