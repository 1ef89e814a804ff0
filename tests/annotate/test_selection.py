"""The choice of edits to withdraw, against made-up errors whose true causes are known."""

import random

import pytest

from truestub.annotate.verify.selection import Selection


class MadeUpCase:
    """An error shows while all of its causes are applied. Suspicion is often wrong."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.edits, self.rounds = list(range(rng.randint(5, 200))), 0
        self.causes = {e: rng.sample(self.edits, rng.choice([1, 1, 2])) for e in range(seed % 9)}
        self.suspects = {}
        for error, causes in self.causes.items():
            suspects = {*rng.sample(self.edits, 4), *(causes if rng.random() < 0.9 else ())}
            self.suspects[error] = rng.sample(sorted(suspects), len(suspects))

    def new_errors(self, withdrawn):
        self.rounds += 1
        return {e: e for e, causes in self.causes.items() if not set(causes) & set(withdrawn)}

    def near(self, error):
        return [(each,) for each in self.suspects[error]]

    def far(self, error):
        return [(each,) for each in self.edits if each not in self.suspects[error]]

    def is_too_costly(self, suspect, errors):
        return True

    def may_stay(self, error):
        return False

    def falling_with(self, edit, error):
        return [edit]


def withdrawn_in(case):
    return set(Selection(case, lambda edit: 0).run(lambda *_: None))


@pytest.mark.parametrize("seed", range(60))
def test_no_error_is_left(seed):
    case = MadeUpCase(seed)
    assert case.new_errors(withdrawn_in(case)) == {}


def test_few_withdrawn_edits_are_innocent():
    innocent = total = 0
    for case in map(MadeUpCase, range(200)):
        withdrawn = withdrawn_in(case)
        total += len(withdrawn)
        innocent += sum(not case.new_errors(withdrawn - {each}) for each in withdrawn)
    assert total > 500 and innocent < 0.05 * total, (innocent, total)
