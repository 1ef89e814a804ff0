"""`--verify`, `--params` and `--from-stubs` before the real type checkers."""

import os
import subprocess
import sys

import pytest

both = pytest.mark.parametrize("checker", ["mypy", "pyright"])
SETTINGS = """
[project]
requires-python = ">=3.11"
[tool.mypy]
check_untyped_defs = true
[tool.pyright]
analyzeUnannotatedFunctions = true
"""
LIBRARY = """
import decimal

def amount():
    return decimal.Decimal(1)

def harmless():
    return "a"

def scaled(factor=2):
    return 1

old: int = "an error from before, whose line will move"
"""
USER = """
from library import amount, harmless, scaled

def report(unknown):
    total = amount()
    print(harmless().upper())
    return total.upper()

def stretch(by: float, table: dict[str, str]):
    scaled(*table)
    print(by)
"""


def check(project, checker, *arguments):
    command = [sys.executable, "-m", checker, *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, text=True).stdout


def withdrawn(report):
    codes = ("checker-error", "needs-variable")
    return {
        (s["symbol"], s.get("parameter"), s["code"]) for s in report["skips"] if s["code"] in codes
    }


@pytest.fixture
def faulty(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("library.py", LIBRARY)
    project.write("user.py", USER)
    return project


def test_only_the_edits_behind_new_errors_are_withdrawn(faulty):
    report = faulty.report("--params", "--verify=mypy")
    assert withdrawn(report) == {
        ("library.amount", None, "checker-error"),
        ("library.scaled", "factor", "checker-error"),
    }
    assert {each["symbol"] for each in report["edits"]} >= {"library.harmless", "library.scaled"}
    assert "Found 1 error" in check(faulty, "mypy", ".")
    run = faulty.run("--params", "--verify=mypy", "--check")
    assert run.returncode == 0
    assert 'user.py:6: "Decimal" has no attribute "upper"' in run.stdout


def test_both_checkers_with_diff_write_nothing(faulty):
    faulty.write(
        "user.py",
        "from library import harmless\nclass A:\n    def f(self, n=1): print()\n"
        "class B(A):\n    def f(self, n: str = ''): print()\n",
    )
    before = sorted(os.listdir(faulty.root)), faulty.read("user.py")
    report = faulty.report("--params", "--verify=pyright", "--verify=mypy", "--diff")
    assert ("user.A.f", "n", "checker-error") in withdrawn(report)
    assert "+def harmless() -> str:" in report["diff"]
    assert (sorted(os.listdir(faulty.root)), faulty.read("user.py")) == before


def test_a_variable_that_needs_an_annotation_and_an_ignore_made_unused(project):
    project.write("m.py", """
        def gather():
            found = []
            print(len(found))

        def fine():
            print()

        def bare():
            return 1

        def typed() -> int:
            return bare()  # type: ignore[no-untyped-call, no-any-return]
    """)  # fmt: skip
    project.write("mypy.ini", "[mypy]\ndisallow_untyped_calls = True\nwarn_return_any = True\n")
    report = project.report("--verify=mypy")
    assert withdrawn(report) == {
        ("m.gather", None, "needs-variable"),
        ("m.bare", None, "checker-error"),
    }
    assert [each["symbol"] for each in report["edits"]] == ["m.fine"]


def test_an_error_that_names_none_of_its_causes(project):
    many = "".join(f"def f{i}():\n    return {i}\n" for i in range(20))
    project.write("a.py", f"{many}def source():\n    return 1\nVALUE = source()\n")
    project.write("b.py", "from a import VALUE as v\nv.upper()\n")
    report = project.report("--verify=mypy")
    assert ("a.source", None, "checker-error") in withdrawn(report)
    assert len(report["edits"]) >= 13
    assert "Success" in check(project, "mypy", ".")


@pytest.mark.parametrize(
    ("checker", "name", "text"),
    [
        ("mypy", "mypy.ini", "[mypy]\nplugins = no_such_plugin\n"),
        ("mypy", "mypy.ini", "[mypy]\nstrikt = True\n"),
        ("mypy", "broken.py", "def ("),
        ("pyright", "pyrightconfig.json", "{ not json"),
    ],
)
def test_a_misconfigured_checker_writes_nothing(faulty, checker, name, text):
    faulty.write(name, text)
    run = faulty.run(f"--verify={checker}")
    assert (run.returncode, faulty.read("library.py")) == (2, LIBRARY.lstrip())
    assert f"{checker} failed" in run.stderr


@both
def test_a_missing_checker(faulty, checker, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    run = faulty.run(f"--verify={checker}", "--python", str(tmp_path / "bare"), env={"PATH": ""})
    assert (run.returncode, faulty.read("library.py")) == (2, LIBRARY.lstrip())
    assert f"--verify needs {checker}" in run.stderr


DECORATORS = """
import functools
from typing import TypeVar

Result = TypeVar("Result")

def plain(func):
    def __impl__(*args, **kwargs):
        return func(*args, **kwargs)
    return __impl__

def retried(times=2):
    def decorate(func):
        @functools.wraps(func)
        def wrapper(*args, **kwargs):
            for _ in range(times):
                try:
                    result = func(*args, **kwargs)
                    return result
                except OSError:
                    pass
            return None
        return wrapper
    return decorate

def awaited(func):
    @functools.wraps(func)
    async def wrapper(*args, **kwargs):
        return await func(*args, **kwargs)
    return wrapper

def method(func):
    def wrapper(self, /, *args, **kwargs):
        return func(self, *args, **kwargs)
    return wrapper
"""
DECORATED = """
from typing import assert_type
from decorators import awaited, method, plain, retried

@plain
def a(x: int) -> str: return ""
@retried(3)
def b(x: int) -> str: return ""
@awaited
async def c(x: int) -> str: return ""
class D:
    @method
    def d(self, x: int) -> str: return ""

async def use() -> None:
    assert_type(a(1), str)
    assert_type(b(x=1), str | None)
    assert_type(await c(1), str)
    assert_type(D().d(1), str)
    a("1")  # type: ignore[arg-type]
    b()  # type: ignore[call-arg]
    await c("1")  # type: ignore[arg-type]
    D().d("1")  # type: ignore[arg-type]
"""


@pytest.mark.parametrize("version", ["3.8", "3.11"])
def test_strict_mypy_sees_through_annotated_decorators(project, version):
    project.write("decorators.py", DECORATORS)
    project.annotations("--params", f"--target-version={version}")
    assert "Callable[_P, Result]" in project.read("decorators.py")
    project.write("use.py", DECORATED)
    project.python("import use; assert use.b(1) == use.D().d(1) == ''")
    output = check(project, "mypy", "--strict", ".")
    assert "Success" in output, output + project.read("decorators.py")


def test_stubs_that_conflict_are_overloaded_or_are_missing(project):
    project.write("pkg/__init__.py", "from ._impl import f as f, g as g\n")
    project.write("pkg/_impl.py", "def f(a: 'list[int]', b: str, c): ...\ndef g(a): ...\n")
    stub = "from typing import List, overload\ndef f(a: List[int], b: int, c: bytes) -> None: ...\n"
    project.write("out/pkg-stubs/__init__.pyi", stub + "@overload\ndef g(a: int) -> int: ...\n" * 2)
    run = project.run("pkg", "--from-stubs=out")
    assert "pkg._impl.f(b) skipped: the source says `str`, and its stub `int`" in run.stdout
    assert "f(a)" not in run.stdout and "overload" in run.stdout
    assert project.read("pkg/_impl.py").startswith(
        "def f(a: 'list[int]', b: str, c: bytes) -> None"
    )
    for folder, text in (("nowhere", "no folder of stubs"), ("pkg", "no stub under")):
        run = project.run("pkg", f"--from-stubs={folder}")
        assert (run.returncode, text in run.stderr) == (2, True)
