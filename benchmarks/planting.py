"""Plant wrong types in the stubs of extensions without signatures, and trace their tests."""

import ast
import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.drift import compile_module
from support.planting import planted, plants

CASE = Path(__file__).resolve().parents[1] / "tests/cases/unsigned"


def observed(folder, module):
    command = ["truestub", "check", module, "--stubs=stubs", "--traces=traces", "--format=json"]
    findings = json.loads(subprocess.run(command, cwd=folder, capture_output=True).stdout)
    return {
        (each["symbol"], each["code"], each["message"])
        for each in findings["findings"]
        if each["code"].startswith("observed-")
    }


def seconds(command, folder):
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, capture_output=True, check=True)
    return time.perf_counter() - began


def measure(folder, module, stub, tests, in_python=()):
    plain = seconds(tests, folder)
    traced = seconds(
        ["truestub", "trace", "--native", module, "--output=traces", "--", *tests], folder
    )
    text = stub.read_text()
    before = observed(folder, module)
    print(f"{module}: tests take {plain:.1f} s, and {traced:.1f} s when traced")
    print(f"  {len(before)} findings on the stub as it is")
    for finding in sorted(before):
        print("   ", *finding)
    places = [each for each in plants(ast.parse(text)) if each.node.lineno == each.node.end_lineno]
    places = [each for each in places if ast.unparse(each.node) not in ("object", "Any")]
    places = [each for each in places if each.symbol.partition(".")[0] not in in_python]
    for title, wrong in (("an unrelated class", lambda _: "BaseException"), ("a near miss", None)):
        missed = []
        for each in places:
            stub.write_text(planted(text, [each], *filter(None, [wrong])))
            if not any(
                s == f"{module}.{each.symbol}" for s, *_ in observed(folder, module) - before
            ):
                missed.append(f"{each.symbol}({each.parameter or ''}): {ast.unparse(each.node)}")
        print(f"  {title}: caught {len(places) - len(missed)} of {len(places)}; missed {missed}")


def bare(folder):
    compile_module("c", CASE / "bare.c", folder / "bare")
    shutil.copy(CASE / "exercise.py", folder)
    stub = Path(shutil.copy(CASE / "bare.pyi", folder / "stubs"))
    measure(folder, "bare", stub, [sys.executable, "exercise.py"])


def bitarray(folder):
    stub = folder / "stubs/bitarray/__init__.pyi"
    stub.parent.mkdir()
    shutil.copy(Path(importlib.util.find_spec("bitarray").origin).with_suffix(".pyi"), stub)
    tests = [sys.executable, "-c", "import bitarray; bitarray.test()"]
    measure(folder, "bitarray", stub, tests, ("BufferInfo", "frozenbitarray", "test"))


if __name__ == "__main__":
    for sample in (bare, bitarray):
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "stubs").mkdir()
            Path(scratch, "pyproject.toml").touch()
            sample(Path(scratch))
