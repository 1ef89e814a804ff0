"""Trace files as they are stored, shared, damaged and outdated."""

import random
import shutil
from pathlib import Path

import pytest

from support.running import run_in_child

SOURCE = "def same(size):\n    return size\n\ndef other(word):\n    return word\n"
TRACES = ("--traces", ".truestub/traces", "--check")
STORED = Path(__file__).parents[1] / "cases/traces/version-1"


@pytest.fixture
def traced(project):
    project.write("m.py", SOURCE)
    project.trace("-c", "import m; m.same(1); m.other('a')")
    return project


def parameters(report):
    return {e["parameter"]: e["annotation"] for e in report["edits"] if "parameter" in e}


def test_version_1_still_opens(project):
    shutil.copytree(STORED, project.root, dirs_exist_ok=True)
    report = project.report("--traces", "traces", "--check")
    assert (parameters(report), report["warnings"]) == ({"size": "int", "word": "str"}, [])


def test_runs_add_up_across_folders(traced):
    traced.trace("-c", "import m; m.same(1.5)", flags=("--output", "elsewhere"))
    report = traced.report(*TRACES, "--traces", "elsewhere")
    assert parameters(report)["size"] == "_T"


def test_only_a_changed_function_is_stale(traced):
    moved = '# New.\n\n\ndef same(size) -> int:\n    """Said."""\n    return (size)  # Same.\n'
    traced.write(
        "m.py", f"{moved}def other(word):\n    return [word]\n".replace("\n", "\r\n").encode()
    )
    report = traced.report(*TRACES)
    assert parameters(report) == {"size": "int"}
    [warning] = report["warnings"]
    assert (warning["code"], warning["line"]) == ("stale-trace", 7)
    run = traced.run(*TRACES)
    assert "m.py:7: warning: `other` has changed since it was traced" in run.stderr


def test_a_run_that_was_killed_is_used_until_its_file_changes(traced):
    for path in traced.root.rglob("*.jsonl"):
        if '"outline"' in path.read_text():
            path.unlink()
    assert parameters(traced.report(*TRACES)) == {"size": "int", "word": "str"}
    traced.write("m.py", f"\n\n\n{SOURCE}".encode())
    report = traced.report(*TRACES)
    assert (parameters(report), [e["code"] for e in report["warnings"]]) == ({}, ["stale-trace"])


def test_a_torn_file_loses_only_its_last_record(traced):
    [path] = (each for each in traced.root.rglob("*.jsonl") if '"saw"' in each.read_text())
    path.write_bytes(path.read_bytes()[:-5])
    report = traced.report(*TRACES)
    assert parameters(report) == {"size": "int"}
    assert [each["code"] for each in report["warnings"]] == ["damaged-trace"]


def test_no_damage_is_a_crash(traced):
    chance, originals = random.Random(5), {p: p.read_bytes() for p in traced.root.rglob("*.jsonl")}
    for _ in range(25):
        for path, data in originals.items():
            start = chance.randrange(45, len(data))
            filler = chance.choice([b"", b"[]", b"null", b'"', b"1", b"\xff", b"\n", b"{}"])
            path.write_bytes(data[:start] + filler + data[start + chance.randrange(12) :])
        assert traced.report(*TRACES, "--engine=syntax")["errors"] == []


def test_a_trace_as_an_editor_saves_it_gives_the_same(traced):
    before = traced.report(*TRACES)
    for path in traced.root.rglob("*.jsonl"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n\r\n")
    assert traced.report(*TRACES) == before


def test_a_later_version_and_an_empty_folder_are_refused(traced):
    assert "no traces in nowhere" in traced.run("--traces", "nowhere").stderr
    traced.write(".truestub/traces/new.jsonl", '{"format":"truestub-trace","version":2}')
    run = traced.run(*TRACES)
    assert (run.returncode, "upgrade truestub" in run.stderr) == (2, True)


def test_json_says_how_sure_each_edit_is(traced):
    traced.write("m.py", f"{SOURCE}def nothing(): pass\ndef guess(word): return word\n")
    edits = traced.report(*TRACES)["edits"]
    found = {(each["symbol"], each.get("parameter")): each["confidence"] for each in edits}
    assert found["m.nothing", None] == "high"
    assert found["m.same", "size"] == found["m.same", None] == "medium"
    assert found["m.guess", "word"] == found["m.guess", None] == "low"


def test_the_command_keeps_its_output_and_exit_code(project):
    run = project.trace("-c", "print('out'); raise SystemExit(7)", exit_code=7)
    assert run.stdout == "out\n"
    assert "no function of the project" in run.stderr
    missing = run_in_child(["trace", "--", "no-such-program"], cwd=project.root)
    assert (missing.returncode, "cannot run no-such-program" in missing.stderr) == (2, True)


def test_an_installed_typed_copy_gives_nothing(project):
    """This environment has `click` with its types, and `packaging` too."""
    project.write("src/click/__init__.py", "from click.utils import make_str\n")
    project.write("src/click/utils.py", "def make_str(size):\n    return size.text\n")
    project.write("src/click/core.py", "import click\ndef use(x):\n    return click.make_str(x)\n")
    assert project.report("--all")["edits"] == []
