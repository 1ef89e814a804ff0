"""Finding the project's interpreter and its packages."""

import subprocess
import sys

import pytest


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
