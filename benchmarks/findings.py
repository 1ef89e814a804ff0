"""Try every finding of `truestub check` on ten native packages against the package itself.

A finding about a name or a base has a general trial. Each of the others has one that a model wrote
for it. No trial reads a signature or a docstring.
"""

import enum
import importlib.util
import json
import pkgutil
import subprocess

import bitarray
import bitarray.util
import gemmi
import msgspec
import numpy as np
import orjson
import pydantic_core
import rpds
from rapidfuzz.distance import Levenshtein

PACKAGES = "bitarray contourpy gemmi msgspec orjson PIL pydantic_core rapidfuzz rpds watchfiles"

bits, core, util = bitarray.bitarray("01"), pydantic_core._pydantic_core, bitarray.util
grid, queue, trie = gemmi.FloatGrid(2, 2, 2), rpds.Queue([1]), rpds.HashTrieMap()
grid.set_unit_cell(gemmi.UnitCell(1, 1, 1, 90, 90, 90))
SAMPLES = [
    *(bits, bitarray.decodetree({"a": bits}), msgspec.Raw(b"1"), msgspec.msgpack.Ext(1, b"")),
    *(msgspec.UNSET, orjson.Fragment("1"), core.ArgsKwargs(()), rpds.List([1]), queue),
    *(Levenshtein.editops("a", "b"), Levenshtein.opcodes("a", "b"), core.PydanticUndefined),
]


def binds(function, *args, **kwargs):
    """Whether the function accepts the arguments, whatever it then makes of them."""
    try:
        function(*args, **kwargs)
    except TypeError:
        return False
    except (RuntimeError, ValueError):
        pass
    return True


def refuses(function, name, value, *before, **others):
    """Whether it takes the value in its place, and not under the stub's name."""
    by_name = binds(function, *before, **{name: value}, **others)
    return not by_name and binds(function, *before, value, *others.values())


def cube(dtype):
    return np.zeros((2, 2, 2), dtype)


url, counts, means = "http://a", {"a": 1, "b": 2}, gemmi.Intensities()
unexpected = core.PydanticSerializationUnexpectedValue
block = gemmi.as_refln_blocks(gemmi.cif.read_string("data_a _cell.length_a 1"))[0]
# fmt: off
TRIALS = {
    "UnsetType.__new__": lambda: binds(msgspec.UnsetType),
    "Some.__new__": lambda: binds(core.Some, 1),
    "SchemaError.__new__": lambda: not binds(core.SchemaError) and binds(core.SchemaError, "a"),
    "ValidationError.__new__": lambda: not binds(core.ValidationError),
    "Url.__init__": lambda: binds(core.Url, url, preserve_empty_path=True),
    "Url.__new__": lambda: binds(core.Url, url, preserve_empty_path=True),
    "MultiHostUrl.__init__": lambda: binds(core.MultiHostUrl, url, preserve_empty_path=True),
    "MultiHostUrl.__new__": lambda: binds(core.MultiHostUrl, url, preserve_empty_path=True),
    "PydanticSerializationUnexpectedValue.__init__": lambda: binds(unexpected, "a", "b", "c", 1),
    "HashTrieMap.insert": lambda: refuses(trie.insert, "val", 1, "a"),
    "HashTrieMap.fromkeys": lambda: refuses(trie.fromkeys, "value", 1, "a"),
    "List.__init__": lambda: refuses(rpds.List, "value", [1]),
    "List.push_front": lambda: refuses(rpds.List().push_front, "value", 1),
    "Queue.__init__": lambda: refuses(rpds.Queue, "value", [1]),
    "Queue.dequeue": lambda: not binds(queue.dequeue, 1),
    "Queue.is_empty": lambda: queue.is_empty() is False,
    "Queue.peek": lambda: queue.peek() == 1,
    "util.urandom": lambda: refuses(util.urandom, "length", 1),
    "util.random_p": lambda: refuses(util.random_p, "n", 1),
    "util.random_k": lambda: refuses(util.random_k, "n", 1, k=1),
    "util.gen_primes": lambda: refuses(util.gen_primes, "n", 1),
    "util.pprint": lambda: refuses(util.pprint, "a", bits),
    "util.strip": lambda: refuses(util.strip, "a", bits),
    "util.sum_indices": lambda: refuses(util.sum_indices, "a", bits),
    "util.intervals": lambda: refuses(util.intervals, "a", bits),
    "util.ba2int": lambda: refuses(util.ba2int, "a", bits),
    "util.int2ba": lambda: refuses(util.int2ba, "i", 1),
    "util.huffman_code": lambda: refuses(util.huffman_code, "f", counts),
    "util.canonical_huffman": lambda: refuses(util.canonical_huffman, "f", counts),
    "ReciprocalAsu.__init__": lambda: refuses(gemmi.ReciprocalAsu, "arg0", gemmi.SpaceGroup(1)),
    "Model.find_cra": lambda: refuses(gemmi.Model(1).find_cra, "arg0", gemmi.AtomAddress()),
    "Int8Grid.__init__": lambda: refuses(gemmi.Int8Grid, "arg0", cube("i1")),
    "FloatGrid.__init__": lambda: refuses(gemmi.FloatGrid, "arg0", cube("f4")),
    "FloatGrid.interpolate_value": lambda: all(
        refuses(grid.interpolate_value, "arg0", each(0, 0, 0))
        for each in (gemmi.Fractional, gemmi.Position)),
    "FloatGrid.interpolate_values": lambda: refuses(
        grid.interpolate_values, "arg0", cube("f4"), arg1=gemmi.Transform()),
    "FloatGrid.interpolate_grid_flexible": lambda: refuses(
        grid.interpolate_grid_flexible, "arg0", grid, arg1=[], arg2=[], arg3=[]),
    "ReciprocalInt8Grid.__init__": lambda: refuses(gemmi.ReciprocalInt8Grid, "arg0", cube("i1")),
    "ReciprocalFloatGrid.__init__": lambda: refuses(gemmi.ReciprocalFloatGrid, "arg0", cube("f4")),
    "ReciprocalComplexGrid.__init__": lambda: refuses(
        gemmi.ReciprocalComplexGrid, "arg0", cube("c8")),
    "gemmi.validate_merged_intensities": lambda: refuses(
        gemmi.validate_merged_intensities, "arg0", means, arg1=means),
    "Intensities.import_mtz": lambda: refuses(means.import_mtz, "arg0", gemmi.Mtz()),
    "Intensities.import_refln_block": lambda: refuses(means.import_refln_block, "arg0", block),
    "msgspec.UnsetType": lambda: not isinstance(msgspec.UNSET, enum.Enum),
    "msgspec.Raw": lambda: not isinstance(msgspec.Raw(b"1"), bytes),
    "msgspec.DecodeError": lambda: isinstance(msgspec.DecodeError(), ValueError),
    "orjson.Fragment": lambda: not isinstance(orjson.Fragment("1"), tuple),
    "rpds.HashTrieSet": lambda: not isinstance(rpds.HashTrieSet(), frozenset),
}
# fmt: on


def trial(symbol, code, message):
    """None if there is no way to try it."""
    outer, _, name = symbol.rpartition(".")
    if (key := ".".join(symbol.split(".")[-2:])) in TRIALS:
        return TRIALS[key]()
    if code == "no-stub":
        return importlib.util.find_spec(symbol) is not None
    owner = pkgutil.resolve_name(outer)
    if isinstance(owner, type):
        owner = next((each for each in SAMPLES if type(each) is owner), None)
    if owner is None:
        return None
    if code in ("not-at-runtime", "missing-from-stub"):
        return hasattr(owner, name) == (code == "missing-from-stub")
    if code == "all-mismatch":
        return (message.split("`")[1] in owner.__all__) == ("does not list" in message)
    return (
        binds(hash, owner) == ("stub: it is `None`" in message) if code == "hashability" else None
    )


def main():
    totals = []
    for package in PACKAGES.split():
        command = ["truestub", "check", package, "--format=json"]
        for each in json.loads(subprocess.run(command, capture_output=True).stdout)["findings"]:
            totals.append(trial(each["symbol"], each["code"], each["message"]))
            if not totals[-1]:
                print(
                    "no trial:" if totals[-1] is None else "refuted:", each["symbol"], each["code"]
                )
    print(f"confirmed {totals.count(True)} of {len(totals)}")


if __name__ == "__main__":
    main()
