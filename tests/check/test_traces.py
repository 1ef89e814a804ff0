"""`truestub check --traces`, on an extension without signatures and on Python functions."""

import ast

import pytest

from support.planting import planted, plants

TRACES = "--traces=.truestub/traces"


@pytest.fixture
def exercised(stubbed, bare):
    bare(stubbed)
    stubbed.trace("exercise.py", flags=["--native=bare"])
    return stubbed


def test_the_true_stub_is_clean_and_every_planted_type_is_caught(exercised):
    assert exercised.findings("bare", TRACES) == []
    text = exercised.read("bare.pyi")
    places = [each for each in plants(ast.parse(text)) if each.symbol != "Counter.__exit__"]
    for is_result in (True, False):
        chosen = [each for each in places if (each.parameter is None) == is_result]
        exercised.write("bare.pyi", planted(text, chosen, lambda _: "BaseException"))
        expected = {(f"bare.{each.symbol}", each.code) for each in chosen}
        found = exercised.findings("bare", TRACES)
        assert expected <= set(found) and len(chosen) > 20
        assert exercised.findings("bare", "--ignore=attribute-type") == []


def test_a_finding_names_the_call_and_fix_widens_where_that_is_certain(exercised):
    true = exercised.read("bare.pyi")
    wrong = true.replace("item: str, /) -> int | None", "item: bytes, /) -> int")
    wrong = wrong.replace("-> list[str]", "-> list[int]").replace("a: int, b: int = 1", "a: int")
    exercised.write("bare.pyi", wrong)
    run = exercised.run("bare", TRACES)
    for expected in (
        "bare.find: stub: returns `int`; runtime: the call at exercise.py:21 returned `None`",
        "stub: `item` is `bytes`; runtime: the call at exercise.py:21 passed `str`",
        "stub: has no such signature; runtime: the call at exercise.py:20 passed `(int, int)`",
    ):
        assert expected in run.stdout
    left = exercised.findings("bare", TRACES, "--fix", "--no-verify")
    assert left == [("bare.add", "observed-argument"), ("bare.words", "observed-result")]
    assert "item: bytes | str, /) -> int | None: ..." in exercised.read("bare.pyi")


def test_the_calls_of_another_build_are_not_used(exercised):
    exercised.write("bare.pyi", exercised.read("bare.pyi").replace("-> bytes", "-> str"))
    [path] = exercised.root.glob("bare.*.so")
    path.write_bytes(path.read_bytes() + b"\0")
    run = exercised.run("bare", TRACES)
    assert run.returncode == 0
    assert "`bare` is not the build that was traced" in run.stderr


SOURCE = """
    from collections.abc import Iterator
    from typing import Literal

    _UNSET = object()

    def find(items: list[str], name: str, start: int = None, stop: int = _UNSET) -> int:
        return items.index(name) if name in items else None

    def count(mode: Literal["a"], scale: float) -> Iterator[int]:
        yield "one"

    def read(source: str) -> int:
        return source.read()

    def fails(size: int) -> int:
        raise ValueError(size)

    async def wait() -> str:
        return "done"
    """
TEST = """
    import asyncio
    from unittest import mock

    import m

    class Fake:
        def read(self):
            return "text"

    m.find(["a"], "a")
    m.find(("a",), "b")
    list(m.count("a", 1))
    m.read(Fake()), m.read(mock.Mock()), asyncio.run(m.wait())
    try:
        m.fails("large")
    except ValueError:
        pass
    """


@pytest.fixture
def tested(stubbed):
    stubbed.write("m.py", SOURCE)
    stubbed.write("test_m.py", TEST)
    stubbed.trace("test_m.py")
    return stubbed


def test_inline_annotations_need_no_stub_and_are_never_rewritten(tested):
    before = tested.read("m.py")
    run = tested.run("m", TRACES, "--fix")
    assert [line.partition("; runtime: ")[2] for line in run.stdout.splitlines()[:4]] == [
        "the call at test_m.py:11 passed `tuple[str]` [observed-argument]",
        "the call at test_m.py:11 returned `None` [observed-result]",
        "the call at test_m.py:12 yielded `str` [observed-result]",
        "",
    ]
    assert run.stdout.startswith("m.py:6: m.find: annotation: `items` is `list[str]`;")
    assert (run.returncode, tested.read("m.py")) == (1, before)
    assert "stub-not-found" in tested.run("m").stderr


def test_the_stub_of_a_python_function_is_held_against_its_calls_too(tested):
    tested.write("m.pyi", "def __getattr__(name: str) -> int: ...\nasync def wait() -> None: ...\n")
    found = tested.report("m", TRACES, "--select=observed-result")["findings"]
    assert [each["symbol"] for each in found if each["path"] == "m.pyi"] == ["m.wait"]


def test_a_function_that_has_changed_is_not_judged_by_its_old_calls(tested):
    tested.write("m.py", tested.read("m.py").replace("else None", "else -1"))
    run = tested.run("m", TRACES)
    assert "`find` has changed since it was traced" in run.stderr
    assert "m.find" not in run.stdout and "m.count" in run.stdout
