"""Settings from flags, from `[tool.truestub]` and from other tools' files."""

import pytest

from support.samples import BARE, MAYBE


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


def test_nested_tables_apply_and_a_bad_one_fails_only_its_own_files(project):
    project.write("a/pyproject.toml", '[tool.truestub]\nexclude = ["gen/"]')
    project.write("template/pyproject.toml", "name = {{name}}")
    for name in ("a/gen/x.py", "a/y.py", "template/z.py"):
        project.write(name, BARE)
    report = project.report()
    assert [edit["path"] for edit in report["edits"]] == ["a/y.py"]
    assert [(e["path"], e["code"]) for e in report["errors"]] == [("template/z.py", "bad-settings")]
    assert project.run("--exclude=template").returncode == 0
