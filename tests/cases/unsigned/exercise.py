"""Call all of `bare` in the forms that Python compiles differently, and print what could change."""

import asyncio
import pickle
import threading
import traceback
import warnings
from unittest import mock

import bare
from bare import Counter, add


class Fake:
    def __index__(self):
        return 1


def functions():
    print(add(1), bare.add(*[1, 2]), [bare.words(text) for text in ("a b",)])
    print(bare.find(["a"], "a") if add(0) else None, bare.find(("a",), "b"))
    print(bare.pair(b"ab"), bare.table(), bare.apply(lambda number: add(number)))
    print(bare.convert(1), bare.convert("2"), bare.references([1]))


def methods():
    counter = Counter(2, label="apples")
    bump, options = counter.bump, {"factor": 0.5}
    print(bump(1), counter.scaled(1.5, rounds=True), counter.scaled(**options), counter.label)
    counter.total, counter.label, counter[0] = 3, "pears", "4"
    print(counter.total, counter.is_zero, counter[1], counter("kg"), Counter.parse("7").total)
    with Counter.zero() as entered:
        print((entered * 2).total, (2 * entered).total, (-entered).total)
    del counter[0]
    print(len(counter), 1 in counter, counter < entered, counter == "anything")
    for number in counter:
        yield number
    print(Counter.reset(counter), Counter(0, None).label)


async def waiting():
    try:
        await asyncio.sleep(0)
        raise KeyError
    except KeyError:
        print(add(await asyncio.sleep(0, 1)))


def no_evidence():
    for argument in ("a", None, 1):
        try:
            result = add(argument) if argument else [add(1.5), "never"][1]
        except TypeError:
            result = [frame.name for frame in traceback.extract_tb(__import__("sys").exc_info()[2])]
        print(result)
    print(add(Fake()), bare.apply(mock.Mock(return_value="text")), Counter(1, mock.Mock()).total)


def looks():
    print(type(add), add.__self__.__name__, pickle.loads(pickle.dumps(add)) is add, Counter.bump)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bare.warn()
    print(caught[0].lineno)


thread = threading.Thread(target=functions)
thread.start()
thread.join()
print(list(methods()))
asyncio.run(waiting())
no_evidence()
looks()
