"""Sites, types and evidence are plain values, which survive JSON and other processes."""

import json
import pickle
import random
from typing import get_args

import pytest

from truestub.model import types as t
from truestub.model.evidence import Bound, Evidence
from truestub.model.names import Name
from truestub.model.serial import from_data, to_data
from truestub.model.sites import Site, SiteKind


def a_name(rng):
    return Name("m", rng.choice(["A", "A.é", "tuple"]), "m.py", rng.choice([(), (1, 0)]))


def a_type(rng, depth=3):
    def some(count=2):
        return tuple(a_type(rng, depth - 1) for _ in range(count))

    leaves = [
        lambda: rng.choice(list(t.Special)),
        lambda: t.Unknown("why", "code", "Shown"),
        lambda: t.Literal("'a'", t.Instance(a_name(rng))),
        lambda: t.ProtocolType("P", frozenset(["read", "close"])),
        lambda: t.SelfType(a_name(rng)),
        lambda: t.TypeVariable(a_name(rng), True),
        lambda: t.Recursive(a_name(rng), False),
    ]
    branches = [
        lambda: t.Instance(a_name(rng), some()),
        lambda: t.FixedTuple(some(rng.randrange(3))),
        lambda: t.Signature(rng.choice([None, some(), t.TypeVariable(a_name(rng))]), *some(1)),
        lambda: t.ClassOf(*some(1)),
        lambda: t.Named(a_name(rng), *some(1), True),
        lambda: t.Union(some()),
    ]
    return rng.choice(leaves + branches * bool(depth))()


def test_random_evidence_comes_back_whole():
    rng, kinds = random.Random(0), set()
    for _ in range(300):
        site, other = (Site(a_name(rng), rng.choice(list(SiteKind)), "x") for _ in range(2))
        bound = rng.choice(list(Bound))
        evidence = Evidence(site, a_type(rng), bound, "c", "r", "s", frozenset([other]))
        for back in (
            from_data(json.loads(json.dumps(to_data(evidence)))),
            pickle.loads(pickle.dumps(evidence)),
        ):
            assert back == evidence
            assert to_data(back) == to_data(evidence)  # Equality passes over some fields.
        kinds.add(type(evidence.type))
    assert kinds == set(get_args(t.Type))


@pytest.mark.parametrize("name", ["eval", "os.system", "__import__"])
def test_reading_builds_nothing_else(name):
    with pytest.raises(KeyError):
        from_data([name, "1"])
