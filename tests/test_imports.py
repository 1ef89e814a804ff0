"""Imports go one way. Those under `TYPE_CHECKING` and those inside functions count too."""

import sys
from pathlib import Path

import pytest

from support.imports import circles, import_graph

ROOT = Path(__file__).parent.parent
PACKAGES = {"truestub": ROOT / "codemods/truestub", "refdist": ROOT / "runtime/refdist"}

# A part of truestub may import from itself and from the rows below its own.
ROWS = [
    {"__main__"},
    {"cli", "codemod"},
    {"stub"},
    {"annotate", "check"},
    {"emit", "checkers", "traces"},
    {"index"},
    {"project"},
    {"model"},
    {"observe"},
]
ROW_OF = {part: number for number, row in enumerate(ROWS) for part in row}
EVIDENCE = "truestub.annotate.evidence."
STANDARD_LIBRARY = sys.stdlib_module_names | {"annotationlib"}  # That one is new in Python 3.14.


def fault(module, imported):
    """Why the module of truestub may not import the other, if it may not."""
    own, other = part_of(module), part_of(imported)
    library = imported.partition(".")[0]
    if library in ("refdist", "torch"):
        return "the command line must work without the runtime"
    if own == "observe" and other != own and library not in STANDARD_LIBRARY:
        return "observe/ runs in the user's interpreter, with only the standard library"
    if other not in (None, own) and (own not in ROW_OF or ROW_OF.get(other, -1) <= ROW_OF[own]):
        return f"{other} is not in a row below {own or 'the package itself'}"
    if len({source_of(module), source_of(imported)} - {None}) == 2:
        return "a source of evidence knows no other"
    return None


def part_of(module):
    return module.split(".")[1] if module.startswith("truestub.") else None


def source_of(module):
    return module.removeprefix(EVIDENCE).split(".")[0] if module.startswith(EVIDENCE) else None


def faults(graph):
    pairs = sorted((module, each) for module, imported in graph.items() for each in imported)
    return [f"{a} imports {b}: {reason}" for a, b in pairs if (reason := fault(a, b))]


@pytest.fixture(scope="module")
def graphs():
    return {name: import_graph(folder) for name, folder in PACKAGES.items()}


def test_every_part_of_truestub_has_a_row(graphs):
    assert set(map(part_of, graphs["truestub"])) - ROW_OF.keys() == {None}


def test_truestub_imports_only_downwards(graphs):
    found = faults(graphs["truestub"])
    assert not found, "\n".join(found)


def test_refdist_does_not_import_truestub(graphs):
    libraries = {name.partition(".")[0] for each in graphs["refdist"].values() for name in each}
    assert libraries & {"torch", "truestub"} == {"torch"}


@pytest.mark.parametrize("package", PACKAGES)
def test_no_module_is_in_a_circle(graphs, package):
    found = circles(graphs[package])
    assert not found, "\n".join(found)


# The rules above, on a small package into which one import is planted.

SOUND = {
    "__init__.py": "",
    "codemod.py": "import libcst\nfrom truestub.annotate import solver",
    "annotate/solver.py": "from .evidence import bodies, callers\nfrom ..model.types import Type",
    "annotate/evidence/__init__.py": "",
    "annotate/evidence/bodies.py": "import truestub.index.scopes",
    "annotate/evidence/callers.py": "from truestub.index import scopes",
    "check/command.py": "from truestub.observe import probe",
    "index/scopes.py": "from truestub.model import types",
    "model/types.py": "",
    "observe/probe.py": "import os.path\nfrom . import rendering",
    "observe/rendering.py": "",
}
PLACES = {
    "top": "{}",
    "TYPE_CHECKING": "if TYPE_CHECKING:\n    {}",
    "function": "class C:\n    def f(self):\n        {}",
}


def planted(root, name, code):
    for each, text in (SOUND | {name: f"{SOUND[name]}\n{code}"}).items():
        path = root / "truestub" / each
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return import_graph(root / "truestub")


def test_a_sound_package_passes(tmp_path):
    graph = planted(tmp_path, "model/types.py", "import typing")
    assert (faults(graph), circles(graph)) == ([], [])


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("model/types.py", "import truestub.index.scopes", "index is not in a row below model"),
        ("index/scopes.py", "from .. import codemod", "codemod is not in a row below index"),
        ("check/command.py", "from ..annotate.solver import f", "not in a row below check"),
        ("__init__.py", "from .model import types", "not in a row below the package itself"),
        ("observe/probe.py", "import libcst", "only the standard library"),
        ("observe/probe.py", "from truestub import __version__", "only the standard library"),
        ("annotate/evidence/bodies.py", "from . import callers", "knows no other"),
        ("codemod.py", "from refdist.backends import Backend", "without the runtime"),
    ],
)
def test_a_wrong_import_is_found(tmp_path, name, code, reason, place):
    [found] = faults(planted(tmp_path, name, place.format(code)))
    assert found.endswith(reason)


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_a_circle_is_found(tmp_path, place):
    graph = planted(tmp_path, "observe/rendering.py", place.format("from .probe import main"))
    [found] = circles(graph)
    assert set(found.split(" -> ")) == {"truestub.observe.probe", "truestub.observe.rendering"}
    assert faults(graph) == []
