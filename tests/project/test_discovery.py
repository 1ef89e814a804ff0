"""Which files belong to a run, and to which project."""

import os
import random
import subprocess

import pytest

from support.samples import BARE
from truestub.project.discovery import python_files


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
    assert project.annotations("core") == {"core.base.Base.size": '"int | None"'}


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


def git(root, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=root, text=True)


@pytest.mark.parametrize("seed", range(25))
def test_random_rules_give_what_git_gives_with_and_without_a_repository(tmp_path, seed):
    rng, root = random.Random(seed), tmp_path / "project"
    parts = ["src", "gen", "*", "g*", "**", "a.py", "*.py"]
    for folder in ("", "src", "gen", "src/gen", "src/gen/src", "gen/src"):
        (root / folder).mkdir(parents=True)
        (root / folder / "a.py").touch()
        (root / folder / "b.py").touch()
    for folder, count in (("", 4), ("src", 2)):
        rules = (
            rng.choice(["", "!"])
            + rng.choice(["", "/"])
            + "/".join(rng.sample(parts, rng.randint(1, 2)))
            + rng.choice(["", "/"])
            for _ in range(count)
        )
        (root / folder / ".gitignore").write_text("\n".join(rules))

    def found():
        return sorted(each.relative_to(root).as_posix() for each in python_files(root, []))

    by_rules = found()
    git(root, "init", "--quiet")
    listed = sorted(git(root, "ls-files", "--others", "--exclude-standard", "*.py").split())
    assert found() == listed
    assert by_rules == listed


def test_git_knows_tracked_files_and_the_users_own_rules(project):
    git(project.root, "init", "--quiet")
    git(project.root, "config", "core.excludesFile", str(project.write("../mine", "own.py")))
    project.write(".gitignore", "build/")
    for name in ("own.py", "build/kept.py", "build/made.py"):
        project.write(name, BARE)
    git(project.root, "add", "--force", "build/kept.py")
    assert [edit["path"] for edit in project.report()["edits"]] == ["build/kept.py"]


def test_a_link_to_itself_is_one_bad_file(project):
    project.write("good.py", "import os\ndef here():\n    return os.getcwd().split(os.sep, 1)\n")
    (project.root / "loop.py").symlink_to("loop.py")
    (project.root / "circle").symlink_to("circle")
    report = project.report()
    assert [each["path"] for each in report["errors"]] == ["loop.py"]
    assert [each["annotation"] for each in report["edits"]] == ["list[str]"]


def test_special_files_and_dangling_links_are_named(project):
    os.mkfifo(project.root / "pipe.py")
    (project.root / "dangling.py").symlink_to("nowhere.py")
    project.write("notes.txt", BARE)
    errors = project.report(".", "notes.txt")["errors"]
    assert {each["path"]: each["code"] for each in errors} == {
        "dangling.py": "unreadable",
        "notes.txt": "not-python",
        "pipe.py": "unreadable",
    }
