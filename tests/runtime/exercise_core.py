"""Drive the extension at the given path with a thread for each rank, and without torch.

Slots are tiny, so that calls take many steps. Buffers are exact and unaligned, for the sanitizers.
"""

import functools
import importlib.util
import itertools
import mmap
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

DTYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", None, "f4", "f8", "c8", "c16"]
OPS = [np.add, np.add, np.multiply, np.minimum, np.maximum]
OPS += [np.bitwise_and, np.bitwise_or, np.bitwise_xor]
DEFINED = {"u": (0, 2, 3, 4, 5, 6, 7), "i": (0, 2, 3, 4, 5, 6, 7), "f": range(5), "c": range(3)}
OPEN, DELIVERED, REFUSED, CANCELLED = range(4)


def watch(*_):
    pass


def on_ranks(core, size, slot_bytes, kernels, job):
    memory = mmap.mmap(-1, core.channel_bytes(size, slot_bytes))
    channels = [core.Channel(memory, r, size, slot_bytes, kernels, False) for r in range(size)]
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(job, channels, range(size)))


def unaligned(array):
    copy = np.empty(array.nbytes + 1, "u1")[1:]
    copy[:] = array.view("u1")
    return copy.view(array.dtype)


def run(core, channel, kind, arrays, signature=0, balance=0, reduction=None, watch=watch):
    """Each array is one block."""
    blocks = tuple((i, 0, each.nbytes) for i, each in enumerate(arrays))
    plan = core.Plan(None, kind, len(arrays), blocks, signature, balance, reduction)
    return channel.run(plan, [each.ctypes.data for each in arrays], watch)


def start(core, post, kind, array, peer, tag=0, signature=0, context=0):
    plan = core.Plan(None, kind, 1, ((0, 0, array.nbytes),), signature, tag=tag)
    return post.start(plan, array.ctypes.data, context, peer)


def numbers(seed, length, dtype):
    generator = np.random.default_rng(seed)
    if dtype.kind in "ui":
        return np.frombuffer(generator.bytes(length * dtype.itemsize), dtype)
    parts = generator.integers(-3, 4, (2, length))
    return (parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0]).astype(dtype)


def reductions(core, kernels, size):
    cases = [(c, np.dtype(d), op) for c, d in enumerate(DTYPES) if d for op in DEFINED[d[0]]]

    def job(channel, rank):
        rng, wrong = random.Random(size), []
        for code, dtype, op in cases:
            length = rng.choice([0, 1, 3, 8, 33, 200, 1025, 5000])
            inputs = [numbers([r, op], length, dtype) for r in range(size)]
            expected = (
                functools.reduce(OPS[op], inputs) / size
                if op == 1
                else functools.reduce(OPS[op], inputs)
            )
            x, y = unaligned(inputs[rank]), unaligned(inputs[rank])
            run(core, channel, "all_reduce", [x], reduction=(code, op))
            run(core, channel, "exchange", [y] * 2 * size, reduction=(code, op))
            if not all(
                np.allclose(each, expected, rtol=1e-6 * (op == 1), atol=0)
                if op == 1
                else (each == expected).all()
                for each in (x, y)
            ):
                wrong.append((dtype, op, length))
        return wrong

    assert on_ranks(core, size, slot_for(size), kernels, job) == [[]] * size


def slot_for(size):
    return 64 * size * (2 if size % 2 else 40)


def exchanges(core, size):
    def job(channel, rank):
        rng, results = random.Random(0), []
        for seed in range(40):
            lengths = [
                [rng.choice([0, 1, 8, 11, 63, 64, 700][: 4 + seed % 4]) for _ in range(size)]
                for _ in range(size)
            ]
            table = [
                [numbers([seed, i, j], n, np.dtype("u1")) for j, n in enumerate(row)]
                for i, row in enumerate(lengths)
            ]
            sent, found = (
                [*map(unaligned, table[rank])],
                [np.zeros(row[rank], "u1") for row in lengths],
            )
            exchange = functools.partial(run, core, channel, "exchange", [*sent, *found])
            results.append(not exchange(rank == 1) or size == 1)
            results.append(not exchange(0, rank == 0))
            results.append(size == 1 or not any(each.any() for each in found))
            results.append(exchange())
            whole = np.repeat(np.arange(size + 1, dtype="u1") + rank, 150)
            rows = list(whole.reshape(-1, 150))
            run(core, channel, "exchange", rows[:-1] + rows[1:])  # They overlap.
            results.append([each[-1] for each in rows[1:]] == [rank + i for i in range(size)])
            results += [(each == row[rank]).all() for each, row in zip(found, table, strict=True)]
        return all(results)

    assert all(on_ranks(core, size, 64 * size, core.kernels()[0], job))


def long_exchanges(core):
    """Lengths that are sent in one step, lent, too long to lend, and written past the cache."""

    def job(channel, rank):
        results = []
        for lengths in itertools.product((5, 40_000, 2**20 + 3, 2**22 + 3), (0, 50_001), [32_768]):
            rows = [numbers(i, n, np.dtype("u1")) for i, n in enumerate(lengths)]
            for kind in ("share", "exchange"):
                found = [unaligned(np.zeros_like(each)) for each in rows]
                run(core, channel, kind, [unaligned(rows[rank])] * 3 + found)
                results += map(np.array_equal, found, rows)
        return all(results)

    assert all(on_ranks(core, 3, 2**16, core.kernels()[0], job))


def messages(core, size):
    """Each rank posts all its sends and receives in an order of its own, and two threads drive."""
    memory, count = mmap.mmap(-1, core.mailbox_bytes(size, 512)), 30
    lengths = [0, 1, 24, 25, 256, 257, 512, 513, 9000, 40_000, 2**20 + 1]

    def data(sender, receiver, tag):
        return numbers([sender, receiver, tag], lengths[tag % len(lengths)], np.dtype("u1"))

    def job(rank):
        post, expected, outcomes = core.Post(memory, rank, size, 512, False), {}, {}
        others = [each for each in range(size) if each != rank]
        calls = list(itertools.product(("send", "receive"), others, range(count)))
        random.Random(rank).shuffle(calls)
        for kind, peer, tag in calls:
            is_refused, right = tag % 7 == 0, data(peer, rank, tag)
            array = unaligned(data(rank, peer, tag) if kind == "send" else np.zeros_like(right))
            source = -1 if kind == "receive" and size == 2 else peer
            key = start(core, post, kind, array, source, tag, rank * is_refused)
            after = array.copy() if is_refused or kind == "send" else right
            expected[key] = array, after, (REFUSED if is_refused else DELIVERED, peer)
            post.poll()

        def drive():
            while len(outcomes) < len(calls):
                seen = post.ends()
                outcomes.update({key: (how, who) for key, how, who, _ in iter(post.collect, None)})
                if seen < len(calls):
                    post.drive(seen, watch)

        with ThreadPoolExecutor(2) as pool:
            for each in [pool.submit(drive), pool.submit(drive)]:
                each.result()
        is_right = [outcomes[k] == end and (a == b).all() for k, (a, b, end) in expected.items()]
        lost = start(core, post, "receive", array, -1, context=5)
        start(core, post, "send", array, others[0], context=6)
        is_right += [post.doze(), not post.drive(post.ends(), None)]
        post.cancel(5)
        return all(is_right) and post.collect()[:2] == (lost, CANCELLED) and not post.collect()

    with ThreadPoolExecutor(size) as pool:
        assert all(pool.map(job, range(size)))


def rotations(core, kernels):
    """A quarter turn, of a strided input."""
    for code, neighbours, width in itertools.product((8, 10, 11), (True, False), (2, 18, 66)):
        x = unaligned(numbers(0, 12 * width, np.dtype(DTYPES[code]))).reshape(3, 2, 2, width)
        x, out = x.transpose(1, 0, 2, 3), np.empty((2, 3, 2, width), x.dtype)
        cos, sin = (np.full((2, width), each, "f8" if code == 11 else "f4") for each in (0, 1))
        rows = np.arange(6) % 2
        addresses = tuple(each.ctypes.data for each in (out, x, cos, sin, rows))
        strides = tuple(each // x.itemsize for each in x.strides[:3])
        core.rotate(kernels, code, neighbours, addresses, x.shape[1:], strides, 0, 6)
        first, second = np.s_[::2, 1::2] if neighbours else np.s_[: width // 2, width // 2 :]
        assert (out[..., first] == -x[..., second]).all()
        assert (out[..., second] == x[..., first]).all()


def refusals(core):
    memory, kernels = mmap.mmap(-1, 2**16), core.kernels()[-1]
    channel, post = (
        core.Channel(memory, 0, 2, 128, kernels, True),
        core.Post(mmap.mmap(-1, 2**16), 0, 1, 64, True),
    )
    x = np.zeros(200, "u1")

    def give_up(*_):
        raise ValueError

    for call in (
        lambda: core.Channel(memory, 2, 2, 128, kernels, True),
        lambda: core.Channel(memory, 0, 2, 2**20, kernels, True),
        lambda: core.Channel(memory, 0, 2, 64, kernels, True),
        lambda: core.Channel(memory, 0, 2, 128, "none", True),
        lambda: core.Channel(b"", 0, 2, 128, kernels, True),
        lambda: channel.run(core.Plan(None, "all_reduce", 1, ((0, 0, 4),), 0, 0, (10, 0)), [0], id),
        lambda: run(core, channel, "all_reduce", [x[:3]], reduction=(10, 0)),
        lambda: run(core, channel, "all_reduce", [x], reduction=(10, 5)),
        lambda: run(core, channel, "all_reduce", [x], reduction=(99, 0)),
        lambda: run(core, channel, "all_reduce", [x]),
        lambda: run(core, channel, "exchange", [x]),
        lambda: run(core, channel, "exchange", []),
        lambda: run(core, channel, "send", [x]),
        lambda: run(core, channel, "none", [x]),
        lambda: core.Plan(None, "send", 1, ((1, 0, 4),), 0),
        lambda: core.Plan(None, "send", 10**6, ((1, 0, 4),), 0),
        lambda: core.Dispatcher((channel, post), 0),
        lambda: channel.has_arrived(2),
        lambda: core.rotate(kernels, 10, True, (0,) * 5, (1, 1, 2), (0, 0, 0), 0, 1),
        lambda: core.rotate(kernels, 10, True, (x.ctypes.data,) * 5, (1, 1, 3), (0, 0, 0), 0, 1),
        lambda: run(core, channel, "all_reduce", [x], reduction=(10, 0), watch=give_up),
        lambda: core.Post(memory, 0, 1, 65, True),
        lambda: start(core, post, "send", x, 1),
        lambda: start(core, post, "share", x, 0),
        lambda: post.drive(0, give_up),
    ):
        try:
            call()
        except (TypeError, ValueError):
            continue
        raise AssertionError(f"line {call.__code__.co_firstlineno} was accepted")


if __name__ == "__main__":
    core = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("_core", sys.argv[1])
    )
    spec.loader.exec_module(core)
    for size in (1, 2, 3, 4):
        exchanges(core, size)
        for kernels in core.kernels():
            reductions(core, kernels, size)
    for kernels in core.kernels():
        rotations(core, kernels)
    long_exchanges(core)
    messages(core, 2)
    messages(core, 3)
    refusals(core)
    print("passed")
