"""A throwaway project, and the real command line to run on it."""

import json
import os
import subprocess
import sys
import textwrap

import pytest


class Project:
    def __init__(self, root, subcommand="annotate"):
        self.subcommand = subcommand
        self.root = root
        self.write("pyproject.toml", '[project]\nrequires-python = ">=3.11"\n')

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def command(self, *arguments):
        return [sys.executable, "-P", "-m", "truestub", self.subcommand, *arguments]

    def run(self, *arguments, **options):
        environment = {
            k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "CONDA_PREFIX")
        }
        options = {"cwd": self.root, "env": environment, "text": True, **options}
        return subprocess.run(self.command(*arguments), capture_output=True, **options)

    def report(self, *arguments, **options):
        run = self.run("--format=json", *arguments, **options)
        assert run.stdout, run.stderr
        return json.loads(run.stdout)

    def annotations(self, *arguments, **options):
        report = self.report(*arguments, **options)
        assert report["errors"] == []
        return {edit["symbol"]: edit["annotation"] for edit in report["edits"]}

    def findings(self, *arguments, **options):
        run = self.run("--format=json", *arguments, **options)
        assert run.returncode in (0, 1), run.stderr
        found = [(each["symbol"], each["code"]) for each in json.loads(run.stdout)["findings"]]
        assert run.returncode == bool(found)
        return found

    def check_types(self, checker, *arguments):
        command = [sys.executable, "-m", checker, *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, text=True).stdout

    def python(self, code):
        command = [sys.executable, "-B", "-c", code]
        run = subprocess.run(command, cwd=self.root, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return run.stdout


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def stubbed(tmp_path):
    """The same, for `truestub check`."""
    return Project(tmp_path / "project", "check")
