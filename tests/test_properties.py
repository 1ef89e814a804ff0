"""Seeded random programs, held against the interpreter, Black, ruff and `ast`."""

import ast
import itertools
import random
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path

import pytest

from truestub.index.lazy import parse_lazily
from truestub.project.source import Source
from witness import conforms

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


def random_signature(rng, number):
    names = (f"p{n}_{'x' * rng.randint(0, 14)}" for n in range(rng.randint(0, 6)))
    params = [name + rng.choice(["", ": int", ": dict[str, int]"]) for name in names]
    params += rng.choice([[], [], ["*args"], ["*", "flag=(1, 2)"], ["**options: str"]])
    value = rng.choice(["1", "None", "{'k': [(1, 2.5)]}", "[1] if G else {'a'} if H else None"])
    prefix = rng.choice(["def", "async def"])
    comment = rng.choice(["", "", "", "  # note"])
    text = f"{prefix} f{number}_{'n' * rng.randint(0, 60)}({', '.join(params)}):{comment}\n"
    text += f"    return {value}\n"
    return f"class C{number}:\n{textwrap.indent(text, '    ')}" if rng.random() < 0.3 else text


@pytest.mark.parametrize("formatter", [["ruff", "format"], ["black"]], ids=["ruff", "black"])
@pytest.mark.parametrize("width", [79, 100])
def test_a_formatted_file_stays_formatted(project, formatter, width):
    rng = random.Random(width)
    table = f"[tool.{formatter[0]}]\nline-length = {width}\n"
    project.write("pyproject.toml", project.read("pyproject.toml") + table)
    project.write("m.py", "".join(random_signature(rng, number) for number in range(400)))
    command = [sys.executable, "-m", *formatter, "m.py"]
    subprocess.run(command, cwd=project.root, check=True, capture_output=True)
    assert len(project.annotations()) == 400
    run = subprocess.run([*command, "--diff"], cwd=project.root, capture_output=True, text=True)
    assert not run.stdout, run.stdout


TRAPS = [
    'text = """\ndef fake():\n    pass\n"""\n',
    '\ndef f():\n    x = """\nmargin\n"""\n    return x\ny = 1\n',
    '\ndef f():\n    x = \'"""\'\ny = 1\ndef g():\n    return \'"""\'\n',
    "\ndef f():\n    return [\n1]\n# note\ndef g(a={1:\n2}): return 1\nif x:\n    pass\n",
    "\nclass A:\n    def f(self, a=')'):\n        return 1 + \\\n2\n    x = 1",
    "\ndef f(a='('): return 1\nif g(')'):\n    y = 1\n",
]


def test_a_lazy_tree_equals_the_full_one():
    stdlib = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = [path.read_bytes() for path in random.Random(0).sample(stdlib, 40)]
    for raw in [*texts, *(trap.encode() for trap in TRAPS)]:
        lazy, full = parse_lazily(Source(Path("m.py"), raw), False), ast.parse(raw)
        assert ast.dump(lazy).replace("_LazyAsync", "AsyncFunction").replace(
            "_Lazy", "Function"
        ) == ast.dump(full).replace("_Lazy", "Function")
        places = [
            [(n.lineno, n.col_offset) for n in ast.walk(tree) if isinstance(n, ast.expr)]
            for tree in (lazy, full)
        ]
        assert places[0] == places[1]
