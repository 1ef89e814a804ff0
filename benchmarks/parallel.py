"""Recomputation beside `torch.utils.checkpoint`, and the fused rotation beside eager torch."""

import functools
import statistics
import time

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import refdist
from refdist import parallel


def in_turns(*functions, turns):
    """The median seconds of each, after one turn to warm up."""

    def seconds(function):
        began = time.perf_counter()
        function()
        return time.perf_counter() - began

    rows = [[seconds(each) for each in functions] for _ in range(turns + 1)][1:]
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def forward(run, width=512):
    torch.manual_seed(0)
    layers = (nn.Linear(width, 4 * width), nn.GELU(), nn.Dropout(), nn.Linear(4 * width, width))
    block, x = nn.Sequential(*layers), torch.randn(256, width, requires_grad=True)
    return lambda: functools.reduce(lambda y, _: run(block, y), range(4), x).sum()


def saved_bytes(run):
    saved = {}

    def pack(tensor):
        if not isinstance(tensor if tensor._base is None else tensor._base, nn.Parameter):
            saved[tensor.data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor):
        forward(run)()
    return sum(each.nbytes() for each in saved.values())


def partitioned():
    ctx = {"mp_group": refdist.group.WORLD, "partition": True}
    return saved_bytes(functools.partial(parallel.recompute_hybrid, ctx))


def recomputation():
    theirs = functools.partial(checkpoint, use_reentrant=False)
    sizes = [saved_bytes(each) for each in (lambda f, x: f(x), theirs, parallel.recompute)]
    print("saved bytes: plain {:,}, checkpoint {:,}, recompute {:,}".format(*sizes))
    for ranks in (2, 4):
        print(
            f"partition over {ranks}: {max(refdist.spawn(partitioned, ranks)) / sizes[2]} of that"
        )
    for width in (64, 512):
        steps = [forward(each, width) for each in (theirs, parallel.recompute)]
        peer, own = in_turns(*(lambda f=f: f().backward() for f in steps), turns=41)
        print(
            f"width {width}: checkpoint {peer * 1e3:.1f} ms, recompute {own / peer:.3f} times that"
        )


def eager(x, sin, cos, neighbours):
    """As models write it, in the tensor's own dtype."""
    if neighbours:
        turned = torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)
    else:
        turned = torch.cat((-x[..., 64:], x[..., :64]), -1)
    return x * cos + turned * sin


def rotation(dtype, neighbours):
    x = torch.randn(4, 2048, 32, 128).to(dtype)
    sin, cos = torch.randn(2, 1, 2048, 1, 128).to(dtype)
    peer, own = in_turns(
        lambda: eager(x, sin, cos, neighbours),
        lambda: parallel.fused_rotary_position_embedding(x, None, None, sin, cos, None, neighbours),
        turns=7,
    )
    title = (
        f"{dtype}, {'neighbours' if neighbours else 'halves'}, {torch.get_num_threads()} threads"
    )
    print(f"{title}: eager {peer * 1e3:.0f} ms, fused {own * 1e3:.0f} ms, {peer / own:.1f} times")


if __name__ == "__main__":
    recomputation()
    for threads in (1, 2):
        torch.set_num_threads(threads)
        for dtype in (torch.float32, torch.bfloat16):
            rotation(dtype, True)
            rotation(dtype, False)
