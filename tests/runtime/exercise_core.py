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
WATCH = (lambda *_: None, None)


def on_ranks(core, size, slot_bytes, kernels, job):
    memory = mmap.mmap(-1, core.channel_bytes(size, slot_bytes))
    channels = [core.Channel(memory, r, size, slot_bytes, kernels, False) for r in range(size)]
    with ThreadPoolExecutor(size) as pool:
        return list(pool.map(job, channels, range(size)))


def unaligned(array):
    copy = np.empty(array.nbytes + 1, "u1")[1:]
    copy[:] = array.view("u1")
    return copy.view(array.dtype)


def span(array):
    return (array.ctypes.data, array.nbytes)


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
            channel.all_reduce(1, *span(x), code, op, *WATCH)
            channel.exchange(1, 0, False, [span(y)] * size, [span(y)] * size, (code, op), *WATCH)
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
            lengths = [[rng.choice([0, 1, 63, 64, 700]) for _ in range(size)] for _ in range(size)]
            table = [
                [numbers([seed, i, j], n, np.dtype("u1")) for j, n in enumerate(row)]
                for i, row in enumerate(lengths)
            ]
            sent, found = (
                [*map(unaligned, table[rank])],
                [np.zeros(row[rank], "u1") for row in lengths],
            )
            spans = [*map(span, sent)], [*map(span, found)]
            results.append(
                not channel.exchange(rank == 1, 0, False, *spans, None, *WATCH) or size == 1
            )
            results.append(not channel.exchange(0, rank == 0, False, *spans, None, *WATCH))
            results.append(size == 1 or not any(each.any() for each in found))
            results.append(channel.exchange(0, 0, False, *spans, None, *WATCH))
            results += [(each == row[rank]).all() for each, row in zip(found, table, strict=True)]
        return all(results)

    assert all(on_ranks(core, size, 64 * size, core.kernels()[0], job))


def messages(core):
    memory = mmap.mmap(-1, core.mailbox_bytes(2, 128))
    sender, receiver = (core.Mailbox(memory, rank, 2, 128, False) for rank in range(2))
    for length in (0, 1, 127, 128):
        data, label = unaligned(numbers(0, length, np.dtype("u1"))), b"x" * core.MAX_LABEL
        seen = receiver.bell()
        assert [sender.put(1, label, *span(data)) for _ in range(5)] == [True] * 4 + [False]
        receiver.wait(seen, *WATCH)
        for room in (0, 1, length, 200):
            found = np.zeros(room, "u1")
            assert receiver.peek() == (0, label)
            assert receiver.take(0, *span(found)) == (count := min(room, length))
            assert (found[:count] == data[:count]).all()
        assert receiver.peek() is None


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
    channel, mailbox = (
        core.Channel(memory, 0, 2, 128, kernels, True),
        core.Mailbox(mmap.mmap(-1, 2**16), 0, 1, 64, True),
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
        lambda: channel.all_reduce(0, 0, 4, 10, 0, *WATCH),
        lambda: channel.all_reduce(0, x.ctypes.data, 3, 10, 0, *WATCH),
        lambda: channel.all_reduce(0, *span(x), 10, 5, *WATCH),
        lambda: channel.all_reduce(0, *span(x), 99, 0, *WATCH),
        lambda: channel.exchange(0, 0, False, [], [], None, *WATCH),
        lambda: channel.has_arrived(2),
        lambda: core.rotate(kernels, 10, True, (0,) * 5, (1, 1, 2), (0, 0, 0), 0, 1),
        lambda: core.rotate(kernels, 10, True, (x.ctypes.data,) * 5, (1, 1, 3), (0, 0, 0), 0, 1),
        lambda: channel.all_reduce(0, *span(x), 10, 0, give_up, None),
        lambda: mailbox.put(0, b"", *span(x)),
        lambda: mailbox.take(0, 0, 0),
        lambda: mailbox.wait(mailbox.bell(), give_up, None),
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
    messages(core)
    refusals(core)
    print("passed")
