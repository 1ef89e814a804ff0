"""`truestub check` as a command: finding stubs, output, settings and safe writes."""

import glob
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOURCE = "def f(a): ...\ndef g(a): ...\n"
STUB = "def f(b: int) -> None: ...\ndef g(a: int, c: int) -> None: ...\n"
RENAMED, EXTRA = ("m.f", "parameter-name"), ("m.g", "extra-parameter")


@pytest.fixture
def drifted(stubbed):
    stubbed.write("m.py", SOURCE)
    stubbed.write("m.pyi", STUB)
    return stubbed


def test_text_gives_the_place_the_symbol_both_sides_and_the_code(drifted):
    run = drifted.run("m")
    assert run.returncode == 1
    assert run.stdout.splitlines() == [
        "m.pyi:1: m.f: stub: has a parameter `b`; runtime: it is named `a` [parameter-name]",
        "m.pyi:2: m.g: stub: has a parameter `c`; runtime: has none [extra-parameter]",
        "Checked 1 module: 2 findings.",
        "0 of 2 callables had no readable signature.",
    ]


def test_json_has_exactly_the_documented_keys(drifted):
    document = drifted.report("m")
    assert list(document) == ["findings"]
    message = document["findings"][0].pop("message")
    assert "`b`" in message
    expected = {"symbol": "m.f", "code": "parameter-name", "path": "m.pyi", "line": 1}
    assert document["findings"][0] == expected


def test_github_commands(drifted):
    lines = drifted.run("m", "nowhere", "--format=github").stdout.splitlines()
    assert lines[0].startswith("::error file=m.pyi,line=1,title=truestub (parameter-name)::m.f: ")
    assert lines[2].startswith("::error title=truestub (stub-not-found)::no stub for `nowhere`")


def test_silence_does_not_pass_for_proof(stubbed):
    stubbed.write("m.py", "from math import hypot\ndef f(*args, **kwargs): ...\ndef g(): ...\n")
    stubbed.write("m.pyi", "def f(a: int) -> None: ...\ndef g() -> None: ...\n")
    run = stubbed.run("m", "--explain")
    assert run.returncode == 0
    assert run.stdout.endswith("1 of 2 callables had no readable signature.\n  m.pyi:1: m.f\n")


def test_select_and_ignore(drifted):
    assert drifted.findings("m", "--select", "parameter-name,read-only") == [RENAMED]
    assert drifted.findings("m", "--ignore", "parameter-name") == [EXTRA]
    drifted.write("pyproject.toml", '[tool.truestub]\nignore = ["parameter-name"]\n')
    assert drifted.findings("m") == [EXTRA]
    assert drifted.findings("m", "--ignore", "extra-parameter") == []


def test_the_order_of_the_search_for_stubs(drifted):
    drifted.write("m-stubs/__init__.pyi", STUB)
    drifted.write("typings/m.pyi", STUB)
    drifted.write("other/m.pyi", STUB)

    def path(*arguments, **options):
        return drifted.report("m", *arguments, **options)["findings"][0]["path"]

    assert path() == "m-stubs/__init__.pyi"
    assert path("--stubs", "typings") == "typings/m.pyi"
    drifted.write("pyproject.toml", '[tool.truestub]\nstubs = ["typings"]\n')
    assert path() == "typings/m.pyi"
    assert path("--stubs", "other") == "other/m.pyi"


def test_typeshed_describes_the_standard_library(stubbed):
    run = stubbed.run("bisect", "heapq")
    assert run.returncode == 0, run.stdout
    assert int(re.search(r"0 of (\d+) callables", run.stdout)[1]) > 10


def test_a_src_layout_needs_no_install(stubbed):
    stubbed.write("src/m/__init__.py", SOURCE)
    stubbed.write("src/m/__init__.pyi", STUB)
    assert stubbed.findings("m") == [RENAMED, EXTRA]


def test_submodules_without_a_stub_are_named(stubbed):
    for name in ("m/__init__.py", "m/__init__.pyi", "m/plain.py"):
        stubbed.write(name, "")
    assert "1 submodule had no stub to check.\n  m.plain\n" in stubbed.run("m", "--explain").stdout
    stubbed.write("m-stubs/__init__.pyi", "")
    assert stubbed.findings("m") == [("m.plain", "no-stub")]
    stubbed.write("m-stubs/py.typed", "partial\n")
    assert stubbed.findings("m") == []


def interpreters():
    others = glob.glob(os.path.join(Path(sys.base_prefix).parent, "3.*/bin/python"))
    recent = [each for each in others if not re.search(r"/3\.[0-7]\.", each)]
    return sorted(recent) or [sys.executable]


@pytest.mark.parametrize("python", interpreters())
def test_another_environment_needs_no_truestub(stubbed, tmp_path, python):
    subprocess.run([python, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    [site] = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "sitecustomize.py").write_text("print('welcome')\n")
    (site / "m.py").write_text(
        "import enum, typing\n"
        "class E(enum.Enum):\n    A = 1\n"
        "def f(a: typing.List[int], e=E.A) -> typing.Optional[E]: ...\n"
    )
    (site / "m.pyi").write_text(
        "import enum\n"
        "class E(enum.Enum):\n    A = 1\n"
        "def f(a: list[str], e: E = E.A) -> E | None: ...\n"
    )
    assert stubbed.findings("m", "--python", str(tmp_path / "env")) == [("m.f", "parameter-type")]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m.pyi"], "is not a module name"),
        (["pkg/m"], "is not a module name"),
        (["m", "--stubs", "nowhere"], "no folder of stubs at nowhere"),
        (["m", "--python", "nowhere"], "no interpreter or environment at nowhere"),
        (["m", "--python", "true"], "does not work as a Python 3 interpreter"),
        (["m", "--select", "paramter-name"], "did you mean `parameter-name`?"),
        (["m", "--timeout", "0"], "above 0"),
    ],
)
def test_bad_arguments(drifted, arguments, message):
    run = drifted.run(*arguments)
    assert run.returncode == 2
    assert message in run.stderr


def test_a_misspelt_comment_is_an_error(drifted):
    drifted.write("m.pyi", STUB + "# truestub: ignore[readonly]\n# truestub: ignroe\n")
    run = drifted.run("m")
    assert run.returncode == 2
    assert "m.pyi:3: error: unknown code `readonly`; did you mean `read-only`?" in run.stderr
    assert "m.pyi:4: error: unknown directive `ignroe`" in run.stderr


def test_diff_is_a_patch_and_writes_nothing(drifted):
    run = drifted.run("m", "--diff", "--no-verify")
    assert (run.returncode, drifted.read("m.pyi")) == (1, STUB)
    assert "Would fix 2 findings in 1 stub.\n  m.pyi\n" in run.stderr
    subprocess.run(["git", "apply"], input=run.stdout, text=True, cwd=drifted.root, check=True)
    assert drifted.findings("m") == []
    assert sorted(os.listdir(drifted.root)) == ["m.py", "m.pyi", "pyproject.toml"]


def test_fix_touches_only_what_is_reported(drifted):
    assert drifted.findings("m", "--fix", "--no-verify", "--select", "parameter-name") == []
    assert drifted.findings("m") == [EXTRA]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
        lambda text: text.replace("    ", "\t").encode(),
        lambda text: text.rstrip().encode(),
    ],
    ids=["crlf", "cr", "bom", "latin-1", "tabs", "no final newline"],
)
def test_fix_keeps_the_way_a_stub_was_saved(stubbed, saved):
    stubbed.write("m.py", "class C:\n    def f(self, a, b=1): ...\n    def g(self) -> int: ...\n")
    before = (
        "class C:\n    def f(\n        self,\n        x: int,  # é\n        b: int,\n    ): ...\n"
    )
    after = before.replace("x:", "a:").replace("b: int", "b: int = 1")
    target = stubbed.write("real/m.pyi", saved(before))
    target.chmod(0o640)
    (stubbed.root / "m.pyi").symlink_to(target)
    assert stubbed.findings("m", "--fix", "--no-verify") == []
    assert target.read_bytes() == saved(after + "    def g(self) -> int: ...\n")
    assert (stubbed.root / "m.pyi").is_symlink()
    assert target.stat().st_mode & 0o777 == 0o640


def test_fix_drops_its_text_if_the_stub_changed_meanwhile(drifted):
    # The probe asks for this name only after the stub has been read.
    edit = "def __getattr__(name):\n    if name == 'x': open('m.pyi', 'w').write('# mine')\n"
    drifted.write("m.py", SOURCE + edit + "    raise AttributeError(name)\n")
    drifted.write("m.pyi", STUB + "x: int\n")
    run = drifted.run("m", "--fix", "--no-verify")
    assert (run.returncode, drifted.read("m.pyi")) == (2, "# mine")
    assert "[changed-meanwhile]" in run.stderr
    assert "Fixed 0 findings" in run.stdout


def test_fix_refuses_typeshed(stubbed):
    finding = json.loads(stubbed.run("re", "--format=json").stdout)["findings"][0]
    stub = stubbed.root / finding["path"]
    before = stub.read_bytes()
    run = stubbed.run("re", "--fix", "--no-verify")
    assert run.returncode == 2
    assert "[bundled-stub]" in run.stderr
    assert stub.read_bytes() == before


def test_an_allowlist_of_stubtests_is_read_as_it_is(drifted):
    drifted.write(
        "allow.txt", b"\xef\xbb\xbf# Known.\r\n\r\nm.f  # Renamed.\r\nm\\.unused\\..*\r\nm\r\n"
    )
    run = drifted.run("m", "--allowlist=allow.txt")
    assert "1 finding (1 more in the allowlist)" in run.stdout and "m.g" in run.stdout
    drifted.write("more.txt", "(m\\.[g-h])?\n")
    drifted.write("pyproject.toml", '[tool.truestub]\nallowlist = "more.txt"\n')
    assert drifted.findings("m", "--allowlist=allow.txt", "--fix") == []
    assert drifted.read("m.pyi") == STUB
    drifted.write("m.py", "1 / 0\n")
    assert drifted.run("m", "--allowlist=allow.txt").returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"m.f\nm.(\n", "allow.txt:2: not a name"), (b"\xff\xfe", "not UTF-8"), (None, "allow.txt")],
)
def test_a_bad_allowlist_is_refused(drifted, content, cause):
    if content:
        drifted.write("allow.txt", content)
    run = drifted.run("m", "--allowlist=allow.txt")
    assert (run.returncode, run.stdout) == (2, "") and cause in run.stderr


def test_a_warning_fails_the_run_only_when_it_is_asked_for(stubbed):
    stubbed.write("m.py", "from typing import final\n@final\nclass C: ...\n")
    stubbed.write("m.pyi", "class C: ...\n")
    run = stubbed.run("m")
    assert run.returncode == 0
    assert (
        run.stderr
        == "m.pyi:1: warning: m.C: stub: lacks `@final`; runtime: has it [missing-final]\n"
    )
    for flag in ("--strict", "--select=missing-final"):
        assert stubbed.findings("m", flag) == [("m.C", "missing-final")]


def test_fix_leaves_no_new_error_of_a_checker_and_hides_no_old_one(stubbed):
    base = "class Base:\n    def f(self, a: int) -> int: ...\n    def g(self) -> int: ...\n"
    old = "class Child(Base):\n    def g(self) -> str: ...\n"
    stubbed.write("m.py", f"{base}{old}    def f(self, a: int, b: int) -> int: ...\n")
    stubbed.write("m.pyi", f"{base}{old}    def f(self, a: int) -> int: ...\n")
    assert stubbed.findings("m", "--fix") == []
    *_, kept, fixed = stubbed.read("m.pyi").splitlines()
    assert kept == "    def g(self) -> str: ..."
    assert "b: int) -> int: ...  # type: ignore[override]  # pyright: ignore[report" in fixed
    assert "Found 1 error" in stubbed.check_types("mypy", "--strict", "m.pyi")
