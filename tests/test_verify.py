"""`--verify` before the real type checkers."""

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
    assert "Found 1 error" in faulty.check_types("mypy", ".")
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
    assert "Success" in project.check_types("mypy", ".")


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
