"""Seeded random signatures, held against Black and ruff."""

import random
import subprocess
import sys
import textwrap

import pytest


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
