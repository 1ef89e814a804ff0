"""Baseline files: adopting the checker in a project that has findings."""

import json

import pytest

# Users keep files like this one in their repositories. Every later version must read it.
VERSION_1 = """\
{
  "version": 1,
  "findings": [
    {"symbol": "m.f", "code": "parameter-name", "subject": "b"},
    {"symbol": "m.gone", "code": "not-at-runtime"}
  ]
}
"""
STUB = "def gone() -> None: ...\ndef f(b: int, c: int) -> None: ...\n"


@pytest.fixture
def adopted(stubbed):
    stubbed.write("m.py", "def f(a, c): ...\n")
    stubbed.write("m.pyi", STUB)
    stubbed.write("known.json", VERSION_1)
    stubbed.write("pyproject.toml", '[tool.truestub]\nbaseline = "known.json"\n')
    return stubbed


def test_it_is_written_sorted_and_free_of_line_numbers(adopted):
    assert adopted.findings("m", "--write-baseline", "new.json") == []
    assert adopted.read("new.json") == VERSION_1


def test_only_new_findings_are_reported_when_lines_move(adopted):
    adopted.write("m.pyi", "import sys\n\n" + STUB.replace("c: int", "d: int"))
    [finding] = adopted.report("m")["findings"]
    assert (finding["symbol"], "`d`" in finding["message"]) == ("m.f", True)
    assert len(adopted.findings("m", "--no-baseline")) == 3


def test_a_stale_entry_is_reported_at_its_line(adopted):
    adopted.write("m.py", "def f(a, c): ...\ndef gone(): ...\n")
    run = adopted.run("m")
    assert run.returncode == 1
    assert run.stdout.startswith("known.json:5: m.gone: `not-at-runtime` is no longer found")
    assert adopted.findings("m", "--ignore", "stale-baseline") == []
    assert adopted.findings("m", "--select", "stale-baseline") == [("m.gone", "stale-baseline")]


def test_entries_that_were_not_tested_are_neither_stale_nor_lost(adopted):
    adopted.write("mm.py", "")
    adopted.write("mm.pyi", "x: int\n")
    assert adopted.findings("mm") == [("mm.x", "not-at-runtime")]
    assert adopted.findings("m", "--select", "read-only") == []
    adopted.write("m.py", "raise RuntimeError")
    assert "stale" not in adopted.run("m").stdout
    assert adopted.run("m", "mm", "--write-baseline", "known.json").returncode == 2
    symbols = [each["symbol"] for each in json.loads(adopted.read("known.json"))["findings"]]
    assert symbols == ["m.f", "m.gone", "mm.x"]


def test_writing_again_drops_stale_entries(adopted):
    adopted.write("m.pyi", "def f(a: int, c: int) -> None: ...\n")
    assert adopted.findings("m", "--write-baseline", "known.json") == []
    assert json.loads(adopted.read("known.json")) == {"version": 1, "findings": []}


def test_fix_leaves_accepted_findings_unless_asked(adopted):
    assert adopted.findings("m", "--fix", "--no-verify") == []
    assert adopted.read("m.pyi") == STUB
    assert adopted.findings("m", "--fix", "--no-verify", "--write-baseline", "known.json") == []
    assert "f(a: int" in adopted.read("m.pyi")
    assert "m.f" not in adopted.read("known.json")


@pytest.mark.parametrize(
    "content",
    [
        VERSION_1.replace("\n", "\r\n").encode("utf-8-sig"),
        VERSION_1.encode("utf-16"),
        json.dumps(json.loads(VERSION_1), indent=4, sort_keys=True).encode(),
    ],
)
def test_it_may_be_saved_again_by_any_tool(adopted, content):
    adopted.write("known.json", content)
    assert adopted.findings("m") == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VERSION_1.replace("1,", "2,"), "version 2, is newer than this truestub"),
        (VERSION_1[:60], "it is not JSON"),
        ("<<<<<<< HEAD\n" + VERSION_1, "merge conflict"),
        ('{"name": "another file"}', 'it needs `"version": 1`'),
        (VERSION_1.replace('"code": "not', '"kind": "not'), "m.gone"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_a_bad_file_is_named_and_never_overwritten(adopted, content, message, flag):
    adopted.write("known.json", content)
    run = adopted.run("m", flag, "known.json")
    assert run.returncode == 2
    assert "known.json" in run.stderr
    assert message in run.stderr
    assert adopted.read("known.json") == content


def test_a_missing_file_says_how_to_make_one(adopted):
    run = adopted.run("m", "--baseline", "nowhere.json")
    assert (run.returncode, "--write-baseline" in run.stderr) == (2, True)
