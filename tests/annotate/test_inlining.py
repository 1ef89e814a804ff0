"""After `--from-stubs`, a checker learns from the source what it learnt from the stub."""

import shutil

import pytest

SOURCE = '''
"""A module."""
import enum

HOOKS = []
LOW, HIGH = range(2)
LIMIT = 3

class Meta(type):
    def __new__(mcs, name, bases, body):
        assert not any(isinstance(each, dict) and each for each in body.values())
        return super().__new__(mcs, name, bases, body)

class Colour(enum.Enum):
    RED = 1

class Store(metaclass=Meta):
    """A class."""
    limit = None

    def __init__(self, **more):
        self.items = {}
        self.first = self.last = None
        self.size = 0
        vars(self).update(more)

    @classmethod
    def load(cls, data, *, strict=False):
        return data

    async def fetch(self, key):
        return key

def now(zone=None):
    return zone
'''
STUB = """
import enum
from datetime import _TzInfo
from typing import ClassVar, Final, overload

HOOKS: list[str]
LOW: Final = 0
HIGH: Final[int]
LIMIT: Final = 3
GONE: int

class Colour(enum.Enum):
    RED: int

class Store:
    limit: ClassVar[int | None]
    items: dict[str, Store]
    first: str | None
    last: bytes | None
    colour: Colour
    @property
    def size(self) -> float: ...
    def __init__(self, **more: object) -> None: ...
    @overload
    @classmethod
    def load(cls, data: str, *, strict: bool = False) -> Store: ...
    @overload
    @classmethod
    def load(cls, data: list[str], *, strict: bool = DEFAULT) -> list[Store]: ...
    @overload
    async def fetch(self, key: int, /) -> int: ...
    @overload
    async def fetch(self, key: str, /) -> str: ...
    def vanish(self) -> None: ...

def now(zone: _TzInfo | None = None) -> _TzInfo | None: ...
"""
USE = """
from datetime import tzinfo
from typing import Literal, assert_type
import m

async def use(store: m.Store) -> None:
    assert_type(m.HOOKS, list[str])
    assert_type(m.LOW, Literal[0])
    assert_type(m.HIGH, int)
    assert_type(store.limit, int | None)
    assert_type(store.items, dict[str, m.Store])
    assert_type(store.first, str | None)
    assert_type(store.last, bytes | None)
    assert_type(store.colour, m.Colour)
    assert_type(store.size, float)
    assert_type(m.Store.load("a"), m.Store)
    assert_type(m.Store.load(["a"], strict=True), list[m.Store])
    assert_type(await store.fetch(1), int)
    assert_type(m.now(), tzinfo | None)
"""


@pytest.fixture
def stubbed(project):
    project.write("m.py", SOURCE)
    project.write("stubs/m.pyi", STUB)
    return project


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_users_program_checks_with_the_stub_gone(stubbed, checker):
    assert stubbed.run("--from-stubs=stubs", "m.py").returncode == 0
    shutil.rmtree(stubbed.root / "stubs")
    stubbed.write("use.py", USE)
    said = stubbed.check_types(checker, "use.py")
    assert said and "use.py:" not in said, said


def test_the_program_is_as_it_was_and_a_second_run_changes_nothing(stubbed):
    stubbed.run("--from-stubs=stubs", "m.py")
    assert stubbed.python("import m; print(m.Store.load('a'), m.LOW, list(m.Colour))") == (
        "a 0 [<Colour.RED: 1>]\n"
    )
    assert "_TzInfo" not in stubbed.read("m.py") and "DEFAULT" not in stubbed.read("m.py")
    assert stubbed.run("--from-stubs=stubs", "--check", "m.py").returncode == 0


def test_what_would_be_lost_with_the_stubs_is_listed(project):
    project.write("pkg/__init__.py", SOURCE)
    project.write("stubs/pkg/__init__.pyi", STUB)
    project.write("stubs/pkg/_native.pyi", "def fast() -> int: ...\n")
    run = project.run("--from-stubs=stubs", "pkg")
    lost = [line.split()[1] for line in run.stdout.splitlines() if "[stub-conflict]" in line]
    assert lost == ["pkg.GONE", "pkg.Store.vanish"]
    assert "`pkg._native` has no Python source" in run.stderr


def test_marks_and_aliases_that_only_the_stub_has_are_listed(project):
    project.write("m.py", "class A: ...\nTable = dict\nmade = eval('len')\n")
    stub = "@final\nclass A: ...\nTable: TypeAlias = dict[str, int]\ndef made() -> int: ...\n"
    project.write("stubs/m.pyi", f"from typing import TypeAlias, final\n{stub}")
    skips = project.report("--from-stubs=stubs", "m.py")["skips"]
    assert [(e["symbol"], e["line"]) for e in skips] == [("m.A", 1), ("m.Table", 2), ("m.made", 3)]


def test_an_empty_module_has_none_of_its_stubs_names(stubbed):
    stubbed.write("m.py", "")
    report = stubbed.report("--from-stubs=stubs", "m.py")
    assert (report["edits"], {each["code"] for each in report["skips"]}) == ([], {"stub-conflict"})


def test_line_endings_and_tabs_are_kept(project):
    project.write("m.py", SOURCE.replace("    ", "\t").replace("\n", "\r\n").encode())
    project.write("stubs/m.pyi", STUB)
    assert project.report("--from-stubs=stubs", "m.py")["errors"] == []
    text = project.read("m.py")
    assert "\t@overload\r\n" in text and "\t\tcolour: " in text
    assert "\n" not in text.replace("\r\n", "") and "  " not in text
