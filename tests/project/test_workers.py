"""Work that is shared among processes."""

import pytest

from support.samples import BARE, MAYBE


@pytest.mark.own_process
def test_worker_processes_give_the_same_result(project):
    padding = "# " + "padding " * 2_000 + "\n"
    for number in range(40):
        project.write(f"m{number}.py", f"{padding}@unseen\n{BARE}{MAYBE}")
    project.write("bad.py", "def f() -> int:\n    return (\n")
    serial = project.report("--diff", "--jobs=1")
    assert serial["summary"]["added"] == serial["summary"]["skipped"]["unknown-decorator"] == 40
    assert len(serial["errors"]) == 1
    assert project.report("--diff", "--jobs=3") == serial
