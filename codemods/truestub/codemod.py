"""`truestub annotate` as a libcst codemod, to be chained with others."""

from __future__ import annotations

import argparse
import hashlib
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import libcst
from libcst.codemod import CodemodCommand, CodemodContext, SkipFile

from truestub.annotate.command import work_out
from truestub.annotate.jobs import job_for
from truestub.project import snapshots
from truestub.project.conventions import Conventions
from truestub.project.discovery import project_root
from truestub.project.errors import Failure, FatalError, InputError
from truestub.project.progress import Progress
from truestub.project.source import RECURSION_LIMIT
from truestub.project.targets import find_projects

__all__ = ["AnnotateCommand"]


class _Change(NamedTuple):
    old: bytes
    new: bytes


_Changes = dict[Path, _Change | Failure]


class _Run(NamedTuple):
    """A whole project's changes, to be handed out file by file."""

    changes: _Changes
    snapshot: snapshots.Snapshot
    asked: set[str]


_runs: dict[tuple[Path, bool | None], _Run] = {}


class AnnotateCommand(CodemodCommand):
    """`params` is as `--params`. All other settings come from `[tool.truestub]`."""

    DESCRIPTION = "Add type annotations, as `truestub annotate` does."

    def __init__(
        self, context: CodemodContext, params: bool | None = None, _planned: str | None = None
    ) -> None:
        super().__init__(context)
        self._params, self._planned = params, _planned

    @staticmethod
    def add_args(arg_parser: argparse.ArgumentParser) -> None:
        arg_parser.add_argument(
            "--params", action=argparse.BooleanOptionalAction, help="also annotate parameters"
        )
        parse = arg_parser.parse_args

        # libcst writes each file as soon as it is done, and tells a codemod of no other file. So
        # this is the one moment at which the paths are known and the project is still as it was.
        def parse_and_plan(*arguments: Any) -> argparse.Namespace:
            options: argparse.Namespace = parse(*arguments)
            if (paths := getattr(options, "path", None)) and "-" not in paths:
                try:
                    options._planned = _saved(_work_out(paths, options.params))
                except FatalError as error:
                    arg_parser.error(str(error))
            return options

        vars(arg_parser)["parse_args"] = parse_and_plan

    def transform_module_impl(self, tree: libcst.Module) -> libcst.Module:
        if self.context.filename:
            given = Path(self.context.filename)
            change = self._change(given.parent.resolve() / given.name, tree.bytes)
        else:
            change = self._alone(tree.bytes)
        if change is None:
            raise SkipFile("truestub leaves this file out")
        if isinstance(change, Failure):
            raise InputError(change.path, change.code, change.message, change.line)
        return libcst.parse_module(change.new) if change.new else tree

    def _change(self, path: Path, text: bytes) -> _Change | Failure | None:
        changes = _loaded(self._planned, path) if self._planned else _shared(path, self._params)
        change = None if changes is None else changes.get(path)
        if isinstance(change, _Change) and change.old == text:
            return change
        if self._planned and change is None:
            return None
        # Another codemod has changed this file, or the project, since the run.
        return _work_out([str(path)], self._params, {path: text}).get(path)

    def _alone(self, text: bytes) -> _Change | Failure | None:
        with tempfile.TemporaryDirectory(prefix="truestub-") as folder:
            path = Path(folder, "module.py").resolve()
            path.write_bytes(text)
            return _work_out([str(path)], self._params, {path: text}).get(path)


def _work_out(
    paths: Sequence[str], params: bool | None, unsaved: Mapping[Path, bytes] = {}
) -> _Changes:
    conventions = Conventions({} if params is None else {"params": params})
    failures: list[Failure] = []
    changes: _Changes = {}
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(limit, RECURSION_LIMIT))
    try:
        for project in find_projects(paths, [], conventions, failures):
            job = job_for(project, conventions, failures)._replace(unsaved=unsaved)
            result = work_out(job, Progress())
            failures += result.failures
            changes |= {each.path: _Change(each.old, each.new) for each in result.files}
    finally:
        sys.setrecursionlimit(limit)
    return changes | {each.path: each for each in failures}


def _shared(path: Path, params: bool | None) -> _Changes | None:
    """The changes for the file's whole project, or None if others have edited that meanwhile."""
    root = project_root(path.parent)
    run = _runs.get((root, params))
    snapshot = snapshots.take([str(root)], run.snapshot if run else {})
    if run is None or str(path) in run.asked:
        _runs.clear()
        run = _runs[root, params] = _Run(_work_out([str(root)], params), snapshot, set())
    run.asked.add(str(path))
    return run.changes if snapshots.differences(run.snapshot, snapshot) <= run.asked else None


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    """It lasts until the process ends."""
    return tempfile.TemporaryDirectory(prefix="truestub-")


def _place(folder: str, path: Path) -> Path:
    return Path(folder, hashlib.sha256(os.fsencode(path)).hexdigest())


def _saved(changes: _Changes) -> str:
    """For libcst's worker processes. A failure is found again there, to be raised for its file."""
    folder = tempfile.mkdtemp(dir=_folder().name)
    for path, change in changes.items():
        old, new = change if isinstance(change, _Change) else (b"\0", b"")
        _place(folder, path).with_suffix(".old").write_bytes(old)
        _place(folder, path).with_suffix(".new").write_bytes(new)
    return folder


def _loaded(folder: str, path: Path) -> _Changes:
    old, new = (_place(folder, path).with_suffix(each) for each in (".old", ".new"))
    return {path: _Change(old.read_bytes(), new.read_bytes())} if old.exists() else {}
