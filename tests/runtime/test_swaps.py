"""Collectives that ranks make in different orders, and the differences that are no swap."""

import dataclasses
import warnings

import pytest
import torch
import torch.distributed as dist

import refdist
from refdist._sanitizer import _parameters

strictly = pytest.mark.ranks(2, strict=True, timeout=60)


@pytest.mark.ranks(3, timeout=60)
def test_swapped_collectives(hazard):
    rank, loss, count = dist.get_rank(), torch.ones(1), torch.ones(1)
    with hazard(r"rank 0: .*all_reduce\(loss\).*rank 2: .*all_reduce\(count\)"):
        if rank < 2:
            dist.all_reduce(loss)
            dist.all_reduce(count)
        else:
            dist.all_reduce(count)
            dist.all_reduce(loss)
    with hazard("swapped-collectives"):
        for each in [loss, count][:: -1 if rank == 1 else 1]:
            refdist.broadcast(each, 0, async_op=True).wait()


@pytest.mark.ranks(2, timeout=60)
def test_parameters_are_told_apart_by_their_values(hazard):
    def average(*modules):
        for module in modules:
            for each in module.parameters():
                dist.all_reduce(each.data)

    torch.manual_seed(0)
    step = 1 - 2 * dist.get_rank()
    stages = torch.nn.Sequential(*(torch.nn.Linear(2, 2, bias=False) for _ in range(2)))
    # A pipeline that runs both ways holds the same stages under opposite names.
    mirrored = torch.nn.ModuleDict(zip(("down", "up")[::step], stages, strict=True))
    average(*mirrored.values())
    with hazard(r"swapped-collectives.*`\w+\.weight`"):
        average(mirrored.down, mirrored.up)
    # In a set, their paths count, as the replicas may be yet to become equal.
    torch.manual_seed(step)
    other = torch.nn.Sequential(*(torch.nn.Linear(3, 3, bias=False) for _ in range(2)))
    with hazard(r"swapped-collectives.*`0\.weight`"):
        for each in sorted(set(other.parameters()), key=lambda p: p is other[step > 0].weight):
            dist.broadcast(each.data, 0)
    experts = {name: torch.nn.Linear(4, 4, bias=False) for name in "ab"}
    active = set(experts)
    with hazard(r"swapped-collectives.*`a\.weight`"):
        average(*[experts[name] for name in sorted(active)[::step]])
    torch.utils.swap_tensors(other[0].weight, other[1].weight)  # It refuses a weak reference.


@strictly
def test_a_line_surveys_the_modules_only_a_few_times(monkeypatch):
    surveys, survey = [], _parameters._survey
    monkeypatch.setattr(_parameters, "_survey", lambda: surveys.append(survey()))
    model = torch.nn.Sequential(*(torch.nn.BatchNorm1d(2) for _ in range(40)))
    for each in model.state_dict().values():
        dist.broadcast(each, 0)
    assert 0 < len(surveys) <= 16


@pytest.mark.ranks(2, timeout=60)
def test_swaps_of_gradients_and_of_meters(hazard):
    torch.manual_seed(0)
    step = 1 - 2 * dist.get_rank()
    layers = torch.nn.ModuleDict({name: torch.nn.Linear(2, 2, bias=False) for name in "ab"})
    first, second = [*layers.values()][::step]
    for each in layers.parameters():
        each.register_post_accumulate_grad_hook(lambda p: dist.all_reduce(p.grad))
    with hazard(r"swapped-collectives.*`b\.weight`"):
        second(first(torch.ones(2))).sum().backward()
    with hazard(r"swapped-collectives.*`a\.weight`"):
        for gradient in [first.weight.grad.zero_(), second.weight.grad.zero_()]:
            dist.all_reduce(gradient, dist.ReduceOp.MAX)

    def total(meter):
        dist.all_reduce(torch.tensor(meter))

    meters = {name: [1.0, 2.0, 3.0] for name in ("loss", "accuracy")[::step]}
    with hazard(r"swapped-collectives.*meters\['loss'\]"):
        for meter in meters.values():
            total(meter)


@pytest.mark.ranks(2, timeout=60)
def test_modules_of_any_kind_may_be_near_a_call(hazard):
    @dataclasses.dataclass
    class Unhashable(torch.nn.Module):
        __post_init__ = torch.nn.Module.__init__

    linear, uninitialised = torch.nn.Linear(2, 2), torch.nn.Module.__new__(torch.nn.Module)
    with warnings.catch_warnings(action="ignore"):
        scripted = torch.jit.script(torch.nn.Linear(2, 2))
    heads = {"a": Unhashable(), "b": uninitialised, "c": scripted, "d": torch.nn.LazyLinear(2)}
    heads = dict([*heads.items()][:: 1 - 2 * dist.get_rank()])
    scripted.weight.data.fill_(1)
    for _head in heads.values():  # The order of modules that a call has nothing to do with.
        for each in (linear.weight, scripted.weight):
            dist.all_reduce(each.data)
    assert scripted.weight.eq(16).all()


@pytest.mark.ranks(2, timeout=60)
def test_calls_from_different_lines_are_no_swap(hazard):
    rank, own, found, nothing = dist.get_rank(), torch.ones(2), torch.ones(2), torch.zeros(2)
    for turn in (0, 1, 0, 1):
        if rank == turn:
            dist.broadcast(own, turn)
            dist.barrier()
            dist.all_reduce(own)
        else:
            dist.broadcast(found, turn)
            dist.barrier()
            dist.all_reduce(found)
        dist.all_reduce([nothing.zero_(), own][rank == turn])
        given = own if rank == turn else nothing.fill_(-1)
        dist.all_reduce(given, dist.ReduceOp.MAX)
    seen = {"cat": 0, "dog": 0}
    for image, label in [(1, "cat"), (2, "dog")][:: 1 - 2 * rank]:
        seen[label] += 1
        dist.all_reduce(torch.tensor(image))
    for path in ["a.txt", "b.txt"][:: 1 - 2 * rank]:
        dist.all_reduce(torch.tensor(len(path)))
    assert own.equal(found)
