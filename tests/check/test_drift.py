"""Each kind of drift, planted in the stubs of really compiled modules."""

import json
import re
import subprocess
import sys

import pytest

from support.drift import BUILDS, DRIFTS, SOURCES, compile_module, install, planted, true_stub

CASES = [
    pytest.param(build, drift, id=f"{build}: {drift.title}")
    for build in BUILDS
    for drift in DRIFTS
    if planted(build, drift)
]


@pytest.mark.parametrize("build", BUILDS)
def test_a_true_stub_has_no_finding_and_no_blind_spot(stubbed, built, build):
    install(stubbed, built(build), true_stub(build))
    run = stubbed.run("sample")
    assert run.returncode == 0, run.stdout + run.stderr
    assert "\n0 of " in run.stdout


@pytest.mark.parametrize(("build", "drift"), CASES)
def test_drift_is_caught_wherever_the_runtime_shows_it(stubbed, built, build, drift):
    install(stubbed, built(build), planted(build, drift))
    run = stubbed.run("sample", "--diff", "--no-verify", "--format=json")
    found = [(each["symbol"], each["code"]) for each in json.loads(run.stdout)["findings"]]
    assert run.returncode == bool(found), run.stderr
    if build in drift.unstated_in:
        assert found == []
        return
    assert (f"sample.{drift.symbol}", drift.code) in found
    assert {symbol for symbol, _ in found} == {f"sample.{drift.symbol}"}
    if drift.is_fixable:
        assert f"Would fix {len(found)} finding" in run.stderr
        # The builds take turns at a real fix, which would show a finding that it brings.
        if list(BUILDS).index(build) == DRIFTS.index(drift) % len(BUILDS):
            assert stubbed.findings("sample", "--fix", "--no-verify") == []


def test_cython_without_function_objects_is_read_from_its_docstrings(stubbed, built):
    stub = true_stub("cython").replace("factor: float", "ratio: str")
    install(stubbed, built("cython", "-X", "binding=False"), stub)
    assert stubbed.findings("sample") == [
        ("sample.Derived.scale", "parameter-name"),
        ("sample.Derived.scale", "parameter-type"),
    ]


@pytest.mark.parametrize("build", BUILDS)
def test_fix_fills_an_empty_stub_that_mypy_then_accepts(stubbed, built, build):
    install(stubbed, built(build), "")
    assert stubbed.findings("sample", "--fix", "--no-verify") == []
    written = stubbed.read("sample.pyi")
    assert "class Derived(Base):" in written
    assert stubbed.findings("sample", "--fix", "--no-verify") == []
    assert stubbed.read("sample.pyi") == written
    stubbed.write("use.py", "import sample\n\nprint(sample.Derived(size=1).scale(2.0, offset=3))\n")
    command = [sys.executable, "-m", "mypy", "--strict", "sample.pyi", "use.py"]
    mypy = subprocess.run(command, cwd=stubbed.root, capture_output=True, text=True)
    assert mypy.returncode == 0, mypy.stdout + written


def test_a_signature_that_a_person_wrote_is_not_believed(stubbed):
    source = stubbed.write(
        "m.pyx", 'cdef class C:\n    "C(a)"\n    def __init__(self, a, b=1): pass\n'
    )
    compile_module("cython", source, stubbed.root / "m")
    stubbed.write("m.pyi", "class C:\n    def __init__(self, a: int, b: int = 1) -> None: ...\n")
    run = stubbed.run("m")
    assert (run.returncode, "1 of 1 callable had no" in run.stdout) == (0, True)


def test_what_pybind11_converts_is_no_drift(stubbed):
    compile_module("pybind11", SOURCES / "conversions.cpp", stubbed.root / "conversions")
    stub = stubbed.write("conversions.pyi", (SOURCES / "conversions.pyi").read_bytes()).read_text()
    wrong = re.findall(r"def (\w+).*# wrong: ([\w-]+)", stub)
    assert stubbed.findings("conversions") == [(f"conversions.{n}", code) for n, code in wrong]
    assert len(wrong) > 5
    assert stubbed.findings("conversions", "--fix", "--no-verify") == []


def test_maturins_layout_a_building_metaclass_and_a_base_that_gave_a_buffer(stubbed):
    stubbed.write("odd/__init__.py", "from .odd import *\n")
    compile_module("c", SOURCES / "odd.c", stubbed.root / "odd/odd")
    record = "class Record:\n    def __init__(self, a: int) -> None: ...\n"
    stubbed.write("odd/__init__.pyi", f"{record}\nclass Blob(bytes): ...\n")
    assert stubbed.findings("odd") == [("odd.Blob", "invented-base")]
    assert stubbed.findings("odd", "--fix", "--no-verify") == []
    stubbed.write("use.py", "import odd\n\nmemoryview(odd.Blob(b'')), odd.Record(1)\n")
    stubbed.python("import use")
    assert "no issues" in stubbed.check_types("mypy", "use.py")
    stubbed.write("odd/__init__.pyi", "from .odd import *\n")
    assert ("odd.odd", "no-stub") in stubbed.findings("odd")
