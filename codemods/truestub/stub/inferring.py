"""Have `annotate` work out the types of Python source, for a text that is only read."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path

from truestub.annotate.command import work_out
from truestub.annotate.jobs import job_for
from truestub.emit.placeholders import Key
from truestub.index.syntax import FunctionNode, dotted
from truestub.project.conventions import Conventions
from truestub.project.errors import Failure, InputError
from truestub.project.progress import Progress
from truestub.project.settings import Settings
from truestub.project.source import Source
from truestub.project.targets import find_projects

# A checker takes this version's syntax in a stub, whichever Python it checks for.
_SYNTAX = (3, 10)


def annotated(
    paths: Sequence[Path],
    python: str,
    settings: Settings,
    failures: list[Failure],
    warnings: list[Failure],
    progress: Progress,
) -> dict[Path, bytes]:
    """The text of each file that parses, with all the annotations that could be had."""
    texts, asked = {}, {}
    for path in paths:
        try:
            source = Source.read(path)
            asked[_as_listed(path)] = dict.fromkeys(_variables(source.parse()), "")
            texts[path] = source.raw
        except InputError as error:
            failures.append(error.failure)
    flags = {"all": True, "params": True, "complete": False, "verify": (), "from_stubs": None}
    conventions = Conventions(
        flags
        | {"python": python, "traces": settings.traces, "target_version": _SYNTAX}
        | {"no_cache": True, "future_annotations": False}
    )
    given = {_as_listed(path): path for path in texts}
    for project in find_projects(list(map(str, texts)), [], conventions, []) if texts else ():
        job = job_for(project, conventions, [])._replace(placeholders=asked, is_for_stubs=True)
        result = work_out(job, progress)
        warnings += (each for each in result.warnings if each.code == "stale-trace")
        texts.update((given[e.path], e.new) for e in result.files if e.new and e.path in given)
    return texts


def _as_listed(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _variables(tree: ast.AST, is_local: bool = False) -> Iterator[Key]:
    """A stub needs a type for each, also where a checker would infer one from the source."""
    for node in ast.iter_child_nodes(tree):
        match node:
            case ast.Assign([ast.Name(name)], value) if not is_local:
                if not dotted(value):  # Of an alias, the running object says more.
                    yield Key(node.lineno, name)
            case ast.Assign([ast.Attribute(attr=name)]):
                yield Key(node.lineno, name)
            case ast.stmt() | ast.ExceptHandler() | ast.match_case():
                yield from _variables(node, is_local or isinstance(node, FunctionNode))
