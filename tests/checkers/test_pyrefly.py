"""The display forms of pyrefly that we rely on, and what happens when pyrefly fails."""

import os

import pytest

PRELUDE = """
import collections, enum, io, os, re
from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, NamedTuple, NewType, ParamSpec, TypeVar

T = TypeVar("T")
P = ParamSpec("P")
UserId = NewType("UserId", int)
Mode = Literal["r", "w"]
Json = int | list["Json"]

class Colour(enum.Enum):
    RED = 1

class Outer:
    class Inner: ...

def same(value: T) -> T: ...
def optional(a: int, b: str = "(,") -> str: ...

class Host:
"""
# Each expression goes through the generic `same`, which only pyrefly can see through.
FORMS = [
    ("", "self", "Self"),
    ("", "type(self)", "type[Self]"),
    ("x: T", "x", "T"),
    ("x: T", "isinstance(x, int) and [x]", None),
    ("", "(1, 'a]', b'b', -2, True)", "tuple[int, str, bytes, int, bool]"),
    ("x: tuple[int, ...]", "(*x, 1)", "tuple[int, ...]"),
    ("", "Colour.RED", "Colour"),
    ("", "Outer.Inner()", "Outer.Inner"),
    ("", "UserId(1)", "UserId"),
    ("x: Mode", "x", "Mode"),
    ("x: list[Literal['a']]", "x", 'list[Literal["a"]]'),
    ("x: list[Json]", "x", "list[Json]"),
    ("x: dict[str, Any]", "x", "dict[str, Any]"),
    ("x: Callable[P, T]", "x", "Callable[P, T]"),
    ("x: Callable[[int], str] | None", "x", "Callable[[int], str] | None"),
    ("", "optional", "Callable[..., str]"),
    ("", "lambda: 1", "Callable[[], int]"),
    ("", "(n for n in range(3))", "Iterator[int]"),
    ("", "zip('a', [1])", "Iterator[tuple[str, int]]"),
    ("", "open('f', 'rb')", "io.BufferedReader"),
    ("", "open('f')", "io.TextIOWrapper"),
    ("", "re.match('a', 'b')", "re.Match[str] | None"),
    ("", "collections.Counter('a')", "collections.Counter[str]"),
    ("", "os", None),
    ("", "open", None),
    ("", "[]", None),
    ("x", "[x]", None),
]


def test_display_forms(project):
    methods = (
        f"    def f{number}(self, {params}):\n        return same({value})  # type: ignore\n"
        for number, (params, value, _) in enumerate(FORMS)
    )
    project.write("m.py", PRELUDE + "".join(methods).replace("'", '"'))
    assert project.annotations("--engine=syntax", "--check") == {}
    found = project.annotations()
    assert [(v, found.get(f"m.Host.f{n}")) for n, (_, v, _) in enumerate(FORMS)] == [
        (value, expected) for _, value, expected in FORMS
    ]


NEEDS_PYREFLY = "def first(words: list[str]):\n    return max(words)\n"


def test_pyreflys_own_settings_and_path_do_not_matter(project):
    settings = 'project-excludes = ["**"]\nreplace-imports-with-any = ["*"]\n'
    project.write("pyproject.toml", f"[tool.pyrefly]\n{settings}")
    project.write("pkg/pyrefly.toml", settings)
    project.write("pkg/__init__.py", "")
    project.write("pkg/[x] ü.py", f"# pyrefly: ignore-errors\n{NEEDS_PYREFLY}")
    project.write(".ignore", "*.py\n")
    environment = {"PATH": "", "PYREFLY_CONFIG": "/no/such/file"}
    assert list(project.annotations(env=environment).values()) == ["str"]


@pytest.mark.own_process
@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo panicked >&2; exit 101", "pyrefly failed with exit code 101: panicked"),
        ("kill -SEGV $$", "pyrefly failed with exit code -11"),
        ("exit 0", "it gave no answer"),
        (None, "pyrefly is not installed"),
    ],
)
def test_a_failing_pyrefly_stops_the_run(project, tmp_path, script, message):
    installed = tmp_path / "broken/pyrefly-1.5.3.dist-info"
    installed.mkdir(parents=True)
    (installed / "RECORD").write_text("pyrefly,,\n")
    if script:
        (installed.parent / "pyrefly").write_text(f"#!/bin/sh\n{script}\n")
        (installed.parent / "pyrefly").chmod(0o755)
    content = f"{NEEDS_PYREFLY}def one():\n    return 1\n"
    project.write("m.py", content)
    run = project.run(env=os.environ | {"PYTHONPATH": str(installed.parent)})
    assert (run.returncode, project.read("m.py")) == (2, content)
    assert message in run.stderr
    assert "--engine syntax" in run.stderr
