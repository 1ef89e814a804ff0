"""`--complete` before the real type checkers."""

import pytest

pytestmark = pytest.mark.slow
SOURCE = """
from typing import TypeVar

try:
    T = TypeVar("T", default=int)
except TypeError:
    T = TypeVar("T")


class Meta(type):
    def __new__(mcs, name, bases, body):
        assert not any(isinstance(each, dict) and each for each in body.values())
        return super().__new__(mcs, name, bases, body)


class Node(metaclass=Meta):
    fields = ()

    def __init__(self, *values):
        for name, value in zip(self.fields, values):
            setattr(self, name, value)


class Pair(Node):
    fields = ("left", "right")

    def swap(self):
        return Pair(self.right, self.left)

    def broken(self):
        return self.middle  # noqa: B018


def relay(thing, meant: "object" = None):
    return thing


def continued(flag: int):
    return flag.nope \\
        or 1


def first_word(text: str):
    import re

    return re.match(r"\\w+", text).group()
"""


@pytest.fixture
def untyped(project):
    project.write("m.py", SOURCE)
    return project


def test_it_ends_green_lists_the_bugs_first_and_then_has_nothing_to_do(untyped):
    run = untyped.run("--verify=mypy", "--complete", "m.py")
    text, lines = untyped.read("m.py"), run.stdout.splitlines()
    assert run.returncode == 0, run.stderr
    assert "Success" in untyped.check_types("mypy", "--strict", "m.py")
    assert "[union-attr]" in lines[1] and '"middle"' in lines[2]
    assert 'def relay(thing: "Incomplete", meant: "object" = None) -> "Incomplete":' in text
    assert "self.middle  # type: ignore[attr-defined]  # truestub  # noqa: B018" in text
    assert "return Pair(self.right, self.left)\n" in text and "T:" not in text
    assert untyped.python("import m; print(m.Pair(1, 2).swap().left)") == "2\n"
    assert untyped.run("--verify=mypy", "--complete", "--check", "m.py").returncode == 0


def test_both_checkers_end_green_in_strict_mode(untyped):
    run = untyped.run("--verify=mypy,pyright", "--complete", "m.py")
    assert run.returncode == 0, run.stderr
    assert "Success" in untyped.check_types("mypy", "--strict", "m.py")
    untyped.write("pyrightconfig.json", '{"strict": ["m.py"]}')
    assert "0 errors, 0 warnings" in untyped.check_types("pyright", "m.py")


def test_new_evidence_replaces_placeholders_and_our_ignores_alone(project):
    theirs = "count: int = 'a'  # type: ignore[assignment]\n"
    project.write(
        "m.py", f"{theirs}\n\ndef size(thing):\n    return thing.upper().nope\n\n\nlen(1)\n"
    )
    project.run("--verify=mypy", "--complete", "m.py")
    assert "Incomplete" in project.read("m.py") and "# truestub" in project.read("m.py")
    project.write("m.py", project.read("m.py").replace("len(1)", "len('')").replace(".nope", ""))
    project.trace("-c", "import m; m.size('a'); m.size('b')")
    report = project.report("--verify=mypy", "--complete", "--traces=.truestub/traces", "m.py")
    assert project.read("m.py") == (
        f"{theirs}\n\ndef size(thing: str) -> str:\n    return thing.upper()\n\n\nlen('')\n"
    )
    summary = report["summary"]
    assert [summary[each]["placeholders"] for each in ("before", "after")] == [2, 0]
    assert [summary[each]["ignores"] for each in ("before", "after")] == [1, 0]


def test_a_function_whose_annotations_act_stays_bare_and_missing_stubs_are_named(project):
    project.write("m.py", """
        import inspect
        import tabulate

        def act(value):
            return value

        print(inspect.get_annotations(act))
    """)  # fmt: skip
    run = project.run("--verify=mypy", "--complete", "m.py")
    assert "def act(value):  # type: ignore[no-untyped-def]  # truestub" in project.read("m.py")
    assert "install `types-tabulate`" in run.stderr


def test_the_projects_settings_rule_and_what_cannot_be_silenced_is_an_error(project):
    project.write(
        "mypy.ini", "[mypy]\nfiles = .\nstrikt = True\n[mypy-loose]\nignore_errors = True\n"
    )
    project.write("loose.py", "def f(): return 1\n")
    project.write("m.py", "def g(items: list): return 1\n")
    project.write("other.py", "len(1)\n")
    report = project.report("--verify=mypy", "--complete", "m.py", "loose.py")
    assert project.read("m.py") == "def g(items: list) -> int: return 1\n"
    assert [(e["path"], e["code"]) for e in report["errors"]] == [("other.py", "not-green")]
    assert {e["code"] for e in report["warnings"]} == {"checker-settings", "unchecked-file"}


def test_a_class_whose_maker_looks_for_annotations_gets_no_hidden_one(project):
    project.write(
        "m.py", SOURCE.replace("assert not any(", "assert '__annotations__' not in body or (")
    )
    project.run("--verify=mypy", "--complete", "m.py")
    assert project.python("import m; print('__annotations__' in vars(m.Node))") == "False\n"


def test_long_strings_a_persons_unused_ignore_and_types_that_say_too_little(project):
    project.write("m.py", '''
        class Key:
            name = ""

            def __eq__(self, other):
                return self.name == other.name

        def run(db: int):
            db.execute("""
                select 1""")
            abs("""
                two""")
            return len("")  # type: ignore

        def store(table, value):
            table[0] = value
    ''')  # fmt: skip
    project.trace("-c", "import m; m.Key() == m.Key(); m.store({}, 1.5)")
    flags = ("--verify=mypy", "--complete", "--traces=.truestub/traces", "m.py")
    report = project.report(*flags)
    assert (report["errors"], [e["code"] for e in report["warnings"]]) == ([], ["faulty-ignore"])
    assert [each["code"] for each in report["ignores"]][:2] == ["attr-defined", "arg-type"]
    assert 'other: "Incomplete"' in project.read("m.py") and ": Any" not in project.read("m.py")
    assert project.run("--check", *flags).returncode == 0


def test_an_ignore_that_cannot_help_is_not_written(project):
    project.write("pyrightconfig.json", '{"reportUnnecessaryTypeIgnoreComment": "error"}')
    project.write("m.py", "x = 1  # type: ignore\n")
    run = project.run("--verify=pyright", "--complete", "m.py")
    assert (run.returncode, project.read("m.py")) == (2, "x = 1  # type: ignore\n")
    assert "enableTypeIgnoreComments" in run.stderr and "Errors are left in 1 file." in run.stdout


def test_it_needs_a_checker(untyped):
    run = untyped.run("--complete")
    assert (run.returncode, "--verify" in run.stderr) == (2, True)
