"""The proof that only signatures and imports have changed."""

import ast
from pathlib import Path

import pytest

from truestub.emit.proof import prove
from truestub.project.errors import InputError
from truestub.project.source import Source

ORIGINAL = '"""Doc."""\nimport os\n@mark\ndef f(x=1):\n    return x\n'
GOOD = ORIGINAL.replace("x=1)", "x=1) -> int")


@pytest.mark.parametrize(
    "rewritten",
    [
        ORIGINAL,
        GOOD.replace("x=1", "x=2"),
        GOOD.replace("x=1", "x=True"),
        GOOD.replace("x=1", "x: int = 1"),
        GOOD.replace("@mark", "@other"),
        GOOD.replace("return x", "return -x"),
        GOOD.replace("import os\n", ""),
        GOOD.replace("-> int", "-> ("),
        GOOD.replace("import os", "import os\nfrom __future__ import annotations"),
        GOOD.replace("import os", "import os\nif TYPE_CHECKING:\n    x = 1"),
        f"import sys\n{GOOD}",
        f"{GOOD}print()\n",
    ],
)
def test_the_proof_rejects_any_other_change(rewritten):
    def check(text):
        old, new = (Source(Path("m.py"), each.encode()) for each in (ORIGINAL, text))
        prove(old, ast.parse(ORIGINAL), new, annotations=1)

    check(GOOD.replace("import os", "import os, sys\nif TYPE_CHECKING:\n    from a import B"))
    with pytest.raises(InputError, match="was not written"):
        check(rewritten)


@pytest.mark.parametrize("rewritten", ["a: list = [1]", "b: list = []", "a: list", "a = []"])
def test_a_variable_may_gain_only_its_annotation(rewritten):
    def check(line):
        old, new = (Source(Path("m.py"), f"def f():\n    {e}\n".encode()) for e in ("a = []", line))
        prove(old, old.parse(), new, annotations=1)

    check("a: list[int] = []")
    with pytest.raises(InputError, match="was not written"):
        check(rewritten)
