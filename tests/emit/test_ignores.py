"""Ignore comments, and the room for them."""

import ast
from pathlib import Path

import pytest

from truestub.emit.continuations import with_room
from truestub.emit.ignores import count_ignores, with_ignores, without_ignores
from truestub.project.source import Source

OURS = "# type: ignore[misc]  # truestub"


def source(text):
    return Source(Path("m.py"), text.encode())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("x = 'é # no'", f"x = 'é # no'  {OURS}"),
        ("x = 1 # noqa: E1", f"x = 1 {OURS}  # noqa: E1"),
        ("x = []  # type: list", f"x = []  # type: list  {OURS}"),
        (
            "x = 1  # type: ignore[index]",
            "x = 1  # type: ignore[index, misc]  # truestub  # type: ignore[index]",
        ),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n", ""])
def test_a_comment_goes_in_and_comes_out_without_a_trace(line, expected, end):
    new = with_ignores(source(line + end), {1: {"mypy": {"misc"}}}).decode()
    assert (new, count_ignores(source(new))) == (expected + end, 1)
    assert without_ignores(source(new)).decode() == line + end


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("if a.b \\\n  or c: pass\n", "if (a.b\n  or c): pass\n"),
        ("f(a, \\\n  b)\n", "f(a,\n  b)\n"),
        ("x.y = \\\n  a + b\n", "x.y = (\n  a + b)\n"),
        ("assert a, \\\r\n  'no'\r\n", "assert a, (\r\n  'no')\r\n"),
        ("from m import a, \\\n  b\n", "from m import (a,\n  b)\n"),
        ("x = a.b() \\\n  .c() \\\n  .d()\n", "x = (a.b()\n  .c() \\\n  .d())\n"),
        ("raise a \\\n  from b\n", "raise (a\n  ) from b\n"),
        ("a.b = 'a \\\nb'\n", "a.b = (\n    'a \\\nb')\n"),
        ("a.b(1, '''x\ny''')\n", "a.b(1,\n    '''x\ny''')\n"),
        ("import a, \\\n  b\n", "import a, \\\n  b\n"),
    ],
)
def test_room_is_made_for_a_comment(old, new):
    assert with_room(source(old), {1}).raw.decode() == new
    assert ast.dump(ast.parse(old)) == ast.dump(ast.parse(new))
