"""Train a small transformer on four ranks, and compare its losses with those of one process.

Two ranks share each layer's weights, and two such pairs share the batch. Blocks are recomputed.
"""

import functools

import torch
import torch.nn.functional as F
from torch import nn

import refdist as dist
from refdist import parallel

VOCABULARY, WIDTH, HEAD_WIDTH, LENGTH, BATCH, STEPS = 32, 32, 8, 12, 8, 20


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        normed = self.first_norm(x)
        q, k, v = (each(normed).unflatten(-1, (-1, HEAD_WIDTH)) for each in (self.q, self.k, self.v))
        q, k, _ = parallel.fused_rotary_position_embedding(q, k)
        heads = (each.transpose(1, 2) for each in (q, k, v))
        attended = F.scaled_dot_product_attention(*heads, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x))))


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(WIDTH, VOCABULARY)
        self.run = lambda block, x: block(x)
        self.loss = nn.CrossEntropyLoss()

    def forward(self, tokens):
        x = self.embedding(tokens[:, :-1])
        for block in self.blocks:
            x = self.run(block, x)
        return self.loss(self.head(x).flatten(0, 1), tokens[:, 1:].flatten()).mean()


def shard(model, group):
    column = functools.partial(parallel.ColumnParallelLinear.from_linear, gather_out=False, group=group)
    row = functools.partial(parallel.RowParallelLinear.from_linear, group=group)
    for block in model.blocks:
        block.q, block.k, block.v, block.up = map(column, (block.q, block.k, block.v, block.up))
        block.out, block.down = row(block.out), row(block.down)
    model.embedding = parallel.VocabParallelEmbedding.from_embedding(model.embedding, group=group)
    model.head, model.loss = column(model.head), parallel.ParallelCrossEntropy(group=group)
    model.run = functools.partial(parallel.recompute_hybrid, {"mp_group": group, "partition": True})


def train(model, data_group=None):
    optimizer, data = torch.optim.SGD(model.parameters(), 0.3), torch.Generator().manual_seed(1)
    for _ in range(STEPS):
        starts = torch.randint(VOCABULARY, (BATCH, 1), generator=data)
        tokens = (starts + 3 * torch.arange(LENGTH + 1)) % VOCABULARY
        loss = model(tokens.chunk(2)[data_group.rank()] if data_group else tokens)
        optimizer.zero_grad()
        loss.backward()
        for tensor in (loss, *(each.grad for each in model.parameters())) if data_group else ():
            dist.all_reduce(tensor, dist.ReduceOp.AVG, data_group)
        optimizer.step()
        yield loss.item()


def on_four_ranks():
    shard(model := Model(), dist.split_group(split_ranks=[[0, 1], [2, 3]]))
    return list(train(model, dist.split_group(split_ranks=[[0, 2], [1, 3]])))


if __name__ == "__main__":
    alone, everyones = list(train(Model())), dist.spawn(on_four_ranks, 4)
    for step, (expected, actual) in enumerate(zip(alone, everyones[0], strict=True), 1):
        print(f"step {step:2}: one process {expected:.6f}, four ranks {actual:.6f}")
    torch.testing.assert_close(everyones, [alone] * 4, rtol=1e-4, atol=0)
    print("The losses match.")
