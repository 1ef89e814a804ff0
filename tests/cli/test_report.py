"""`truestub report`."""

import pytest

SOURCE = """
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from _typeshed import Incomplete

CACHE = {}
LIMIT: int = 3


def read(path: str) -> "Incomplete":
    return load(path)  # type: ignore[name-defined]  # truestub


def first():
    return read("a")[0]


def show(item):
    print(item)


def done(n: int) -> None:
    show(first())  # type: ignore[no-untyped-call]
"""


@pytest.fixture
def counted(project):
    project.subcommand = "report"
    project.write("m.py", SOURCE)
    return project


def test_text_has_a_row_for_each_module_and_the_sites_to_type_next(counted):
    before = counted.read("m.py")
    run = counted.run()
    assert (run.returncode, run.stderr, counted.read("m.py")) == (0, "", before)
    assert run.stdout.splitlines() == [
        "Module  Fully typed  Parameters   Results  Variables  Placeholders  Ignores",
        "m.py       1/4  25%    2/3  66%  1/4  25%   1/2  50%             1        1",
        "Total      1/4  25%    2/3  66%  1/4  25%   1/2  50%             1        1",
        "",
        "Typing these sites would settle the most others:",
        "      2  m.py:10: m.read() -> ?",
        "      1  m.py:14: m.first() -> ?",
    ]


def test_json_goes_on_past_a_file_that_does_not_parse(counted):
    counted.write("bad.py", "def f():\n    return (\n")
    report = counted.report()
    assert [(each["module"], each["typed_functions"]) for each in report["modules"]] == [("m", 1)]
    assert (report["total"]["functions"], report["next"][0]["symbol"]) == (4, "m.read")
    assert [each["path"] for each in report["errors"]] == ["bad.py"]
    assert counted.run().returncode == 2


def test_markdown_shows_names_as_they_are(counted):
    counted.write("<b>|x/__init__.py", "def f(): ...\n")
    lines = counted.run("--format=markdown").stdout.splitlines()
    assert r"| \<b\>\|x/\_\_init\_\_.py | 0/1 0% | - | 0/1 0% | - | 0 | 0 |" in lines


def test_no_files_do_not_pass_a_floor(counted):
    assert counted.run("--exclude=m.py", "--fail-under=1").returncode == 1


@pytest.mark.parametrize(("least", "code"), [("25", 0), ("25.1%", 1), ("101", 2), ("nan", 2)])
def test_fail_under(counted, least, code):
    run = counted.run("--fail-under", least)
    assert (run.returncode, bool(run.stderr)) == (code, bool(code))
