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
        ("setup.cfg", "[options]\npython-requires = >=3.10", "int | None"),
        ("setup.py", "setup(python_requires='>=2.7, !=3.0.*')", "Optional[int]"),
        ("setup.py", "OLDEST = '>=3.10'\nsetup(**{'python_requires': OLDEST})", "int | None"),
        (
            "setup.py",
            "setup(classifiers=['Programming Language :: Python :: 3.7'])",
            "Optional[int]",
        ),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython = "<3.13,>=3.8"', "Optional[int]"),
        ("pyproject.toml", '[tool.poetry.dependencies]\npython.version = "~3.10"', "int | None"),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\npython = "^3.11 || 3.9.*"',
            "Optional[int]",
        ),
        ("pyproject.toml", '[tool.black]\ntarget-version = ["py311", "py39"]', "Optional[int]"),
        ("ruff.toml", 'target-version = "py310"', "int | None"),
        ("mypy.ini", "[mypy]\npython_version = 3.9", "Optional[int]"),
        ("tox.ini", "[tox]\nenvlist = lint, py{39,312}-django{32}", "Optional[int]"),
        ("tox.ini", "[tox]\nenvlist = py310-django32", "int | None"),
        ("Pipfile", '[requires]\npython_version = "3.10"', "int | None"),
        (".python-version", "3.9.18\n", "Optional[int]"),
        ("PKG-INFO", "Name: m\nRequires-Python: >=3.8\n", "Optional[int]"),
        ("README", "", '"int | None"'),
    ],
)
def test_target_version_comes_from_the_project(project, name, content, expected):
    project.write("pyproject.toml", "")
    project.write(name, content)
    project.write("m.py", MAYBE)
    assert project.annotations() == {"m.maybe": expected}


def test_a_file_may_show_its_own_oldest_python(project):
    project.write("pyproject.toml", "")
    project.write("new.py", f"def first(a: int | str) -> None: ...\n{MAYBE}")
    project.write("script.py", f'# /// script\n# requires-python = ">=3.9"\n# ///\n{MAYBE}')
    assert project.annotations() == {"new.maybe": "int | None", "script.maybe": "Optional[int]"}


def test_ruffs_extend_is_followed_even_in_a_circle(project):
    project.write("pyproject.toml", '[tool.ruff]\nextend = "config/base.toml"')
    project.write("config/base.toml", 'extend = "more/pyproject.toml"\ntarget-version = "py38"')
    project.write(
        "config/more/pyproject.toml", '[tool.ruff]\nline-length = 20\nextend = "../base.toml"'
    )
    project.write("m.py", MAYBE)
    assert project.annotations() == {"m.maybe": "Optional[int]"}
    assert "def maybe(\n" in project.read("m.py")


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
