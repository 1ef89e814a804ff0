"""Control flow: seeded random programs held against the interpreter, and deep nesting."""

import ast
import itertools
import random
import textwrap

import pytest

from support.values import conforms

VALUES = ["1", "'s'", "None", "2.5", "(1, 's')", "[b'b']", "v", "v", "[v]", "(v or 0)"]


def random_block(rng, depth, in_loop):
    def inner(in_loop=in_loop):
        return textwrap.indent(random_block(rng, depth - 1, in_loop), "    ")

    def maybe(text):
        return text if rng.random() < 0.5 else ""

    simple = [f"return {rng.choice(VALUES)}", f"v = {rng.choice(VALUES[:6])}", "risk()"] * 2
    simple += ["return", "raise KeyError", "stop()", *["break", "continue"] * in_loop]
    compound = [
        lambda: f"if flip():\n{inner()}" + maybe(f"else:\n{inner()}"),
        lambda: f"if v is None:\n{inner()}" + maybe(f"else:\n{inner()}"),
        lambda: f"for _ in range(flip() + flip()):\n{inner(True)}" + maybe(f"else:\n{inner()}"),
        lambda: f"while True:\n    tick()\n{inner(True)}",
        lambda: f"while flip():\n{inner(True)}" + maybe(f"else:\n{inner()}"),
        lambda: f"try:\n{inner()}except KeyError:\n{inner()}" + maybe(f"else:\n{inner()}"),
        lambda: f"try:\n{inner()}finally:\n{inner()}",
        lambda: (
            f"with {rng.choice(['suppress(KeyError)', 'nullcontext()', 'Quiet()'])}:\n{inner()}"
        ),
        lambda: f"match flip():\n    case 1:\n{textwrap.indent(inner(), '    ')}",
    ]
    parts = (
        rng.choice(compound)() if depth and rng.random() < 0.6 else f"{rng.choice(simple)}\n"
        for _ in range(rng.randint(1, 2))
    )
    return "".join(parts)


RUNTIME = """
from contextlib import nullcontext, suppress
class Quiet:
    def __enter__(self) -> None: ...
    def __exit__(self, kind, *rest) -> bool:
        return kind is KeyError
def flip() -> int:
    return next(FLIPS, 0)
def risk() -> None:
    if flip():
        raise KeyError
def tick() -> None:
    next(TICKS)
def stop():
    raise KeyError
"""


@pytest.mark.filterwarnings("ignore::SyntaxWarning")
@pytest.mark.parametrize("engine", ["syntax", "pyrefly"])
@pytest.mark.parametrize("seed", range(2))
def test_every_value_that_is_returned_fits_the_annotation(project, seed, engine):
    rng = random.Random(seed)
    bodies = (textwrap.indent(f"v = 0\n{random_block(rng, 3, False)}", "    ") for _ in range(400))
    project.write("m.py", RUNTIME + "".join(f"def f{n}():\n{b}" for n, b in enumerate(bodies)))
    assert len(project.annotations(f"--engine={engine}")) > 300

    text, scope = project.read("m.py"), {}
    exec(text, scope)
    for node in ast.parse(text).body:
        if isinstance(node, ast.FunctionDef) and node.name[1:].isdecimal() and node.returns:
            for flips in itertools.product((0, 1), repeat=6):
                scope.update(FLIPS=iter(flips), TICKS=iter(range(5)))
                try:
                    value = scope[node.name]()
                except (KeyError, StopIteration):
                    continue
                assert conforms(value, node.returns, scope), f"{value!r}\n{ast.unparse(node)}"


@pytest.mark.own_process
def test_code_at_the_stated_nesting_limit_is_annotated(project):
    branches = "".join(f"    elif x == {n}:\n        return {n}\n" for n in range(1, 1000))
    calls = "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(200))
    project.write("a.py", f"def pick(x):\n    if x == 0:\n        return 0\n{branches}")
    project.write("b.py", "def total():\n    return " + "1 + " * 1000 + "1\n")
    project.write("c.py", f"{calls}def f200():\n    return 1\n")
    found = project.annotations()
    assert (found["a.pick"], found["b.total"], found["c.f0"]) == ("int | None", "int", "int")
