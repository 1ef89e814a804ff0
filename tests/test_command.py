"""Flags, settings, reports and exit codes."""

import os
import pty
import subprocess
import sys

import pytest

BARE = "def one():\n    return 1\n"
TYPED = "def one() -> int:\n    return 1\n"
MIXED = BARE + "\n\ndef same(x):\n    return x\n\n\ndef done() -> None: ...\n"
MAYBE = "def maybe(x):\n    return 1 if x else None\n"


def test_rewrites_in_place_and_sums_up(project):
    project.write("m.py", MIXED)
    run = project.run()
    assert (run.returncode, run.stderr) == (0, "")
    assert project.read("m.py").startswith(TYPED)
    assert run.stdout.splitlines() == [
        "Added 1 return annotation in 1 of 1 file.",
        "Return coverage: 33.3% -> 66.7% (1 -> 2 of 3 functions).",
        "Skipped 1 function (--explain lists them):",
        "      1  unknown-value        a returned value has no known type",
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
    assert [set(each) for each in report["edits"]] == [fields | {"symbol", "annotation"}]
    assert [set(each) for each in report["skips"]] == [fields | {"symbol"}]
    assert [set(each) for each in report["errors"]] == [fields]
    assert "+def one() -> int:" in report["diff"]
    assert report["summary"] == {
        "files": 2,
        "files_changed": 1,
        "functions": 3,
        "added": 1,
        "parameters_added": 0,
        "annotated_before": 1,
        "annotated_after": 2,
        "skipped": {"unknown-value": 1},
    }


def test_github_format_escapes_the_path(project):
    project.write("a,b/m.py", BARE)
    first = project.run("--check", "--format=github").stdout.splitlines()[0]
    assert first.startswith("::warning file=a%2Cb/m.py,line=1,title=truestub (returned-values)::")


def test_ignored_excluded_and_environment_files_are_left_alone(project):
    project.write(".gitignore", "build/\n*_pb2.py\n")
    project.write("pkg/.gitignore", "!keep_pb2.py\nlocal.py\n")
    project.write("pyproject.toml", '[tool.truestub]\nexclude = ["vendor/"]\n')
    project.write("any_name/pyvenv.cfg", "")
    untouched = ["build/a.py", "pkg/a_pb2.py", "pkg/local.py", "any_name/lib/a.py"]
    untouched += ["vendor/a.py", "pkg/test_a.py"]
    for name in [*untouched, "pkg/keep_pb2.py", "local.py"]:
        project.write(name, BARE)
    edits = project.report("--exclude", "test_*.py", "--check")["edits"]
    assert [edit["path"] for edit in edits] == ["local.py", "pkg/keep_pb2.py"]
    assert [edit["path"] for edit in project.report("pkg", "--check")["edits"]] == [
        "pkg/keep_pb2.py",
        "pkg/test_a.py",
    ]


def test_a_named_file_overrules_gitignore_but_not_exclude(project):
    project.write(".gitignore", "*.py\n")
    project.write("a.py", BARE)
    project.write("b.py", BARE)
    assert project.annotations("a.py", "b.py", "--exclude=b.py") == {"a.one": "int"}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("pyproject.toml", '[project]\nrequires-python = ">3.9"', "Optional[int]"),
        ("pyproject.toml", '[project]\nrequires-python = "~=3.10.4"', "int | None"),
        ("pyproject.toml", '[project]\nrequires-python = ">=2.7,!=3.0.*"', "Optional[int]"),
        ("pyproject.toml", '\ufeff[tool.poetry.dependencies]\r\npython = "^3.9"', "Optional[int]"),
        ("pyproject.toml", '[tool.truestub]\ntarget-version = "py38"', "Optional[int]"),
        ("setup.cfg", "[options]\npython_requires = >=3.8", "Optional[int]"),
        ("setup.py", "setup(python_requires='>=3.8')", "Optional[int]"),
        ("README", "", "int | None"),
    ],
)
def test_target_version_comes_from_the_project(project, name, content, expected):
    project.write("pyproject.toml", "")
    project.write(name, content)
    project.write("m.py", MAYBE)
    assert project.annotations() == {"m.maybe": expected}


def test_a_nested_project_keeps_its_own_target(project):
    project.write("old/pyproject.toml", '[project]\nrequires-python = ">=3.8"')
    project.write("old/a.py", MAYBE)
    project.write("b.py", MAYBE)
    assert project.annotations() == {"a.maybe": "Optional[int]", "b.maybe": "int | None"}


def test_a_flag_overrules_the_settings(project):
    project.write("pyproject.toml", '[tool.truestub]\ntarget-version = "3.8"\nexplain = true')
    project.write("m.py", MAYBE)
    assert "-> Optional[int]: the type" in project.run("--check").stdout
    flags = ("--check", "--target-version=3.12", "--no-explain")
    assert "-> int | None [returned-values]" in project.run(*flags).stdout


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


@pytest.mark.parametrize("engine", ["pyrefly", "syntax"])
def test_types_come_from_the_projects_environment_without_running_it(project, engine):
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", project.root / ".venv"], check=True
    )
    [site] = project.root.glob(".venv/lib/*/site-packages")
    alarm = f"open({str(project.root / 'ran')!r}, 'w')"
    (site / "hook.pth").write_text(f"import os; {alarm}\n")
    (site / "gadget.py").write_text(f"{alarm}\nclass Gadget: ...\ndef make() -> Gadget: ...\n")
    for name in ("sitecustomize.py", "json.py"):
        project.write(name, alarm)
    project.write("m.py", f"import gadget\n{alarm}\ndef get():\n    return gadget.make()\n")

    arguments = ("--check", f"--engine={engine}")
    assert project.annotations(*arguments) == {"m.get": "gadget.Gadget"}
    assert project.annotations(*arguments, "--python", sys.executable) == {}
    assert not (project.root / "ran").exists()


def test_progress_shows_on_a_terminal(project):
    project.write("m.py", BARE)
    screen, terminal = pty.openpty()
    subprocess.run(project.command(), cwd=project.root, stderr=terminal, check=True)
    os.close(terminal)
    assert b"Parsing 0/1" in os.read(screen, 10_000)
    os.close(screen)


def test_worker_processes_give_the_same_result(project):
    padding = "# " + "padding " * 2_000 + "\n"
    for number in range(40):
        project.write(f"m{number}.py", f"{padding}@unseen\n{BARE}{MAYBE}")
    project.write("bad.py", "def f() -> int:\n    return (\n")
    serial = project.report("--diff", "--jobs=1")
    assert serial["summary"]["added"] == serial["summary"]["skipped"]["unknown-decorator"] == 40
    assert len(serial["errors"]) == 1
    assert project.report("--diff", "--jobs=3") == serial


BASE = "class Base:\n    def size(self):\n        return 1\n"
CHILD = "from core.base import Base\nclass Child(Base):\n    def size(self):\n        return None\n"


@pytest.mark.parametrize("path", [".", "libs/core", "libs/core/src/core/base.py"])
def test_overrides_are_seen_across_a_monorepo(project, path):
    (project.root / ".git").mkdir()
    for name in ("core", "app"):
        project.write(f"libs/{name}/pyproject.toml", "")
        project.write(f"libs/{name}/src/{name}/__init__.py", "")
    project.write("libs/core/src/core/base.py", BASE)
    project.write("libs/app/src/app/child.py", CHILD)
    assert project.annotations(path)["core.base.Base.size"] == "int | None"


def test_without_project_files_the_working_folder_is_the_project(project):
    (project.root / "pyproject.toml").unlink()
    project.write("core/base.py", BASE)
    project.write("child.py", CHILD)
    assert project.annotations("core") == {"core.base.Base.size": "int | None"}


def test_nested_tables_apply_and_a_bad_one_fails_only_its_own_files(project):
    project.write("a/pyproject.toml", '[tool.truestub]\nexclude = ["gen/"]')
    project.write("template/pyproject.toml", "name = {{name}}")
    for name in ("a/gen/x.py", "a/y.py", "template/z.py"):
        project.write(name, BARE)
    report = project.report()
    assert [edit["path"] for edit in report["edits"]] == ["a/y.py"]
    assert [(e["path"], e["code"]) for e in report["errors"]] == [("template/z.py", "bad-settings")]
    assert project.run("--exclude=template").returncode == 0


@pytest.mark.parametrize("pattern", ["./gen", "./gen/a.py", "../project/gen/", "{root}/gen"])
def test_exclude_takes_paths_as_a_shell_completes_them(project, pattern):
    project.write("gen/a.py", BARE)
    project.write("b.py", BARE)
    (project.root / "link.py").symlink_to("gen/a.py")
    assert project.annotations("--exclude", pattern.format(root=project.root)) == {"b.one": "int"}


@pytest.mark.parametrize(
    "rules",
    [
        "*\n!*/\n!*.py",
        "data/**\n!data/**/\n!data/**/*.py",
        "data/*\n!data/keep",
        "/data\n!b.py",
        "k*p/",
    ],
)
def test_gitignore_is_read_as_git_reads_it(project, rules):
    project.write(".gitignore", rules)
    for name in ("a.py", "data/b.py", "data/keep/c.py", "data/drop/d.py", "x/data/e.py"):
        project.write(name, BARE)
    subprocess.run(["git", "init", "--quiet"], cwd=project.root, check=True)
    command = ["git", "ls-files", "--others", "--exclude-standard", "*.py"]
    listed = subprocess.check_output(command, cwd=project.root, text=True).split()
    assert sorted(edit["path"] for edit in project.report()["edits"]) == sorted(listed)
