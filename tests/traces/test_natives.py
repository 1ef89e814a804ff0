"""Calls into an extension are recorded, and the program cannot tell. `ci/pythons` adds Pythons."""

import subprocess
from pathlib import Path

import pytest

from support.drift import PYTHONS, version_of
from truestub.observe import tracer
from truestub.traces.reading import read_traces


@pytest.fixture(params=PYTHONS)
def python(request):
    if version_of(request.param) < (3, 11):
        pytest.skip("native calls are traced from Python 3.11 on")
    return request.param


def calls(project):
    return read_traces([project.root / ".truestub/traces"], project.root).natives


def test_every_form_of_call_is_seen_and_nothing_changes(project, bare, python):
    bare(project, python)
    plain = subprocess.run(
        [python, "exercise.py"], cwd=project.root, capture_output=True, text=True
    )
    run = project.trace("exercise.py", python=python, flags=["--native=bare"])
    assert run.stdout == plain.stdout != ""
    assert "32 native callables" in run.stderr
    added = {each.arguments for each in calls(project) if each.target == "bare:add"}
    assert added == {(("builtins:int",),), (("builtins:int",),) * 2, (("__main__:Fake",),)}


def test_a_late_call_after_a_hot_loop_is_seen_and_no_key_is_stored(project, bare, python):
    bare(project, python)
    project.write(
        "main.py",
        """
        import bare
        for number in range(100_000):
            bare.convert(number)
        bare.convert("1")
        bare.Counter(1)("kg", **{"secret".upper(): 1})
        """,
    )
    project.trace("main.py", python=python, flags=["--native=bare"])
    assert {each.place.line for each in calls(project)} == {3, 4, 5}
    assert not any("SECRET" in each.read_text() for each in project.root.rglob("*.jsonl"))


def test_a_module_that_is_never_called_gets_a_warning(project):
    project.write("main.py", "def f(): ...\nf()\n")
    assert "no call into `absent`" in project.trace("main.py", flags=["--native=absent"]).stderr


HEIGHTS = """
import asyncio.base_events, dataclasses, dis, sys, tarfile, types
sys.path.insert(0, sys.argv[1])
from tracer.stacks import depths

modules = (asyncio.base_events, dataclasses, tarfile)
codes = [compile(open(each.__file__, "rb").read(), "", "exec") for each in modules]
for code in codes:
    codes += (each for each in code.co_consts if isinstance(each, types.CodeType))
    highest = max(depths(code, list(dis.get_instructions(code))).values())
    assert highest == code.co_stacksize or (highest, code.co_stacksize) == (0, 1), code
print(len(codes))
"""


def test_the_height_of_the_stack_is_what_the_compiler_says(python):
    command = [python, "-B", "-c", HEIGHTS, Path(tracer.__file__).parents[1]]
    assert int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) > 300
