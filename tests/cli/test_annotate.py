"""`truestub annotate` as a command: flags, reports and exit codes."""

import os
import pty
import subprocess

import pytest

from support.samples import BARE, TYPED

MIXED = BARE + "\n\ndef same(x):\n    return x\n\n\ndef done() -> None: ...\n"


def test_rewrites_in_place_and_sums_up(project):
    project.write("m.py", MIXED)
    run = project.run()
    assert (run.returncode, run.stderr) == (0, "")
    assert project.read("m.py").startswith(TYPED)
    assert run.stdout.splitlines() == [
        "Added 1 return annotation in 1 of 1 file.",
        "Fully typed: 33.3% -> 66.7% (1 -> 2 of 3 functions).",
        "Parameter coverage: 0.0% -> 0.0% (0 -> 0 of 1 parameter).",
        "Return coverage: 33.3% -> 66.7% (1 -> 2 of 3 functions).",
        "Skipped 1 function (--explain lists them):",
        "      1  unknown-value        one of its values has no known type",
    ]


def test_check_writes_nothing_and_exits_1_until_the_work_is_done(project):
    project.write("m.py", BARE)
    run = project.run("--check")
    assert (run.returncode, project.read("m.py")) == (1, BARE)
    assert "m.py:1: m.one -> int [returned-values]" in run.stdout
    project.run()
    assert project.run("--check").returncode == 0


@pytest.mark.parametrize("content", [BARE, BARE.replace("\n", "\r\n"), "def one(): return 1"])
@pytest.mark.parametrize("name", ["m.py", "my folder/m.py"])
def test_diff_is_a_patch_that_gives_the_same_bytes(project, name, content):
    path = project.write(name, content.encode())
    run = project.run("--diff", text=False)
    assert (run.returncode, path.read_bytes()) == (0, content.encode())
    subprocess.run(["git", "apply", "-"], input=run.stdout, cwd=project.root, check=True)
    assert path.read_bytes() == content.replace("one()", "one() -> int").encode()


def test_explain_gives_a_reason_for_edits_and_skips(project):
    project.write("m.py", MIXED)
    assert project.run("--explain").stdout.splitlines()[:2] == [
        "m.py:1: m.one -> int: the type of every returned value is known [returned-values]",
        "m.py:5: m.same skipped: the type of `x` is unknown [unknown-value]",
    ]


def test_json_holds_edits_skips_errors_and_summary(project):
    project.write("m.py", MIXED)
    project.write("bad.py", "def (")
    report = project.report("--diff")
    fields = {"path", "line", "code", "message"}
    assert [set(each) for each in report["edits"]] == [
        fields | {"symbol", "annotation", "confidence"}
    ]
    assert [set(each) for each in report["skips"]] == [fields | {"symbol"}]
    assert [set(each) for each in report["errors"]] == [fields]
    assert "+def one() -> int:" in report["diff"]
    before, after = (report["summary"].pop(each) for each in ("before", "after"))
    assert (before["typed_functions"], after["typed_functions"], after["parameters"]) == (1, 2, 1)
    assert report["summary"] == {
        "files": 2,
        "files_changed": 1,
        "functions": 3,
        "added": 1,
        "parameters_added": 0,
        "variables_added": 0,
        "annotated_before": 1,
        "annotated_after": 2,
        "skipped": {"unknown-value": 1},
    }


def test_github_format_escapes_the_path(project):
    project.write("a,b/m.py", BARE)
    first = project.run("--check", "--format=github").stdout.splitlines()[0]
    assert first.startswith("::warning file=a%2Cb/m.py,line=1,title=truestub (returned-values)::")


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ('[tool.truestub]\nexlude = ["a"]', [], "unknown key `exlude`"),
        ('[tool.truestub]\ntarget_version = "3.9"', [], "did you mean `target-version`?"),
        ("[tool.truestub]\ntarget-version = 3.10", [], 'as a string such as "3.10"'),
        ("[tool.truestub]\njobs = true", [], "expected a whole number"),
        ("[tool.truestub", [], "cannot read"),
        ('[project]\nrequires-python = "three"', [], "--target-version"),
        ("", ["m.py", "gone.py"], "no such file or directory: gone.py"),
        ("", ["--target-version=3.7"], 'from "3.8" up'),
        ("", ["--jobs=0"], "from 1 up"),
        ("", ["--python=/no/such/python"], "no interpreter or environment at /no/such/python"),
        ("", ["--python=true"], "does not work as a Python 3 interpreter"),
    ],
)
def test_a_bad_request_is_an_error_and_changes_nothing(project, settings, arguments, message):
    project.write("pyproject.toml", settings)
    project.write("m.py", BARE)
    run = project.run(*arguments)
    assert (run.returncode, project.read("m.py")) == (2, BARE)
    assert message in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("name", ["a\tb.py", "a\nb.py", 'a"b.py', "a\\b.py", "a b.py", "é.py"])
def test_git_takes_a_patch_for_any_name(project, name):
    project.write(name, BARE)
    subprocess.run(
        ["git", "apply"],
        input=project.run("--diff").stdout,
        text=True,
        cwd=project.root,
        check=True,
    )
    assert project.read(name) == TYPED


def test_github_paths_start_at_the_repository(project):
    (project.root / ".git").mkdir()
    project.write("backend/app/m.py", BARE)
    run = project.run("--check", "--format=github", "app", cwd=project.root / "backend")
    assert "file=backend/app/m.py," in run.stdout


@pytest.mark.parametrize("name", ["a\n::error::made-up.py", "::error::made-up.py", "##[error]a.py"])
def test_a_path_never_becomes_a_workflow_command(project, name):
    project.write(name, BARE)
    lines = project.run("--check").stdout.splitlines()
    assert "error" in lines[0]
    assert not [each for each in lines if each.lstrip().startswith("::") or "##[" in each]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
@pytest.mark.parametrize("flag", ["--diff", "--format=json", "--check"])
def test_a_full_disk_on_stdout_is_one_line(project, flag):
    project.write("m.py", BARE)
    with open("/dev/full", "w") as full:
        run = subprocess.run(
            project.command(flag), cwd=project.root, stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert run.returncode == 2
    assert run.stderr == "truestub: error: cannot write the output: No space left on device\n"


def test_progress_shows_on_a_terminal(project):
    project.write("m.py", BARE)
    screen, terminal = pty.openpty()
    subprocess.run(project.command(), cwd=project.root, stderr=terminal, check=True)
    os.close(terminal)
    assert b"Parsing 0/1" in os.read(screen, 10_000)
    os.close(screen)
