"""Whatever happens during a write, every file stays whole."""

import itertools
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from support.samples import BARE, TYPED
from truestub.project.errors import InputError
from truestub.project.writing import replace_file


def test_a_symlink_stays_a_symlink(project, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text(BARE)
    project.write("real.py", BARE)
    links = [project.root / "in.py", project.root / "out.py"]
    links[0].symlink_to("real.py")
    links[1].symlink_to(outside)
    assert project.annotations() == {"real.one": "int"}
    assert project.annotations("out.py") == {"out.one": "int"}
    assert [(link.is_symlink(), link.read_text()) for link in links] == [(True, TYPED)] * 2


def test_a_read_only_file_is_refused():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        path = Path(folder, "m.py")
        path.write_text(BARE)
        path.chmod(0o444)
        program = f"""
import os, pathlib
from truestub.project.writing import replace_file
if os.getuid() == 0:  # Nothing is read-only to root.
    os.setuid(65534)
replace_file(pathlib.Path({str(path)!r}), {BARE.encode()!r}, b"new")
"""
        run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert f"{path}:1: the file is read-only" in run.stderr
        assert path.read_text() == BARE


def test_a_file_that_changed_meanwhile_is_kept(project):
    path = project.write("m.py", "# saved from the editor\n")
    with pytest.raises(InputError, match="changed during the run"):
        replace_file(path, BARE.encode(), TYPED.encode())
    assert project.read("m.py") == "# saved from the editor\n"
    assert sorted(os.listdir(project.root)) == ["m.py", "pyproject.toml"]


@pytest.mark.own_process
@pytest.mark.parametrize("engine", ["syntax", "pyrefly"])
def test_a_full_disk_leaves_the_file_whole(project, engine):
    content = "# padding\n" * 1000 + BARE + "def two(x: str):\n    return x[0:1][0].split\n"
    project.write("m.py", content)
    run = project.run(
        f"--engine={engine}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (run.returncode, project.read("m.py")) == (2, content)
    assert "File too large" in run.stderr
    assert sorted(os.listdir(project.root)) == ["m.py", "pyproject.toml"]


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_every_file_whole(project, number):
    padding = "x = [1, 2, 3]\n" * 300
    paths = [project.write(f"m{n:03}.py", padding + BARE) for n in range(300)]
    # A shell starts a background job with SIGINT ignored, and the command would inherit that.
    options = {"cwd": project.root, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(project.command(), stderr=subprocess.PIPE, **options) as process:
        while "->" not in paths[0].read_text() and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(number)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == 130
    assert {path.read_text().removeprefix(padding) for path in paths} == {BARE, TYPED}
    assert len(os.listdir(project.root)) == 301


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_an_interrupt_at_any_line_leaves_no_temporary_file(tmp_path):
    def interrupt(frame, event, _):
        if event == "line" and next(countdown) == 0:
            raise KeyboardInterrupt
        return interrupt

    path, tracer, seen = tmp_path / "m.py", sys.gettrace(), set()
    for last in itertools.count():
        path.write_text(BARE)
        countdown = itertools.count(last, -1)
        sys.settrace(interrupt)
        try:
            replace_file(path, BARE.encode(), TYPED.encode())
            break
        except KeyboardInterrupt:
            seen.add(path.read_text())
        finally:
            sys.settrace(tracer)
        assert os.listdir(tmp_path) == ["m.py"]
    assert seen == {BARE, TYPED}
