"""A common mistake: only rank 0 logs, so only rank 0 reduces the loss. This script fails."""

import torch
import torch.distributed as dist

import refdist


def step():
    loss, gradients = torch.tensor(0.25), torch.ones(8)
    if dist.get_rank() == 0:
        dist.all_reduce(loss, dist.ReduceOp.AVG)
    dist.all_reduce(gradients)


try:
    refdist.spawn(step, 2)
except refdist.RankFailedError as error:
    raise SystemExit(f"{type(error.__cause__).__name__}: {error.__cause__}") from None
