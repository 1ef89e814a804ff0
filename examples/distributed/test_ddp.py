"""Tests of DistributedDataParallel. Run them with `pytest`; they need no conftest and no ports."""

import copy

import pytest
import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


@pytest.fixture
def model():
    torch.manual_seed(0)
    return torch.nn.Linear(4, 2)


@pytest.fixture
def batch():
    return torch.linspace(-1, 1, 32).view(8, 4)


def own_part(batch):
    return batch.chunk(dist.get_world_size())[dist.get_rank()]


@pytest.mark.ranks(2, 4)
def test_gradients_are_those_of_the_whole_batch(model, batch):
    alone, parallel = copy.deepcopy(model), DistributedDataParallel(model)
    alone(batch).square().mean().backward()
    parallel(own_part(batch)).square().mean().backward()
    torch.testing.assert_close(model.weight.grad, alone.weight.grad)


@pytest.mark.ranks(2)
def test_no_sync_keeps_gradients_local(model, batch):
    alone, parallel = copy.deepcopy(model), DistributedDataParallel(model)
    alone(own_part(batch)).sum().backward()
    with parallel.no_sync():
        parallel(own_part(batch)).sum().backward()
    torch.testing.assert_close(model.weight.grad, alone.weight.grad)


@pytest.mark.ranks(2)
def test_a_checkpoint_from_rank_0_loads_everywhere(model, tmp_path):
    if dist.get_rank() == 0:
        torch.nn.init.constant_(model.bias, 7)
        torch.save(model.state_dict(), tmp_path / "model.pt")
    dist.barrier()
    model.load_state_dict(torch.load(tmp_path / "model.pt"))
    assert model.bias.tolist() == [7, 7]
