"""A throwaway project, and the command line to run on it."""

import json
import os
import subprocess
import sys
import textwrap

from support.running import command, run_in_child, run_in_process


class Project:
    def __init__(self, root, subcommand="annotate", has_own_process=False):
        self.subcommand = subcommand
        self.root = root
        self.has_own_process = has_own_process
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
        return command([self.subcommand, *arguments])

    def run(self, *arguments, **options):
        """Run the command, with options as for `subprocess.run`. A crash fails the test."""
        runner = run_in_child if self.has_own_process else run_in_process
        run = runner([self.subcommand, *arguments], **{"cwd": self.root, **options})
        # A crash has the exit code of bad input and writes nothing, so it could pass for a refusal.
        stderr = os.fsdecode(run.stderr)
        assert "Traceback (most recent call last)" not in stderr, stderr
        assert run.returncode in (0, 1, 2), stderr
        return run

    def trace(self, *arguments, python=sys.executable, flags=(), exit_code=0):
        """Run Python with these arguments under the tracer."""
        run = run_in_child(["trace", *flags, "--", python, "-B", *arguments], cwd=self.root)
        assert run.returncode == exit_code, run.stdout + run.stderr
        return run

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
