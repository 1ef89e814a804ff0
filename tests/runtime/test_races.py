"""Tensors that are used before `wait()`, and the uses that are allowed."""

import inspect
import time

import pytest
import torch
import torch.distributed as dist

import refdist

strictly = pytest.mark.ranks(2, strict=True, timeout=60)


READS = [
    torch.Tensor.tolist,
    repr,
    lambda x: x[1:].sum(),
    lambda x: torch.ones(4).add_(x),
    lambda x: torch.stack([x, x]),
    lambda x: x.data.view(2, 2).clone(),
]
WRITES = [torch.Tensor.zero_, lambda x: x.data.add_(1), lambda x: x.__setitem__(0, 7)]


@pytest.mark.parametrize("library", [dist, refdist], ids=["torch", "refdist"])
@pytest.mark.ranks(2, timeout=60)
def test_a_use_before_wait(library, hazard):
    for word, uses in (("read", READS), ("written", WRITES)):
        for use in uses:
            work = library.all_reduce(x := torch.ones(4), async_op=True)
            with hazard(rf"all_reduce.* at {__file__}:\d+\n.* {word} at {__file__}:\d+.*wait"):
                use(x)
            work.wait()
            assert type(x) is torch.Tensor
    work = library.all_reduce(gradient := torch.ones(2, requires_grad=True) * 1, async_op=True)
    with hazard("read at"):
        torch.ones(2, requires_grad=True).backward(gradient)
    work.wait()
    work = library.broadcast(x := torch.ones(4), 0, async_op=True)
    with torch._C.DisableTorchFunctionSubclass():  # As a write from C++ is.
        x += 1
    with hazard("written between that call and its wait"):
        work.wait()
    work = library.all_reduce(x, async_op=True)
    with hazard(r"read by i?send|written by recv"):
        library.recv(x, 0) if dist.get_rank() else library.send(x, 1)
    work.wait()


@pytest.mark.ranks(2, timeout=60)
def test_a_use_under_another_name(hazard):
    model = torch.nn.Linear(2, 2, bias=False)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model(torch.ones(2)).sum().backward()
    works = [dist.all_reduce(each.grad.data, async_op=True) for each in model.parameters()]
    with hazard(rf"a result was read at {__file__}:{inspect.currentframe().f_lineno + 1}"):
        optimizer.step()
    works[0].wait()
    for part in (lambda each: each.data, torch.Tensor.detach, lambda each: each):
        with torch.no_grad():
            work = dist.all_reduce(part(weight := model.weight), async_op=True)
        assert isinstance(weight, torch.nn.Parameter) and weight.shape == (2, 2)
        optimizer.zero_grad()
        with hazard("a result was read"):
            model(torch.ones(2))
        assert work.wait() and type(weight) is torch.nn.Parameter
    sparse = torch.eye(2).to_sparse()
    work = dist.all_reduce(x := torch.ones(2), async_op=True)
    with hazard("a result was read"):
        x.to_sparse()
    assert work.wait() and sparse.sum() == 2


@pytest.mark.ranks(2, timeout=60)
def test_a_use_through_an_alias_that_no_variable_holds(hazard):
    unhashable = type("Odd", (type,), {"__hash__": None})("Unhashable", (), {})()  # noqa: F841
    layers, flat = torch.nn.ModuleList(torch.nn.Linear(2, 2) for _ in "ab"), torch.ones(8)
    layers[0].weight.grad, layers[1].weight.grad = flat.view(2, 2, 2)
    first, second = (torch.optim.SGD(each.parameters(), lr=1) for each in layers)
    earlier = dist.all_reduce(flat[:4], async_op=True)
    work = dist.all_reduce(flat[:4], async_op=True)
    second.step()
    with hazard(rf"a result was read at {__file__}:{inspect.currentframe().f_lineno + 1}"):
        first.step()
    assert earlier.wait() and work.wait() and flat.tolist() == [4] * 4 + [1] * 4
    assert type(layers[0].weight.grad) is torch.Tensor


@strictly
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_parameter_that_is_given_a_result_before_wait():
    layer, whole = torch.nn.Linear(2, 2), torch.zeros(4)
    work = dist.all_gather_into_tensor(whole, torch.ones(2), async_op=True)
    layer.weight.data = whole.view(2, 2)
    with pytest.raises(refdist.HazardError, match=rf"float32\[2\]\) at {__file__}:\d+\n.* read"):
        layer(torch.ones(2))
    assert work.wait() and type(layer.weight) is torch.nn.Parameter

    def decay():
        layer.weight.data = layer.weight.data * 0.5
        return layer.weight.data.sum()

    assert (decay(), torch.compile(decay, backend="eager")()) == (2, 1)


@pytest.mark.ranks(2, timeout=60)
def test_a_gather_in_place_leaves_the_own_part_to_be_read(hazard):
    rank, whole = dist.get_rank(), torch.arange(4.0)
    own, other = whole[2 * rank :][:2], whole[2 - 2 * rank :][:2]
    work = dist.all_gather_single(whole, own, async_op=True)
    assert own.tolist() == [2 * rank, 2 * rank + 1]
    assert work.wait() and whole.tolist() == [0, 1, 2, 3]
    for word, use in (("read", lambda: other.sum()), ("written", lambda: own.zero_())):
        work = dist.all_gather_single(whole, own, async_op=True)
        with hazard(f"{word} at"):
            use()
        work.wait()


@pytest.mark.ranks(2, timeout=60)
def test_what_a_program_may_do_before_wait(hazard):
    rank, flat = dist.get_rank(), torch.ones(8)
    first = dist.all_reduce(flat[:4], async_op=True)
    flat[4:] = 3
    flat[4:].mul_(2)
    second = dist.all_reduce(bucket := flat[4:], async_op=True)
    assert (len(bucket), bucket.dtype, torch.zeros_like(bucket).sum()) == (4, torch.float32, 0)
    rows = bucket.view(2, 2)
    assert torch.ones(1, dtype=torch.int8).to(bucket).dtype is torch.float32
    while not first.is_completed():
        time.sleep(0.001)
    assert second.get_future().wait()[0] is bucket
    assert (flat.tolist(), rows.sum()) == ([2] * 4 + [12] * 4, 48)
    # An input may be read, and one group runs its collectives in order.
    whole, part = torch.arange(4.0), torch.zeros(2)
    works = [dist.reduce_scatter_single(part, whole, async_op=True)]
    assert whole.sum() == 6 and type(whole) is torch.Tensor
    works.append(dist.all_gather_single(found := torch.zeros(4), part, async_op=True))
    works.append(dist.all_gather_single(whole, whole[2 * rank :][:2], async_op=True))
    assert all(each.wait() for each in works)
    assert (found.tolist(), whole.tolist()) == ([0, 2, 4, 6], [0, 1, 2, 3])
    with torch.inference_mode():
        work = refdist.all_reduce(x := torch.tensor([3]), refdist.ReduceOp.AVG, async_op=True)
    assert work.result()[0] is x and x == 3


@strictly
def test_in_strict_mode_a_result_is_poison_until_wait():
    for dtype in (torch.float16, torch.complex64, torch.int64):
        unwatched = (x := torch.ones(3, dtype=dtype)).numpy()
        work = dist.all_reduce(x, async_op=True)
        dist.barrier()  # The call before it has ended by now.
        assert (unwatched != unwatched).all() or unwatched.min() > 2**62
        assert work.wait() and unwatched.tolist() == [2] * 3
    array = (x := torch.ones(8)).numpy()
    work = dist.broadcast(x[:4], 0, async_op=True)
    array[1] = 5
    with pytest.raises(refdist.HazardError, match="write-before-wait"):
        work.wait()
    work = dist.all_reduce(x := torch.ones(1 + dist.get_rank()), async_op=True)
    with pytest.raises(refdist.MismatchError):
        work.wait()
    assert x.eq(1).all()


@pytest.mark.ranks(2, timeout=120)
def test_compiled_code_beside_a_call(hazard):
    def rest(whole):
        return whole[2:].sin().sum()

    flat = torch.zeros(4)
    work = dist.all_reduce(flat[:2], async_op=True)
    assert torch.compile(rest, backend="aot_eager")(flat) == 0
    with hazard("read-before-wait"):
        torch.compile(lambda whole: whole.sum(), backend="eager")(flat)
    work.wait()
    unbroken = torch.compile(lambda whole: rest(whole), backend="aot_eager", fullgraph=True)
    for _ in range(10):  # More often than torch compiles one function.
        work = dist.all_reduce(flat[:2], async_op=True)
        assert unbroken(flat) == 0 and work.wait()
