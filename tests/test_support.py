"""The fixtures themselves: a run in this process must stand for a run in a child."""

import gc
import os
import signal
import sys

import pytest

from support.running import CACHE_VARIABLE, run_in_child, run_in_process
from support.samples import BARE


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize("flag", ["--diff", "--check", "--no-such-flag"])
def test_both_kinds_of_run_give_the_same(project, flag, text):
    project.write("é.py", BARE.replace("\n", "\r\n").encode())
    arguments = ["annotate", "--engine=syntax", flag]
    options = {"cwd": project.root, "text": text, "env": {"COLUMNS": "80"}}
    here, child = (runner(arguments, **options) for runner in (run_in_process, run_in_child))
    assert (here.returncode, here.stdout) == (child.returncode, child.stdout)
    assert here.stderr == child.stderr


def test_a_run_leaves_this_process_as_it_was(project):
    def state():
        interpreter = gc.isenabled(), gc.get_freeze_count(), sys.getrecursionlimit()
        return *interpreter, signal.getsignal(signal.SIGTERM), os.getcwd(), dict(os.environ)

    project.write("m.py", BARE)
    before = state()
    assert project.annotations(env={"PATH": ""}) == {"m.one": "int"}
    assert state() == before


def test_a_crash_does_not_pass_for_a_refusal(project, crashing):
    project.write("m.py", BARE)
    with pytest.raises(AssertionError, match="ZeroDivisionError"):
        project.run()


@pytest.mark.parametrize("env", [None, {"PATH": ""}])
def test_a_run_has_the_cache_of_its_test(project, tmp_path, cache_folder, monkeypatch, env):
    monkeypatch.setattr("truestub.cli.main", lambda _: print(os.environ[CACHE_VARIABLE]) or 0)
    assert project.run(env=env).stdout == f"{cache_folder}\n"
    assert not cache_folder.is_relative_to(tmp_path)
