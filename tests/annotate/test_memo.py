"""The solver's memory works a value out again only when something that it read has changed."""

import random

from truestub.annotate.infer.memo import Memo, Table


class Sums:
    """Each key is worth its input plus the keys that it reads."""

    def __init__(self, reads):
        self.reads, self.inputs, self.computed = reads, dict.fromkeys(reads, 1), []
        self.memo = Memo()
        self.table = Table(self.memo)

    def get(self, key):
        return self.table.get(key, key, 0, self._add_up, key)

    def _add_up(self, key):
        self.memo.watch(("input", key))
        self.computed.append(key)
        return self.inputs[key] + sum(self.get(each) for each in self.reads[key])

    def set(self, key, value):
        self.inputs[key], self.computed = value, []
        self.memo.changed([("input", key)])


def test_a_change_reaches_its_readers_and_no_others():
    rng = random.Random(0)
    sums = Sums({key: rng.sample(range(key), min(key, 2)) for key in range(40)})
    for key in sums.reads:
        sums.get(key)
    for _ in range(20):
        sums.set(changed := rng.randrange(40), rng.randrange(100))
        expected, readers = {}, {changed}
        for key, reads in sums.reads.items():
            expected[key] = sums.inputs[key] + sum(expected[each] for each in reads)
            readers |= {key} if readers & {*reads} else set()
        assert {key: sums.get(key) for key in sums.reads} == expected
        assert sorted(sums.computed) == sorted(readers)


def test_a_chain_longer_than_pythons_stack_takes_linear_work():
    sums = Sums({key: [key - 1] * bool(key) for key in range(20_000)})
    assert sums.get(19_999) == 20_000
    assert len(sums.computed) <= 3 * 20_000


def test_a_circle_gets_the_stand_in_and_can_be_forgotten():
    sums = Sums({"a": ["b"], "b": ["a"]})
    assert (sums.get("a"), sums.get("b")) == (2, 1)
    sums.memo.forget_cycles()
    assert (sums.get("b"), sums.get("a")) == (2, 1)
