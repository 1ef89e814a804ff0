"""`--verify` before the real type checkers."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow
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


def test_errors_in_ignored_code_and_behind_a_link(project):
    (project.root / ".git").mkdir()
    project.write(".gitignore", "generated/\n")
    project.write("pkg/__init__.py", "")
    project.write("pkg/m.py", "def take(n: int): ...\ndef f(n): take(n)\ndef g(n): take(n)\n")
    (project.root / "pkg/alias.py").symlink_to("m.py")
    project.write("pkg/generated/__init__.py", "from ..m import f\nf('a')\n")
    project.write("use.py", "from pkg.alias import g\nwords = ['a']\ng(*words)\n")
    found = withdrawn(project.report("--params", "--verify=pyright"))
    assert found == {("pkg.m.f", "n", "checker-error"), ("pkg.m.g", "n", "checker-error")}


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
    strictness = "disallow_untyped_calls = True\nwarn_return_any = True\n"
    project.write(
        "mypy.ini", f"[mypy]\n{strictness}junit_xml = out/a.xml\nlinecount_report = out\n"
    )
    project.write("out/a.xml", "mine")
    report = project.report("--verify=mypy")
    assert (os.listdir(project.root / "out"), project.read("out/a.xml")) == (["a.xml"], "mine")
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
    assert withdrawn(report) == {("a.source", None, "checker-error")}
    assert len(report["edits"]) == 20


def test_what_follows_from_a_false_parameter_goes_with_it(project):
    project.write("pkg/__init__.py", "")
    project.write("pkg/m.py", """
        def scale(by=1):
            return by
        def twice():
            return [scale()]
        def label(by=1):
            return f"{by}"
        def noted(x):
            y: int = 1  # mypy's note on this is no failure.
            return x
        def need(a: int, b: int) -> None: ...
        def name():
            return "a"
        def size():
            return 1
        need(name(), size())
    """)  # fmt: skip
    use = "from .m import scale\ndef use():\n    xs: list[float] = [0.5]\n    scale(*xs)\n"
    project.write("pkg/user.py", use)
    run = project.run("--params", "--verify=mypy", "--explain", "pkg/m.py", "pkg/user.py")
    listed = [line.split()[1] for line in run.stdout.splitlines() if line.endswith("error]")]
    assert listed == ["pkg.m.scale(by)", "pkg.m.name"]
    assert "def scale(by=1):" in project.read("pkg/m.py")
    assert "def twice():" in project.read("pkg/m.py")
    assert "`list[int]` followed from `scale(by)`" in run.stdout
    assert "No new error from `mypy pkg`." in run.stdout


@both
def test_settings_above_the_project_a_folder_beside_it_and_an_editable_install(
    project, checker, tmp_path
):
    (tmp_path / "mypy.ini").write_text("[mypy]\nfiles = project/tests\nmypy_path = common\n")
    settings = '{"include": ["project/tests"], "extraPaths": ["common"]}'
    (tmp_path / "pyrightconfig.json").write_text(settings)
    project.write("../common/shared.py", "def need(x: int) -> None: ...\n")
    project.write("src/pkg/py.typed", "")
    project.write(
        "src/pkg/__init__.py", "def h(n: int): ...\ndef f(n): h(n)\ndef g(a=''): return a\n"
    )
    use = "import pkg, shared\ndef use(a: list[str]) -> None: shared.need(pkg.g(*a))\n"
    project.write("tests/use.py", use + "def bad(a: list[str]) -> None: pkg.f(*a)\n")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "pkg.pth").write_text(str(project.root / "src"))
    path = os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"]))
    flags = ("--params", f"--verify={checker}", "--python", str(tmp_path / "env"))
    found = withdrawn(project.report(*flags, "src", env=os.environ | {"PATH": path}))
    # pyright had inferred the result of `g` before.
    assert found == {("pkg.f", "n", "checker-error")} | (
        {("pkg.g", None, "checker-error")} if checker == "mypy" else set()
    )


@pytest.mark.parametrize(
    ("checker", "name", "text"),
    [
        ("mypy", "mypy.ini", "[mypy]\nplugins = no_such_plugin\n"),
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
def test_a_missing_checker(faulty, checker, tmp_path, monkeypatch):
    monkeypatch.setattr("truestub.checkers.verifiers.find_spec", lambda _: None)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    run = faulty.run(f"--verify={checker}", "--python", str(tmp_path / "bare"), env={"PATH": ""})
    assert (run.returncode, faulty.read("library.py")) == (2, LIBRARY.lstrip())
    assert f"--verify needs {checker}" in run.stderr


def test_a_variable_is_kept_or_withdrawn_like_any_edit(project):
    project.write(
        "m.py",
        """
        class Box:
            def __init__(self) -> None:
                self.names = []
                self.size = None

            def add(self, name: str) -> None:
                self.names.append(name)
                self.size = len(name)
        """,
    )
    project.write("use.py", "from m import Box\ndef fill(box: Box) -> None:\n    box.names = [1]\n")
    report = project.report("--all", "--verify", "mypy")
    assert [(each["variable"], each["annotation"]) for each in report["edits"]] == [
        ("size", "int | None")
    ]
    assert [(each["variable"], each["code"]) for each in report["skips"]] == [
        ("names", "checker-error")
    ]
