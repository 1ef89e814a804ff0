"""Plant each kind of drift in the stub of one small module, built in five ways.

The tests hold `truestub check` to this table, and `benchmarks/drift.py` prints it for the docs.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

SOURCES = Path(__file__).resolve().parents[1] / "cases/drift"
PYTHONS = os.environ.get("TRUESTUB_TEST_PYTHONS", "").split() or [sys.executable]
BUILDS = ("python", "c", "cython", "pybind11", "nanobind")


class Drift(NamedTuple):
    title: str
    old: str  # A pattern. The drift does not apply to a build whose stub lacks it.
    new: str
    symbol: str
    code: str
    is_fixable: bool = False
    unstated_in: tuple[str, ...] = ()  # The builds that keep no record of it.


UNTYPED = ("c",)
# fmt: off
DRIFTS = [
    Drift("Wrong base", r"Derived\(Base\)", "Derived(Other)", "Derived", "wrong-base", True),
    Drift("Missing base", r"Derived\(Base\)", "Derived", "Derived", "missing-base", True),
    Drift("Invented base", r"class Other:", "class Other(Base):", "Other", "invented-base", True),
    Drift("False `Enum` base", r"class Color:\n.*\n.*",
          "import enum\nclass Color(enum.Enum):\n    RED = 1\n    GREEN = 2", "Color", "false-enum",
          True),
    Drift("Nested class is inherited", r"(?s)(class Options.*)(    count)",
          r"\1    class Options: ...\n\2", "Derived.Options", "inherited-class"),
    Drift("Invented function", r"\Z", "def gone() -> None: ...\n", "gone", "not-at-runtime"),
    Drift("Invented attribute", r"    count: int", r"\g<0>\n    total: int", "Derived.total",
          "not-at-runtime"),
    Drift("Missing function", r"def add.*\n", "", "add", "missing-from-stub", True),
    Drift("Missing method", r"    def scale.*\n", "", "Derived.scale", "missing-from-stub", True),
    Drift("Missing constructor", r"    def __init__\(self, size.*\n", "", "Derived.__init__",
          "missing-from-stub", True),
    Drift("`__all__` differs", r', "first"', "", "__all__", "all-mismatch", True),
    Drift("Missing enum member", r"    GREEN.*\n", "", "Color.GREEN", "missing-from-stub", True),
    Drift("Wrong enum value", r"GREEN = 2", "GREEN = 3", "Color.GREEN", "wrong-value"),
    Drift("Property as method", r"    @property\n", "", "Derived.size", "wrong-kind"),
    Drift("Method as property", r"    def name", r"    @property\n\g<0>", "Base.name",
          "wrong-kind"),
    Drift("Static as instance method", r"@staticmethod\n    def make\(", "def make(self, ",
          "Derived.make", "wrong-kind"),
    Drift("Class as static method", r"@classmethod\n    def parse\(cls, ",
          "@staticmethod\n    def parse(", "Derived.parse", "wrong-kind"),
    Drift("Read-only as writable", r"@property\n    def size.*", "size: int", "Derived.size",
          "read-only", True),
    Drift("Async as plain", r"async def", "def", "fetch", "async-mismatch"),
    Drift("Plain as async", r"def first", "async def first", "first", "async-mismatch",
          unstated_in=UNTYPED),
    Drift("No constructor", r"    def close",
          r"    def __init__(self, fd: int) -> None: ...\n\g<0>",
          "Handle.__init__", "no-constructor"),
    Drift("Parameter name", r"factor:", "ratio:", "Derived.scale", "parameter-name", True),
    Drift("Constructor's parameter", r"self, size:", "self, length:", "Derived.__init__",
          "parameter-name", True),
    Drift("Parameter order", r"a: int, b: int = 2", "b: int, a: int", "add", "parameter-order",
          True),
    Drift("Keyword-only as positional", r"\*, clamp", "clamp", "add", "parameter-kind", True),
    Drift("Positional-only as keyword", r"text: str, /", "text: str", "first", "parameter-kind",
          True),
    Drift("Missing parameter", r", offset: int = 1", "", "Derived.scale", "missing-parameter",
          True),
    Drift("Invented parameter", r"clamp: bool = False", r"\g<0>, wrap: bool = False", "add",
          "extra-parameter", True),
    Drift("Required as optional", r"factor: float", "factor: float = 1.0", "Derived.scale",
          "parameter-optional", True),
    Drift("Optional as required", r"b: int = 2", "b: int", "add", "parameter-optional", True),
    Drift("Default value", r"b: int = 2", "b: int = 3", "add", "default-value", True),
    Drift("Missing overload", r"@overload\n(def convert.*\n)@overload\n.*\n", r"\1", "convert",
          "missing-overload", True),
    Drift("Invented overload", r"base: int.*\n",
          r"\g<0>@overload\ndef convert(a: bytes, b: bytes, c: bytes) -> int: ...\n", "convert",
          "extra-overload"),
    Drift("One overload's result", r"base: int\) -> int", "base: int) -> bytes", "convert",
          "return-type", True),
    Drift("Parameter type", r"factor: float", "factor: str", "Derived.scale", "parameter-type",
          unstated_in=UNTYPED),
    Drift("Return type", r"-> float", "-> str", "Derived.scale", "return-type", True, UNTYPED),
    Drift("Returned class", r"-> Derived", "-> Other", "Derived.make", "return-type", True,
          UNTYPED),
    Drift("Attribute type", r"count: int", "count: str", "Derived.count", "attribute-type"),
    Drift("Constant's type", r"LIMIT: int", "LIMIT: str", "LIMIT", "attribute-type"),
]
# fmt: on


def true_stub(build):
    lines = (line.partition("  # only: ") for line in (SOURCES / "sample.pyi").open())
    return "".join(
        f"{code.rstrip()}\n" for code, _, only in lines if build in (only.split() or [build])
    )


def planted(build, drift):
    """The stub with the drift in it, or None where the build has no such construct."""
    text, count = re.subn(drift.old, drift.new, true_stub(build), count=1)
    return text if count else None


def version_of(python):
    return tuple(map(int, _setting(python, "py_version_short").split(".")))


@functools.cache
def _setting(python, name):
    code = f"import sysconfig; print(sysconfig.get_config_var({name!r}))"
    return subprocess.run([python, "-c", code], capture_output=True, text=True).stdout.strip()


def compile_module(build, source, target, *options, python=sys.executable):
    """Compile C, Cython or C++ source into the extension `target`, which has no suffix yet."""
    flags = ["-shared", "-fPIC", "-O0", "-w", f"-I{_setting(python, 'INCLUDEPY')}"]
    flags += ["-undefined", "dynamic_lookup"] * (sys.platform == "darwin")
    command = ["cc", source]
    if build == "cython":
        command[1] = target.with_suffix(".c")
        cython = [sys.executable, "-m", "cython", "--module-name", target.name, *options]
        subprocess.run([*cython, source, "-o", command[1]], check=True)
    elif build != "c":
        library = __import__(build)
        home = Path(library.__file__).parent
        command = ["c++", "-std=c++17", "-fvisibility=hidden", f"-I{home}/include", source]
        if build == "nanobind":
            command += [f"-I{home}/ext/robin_map/include", home / "src/nb_combined.cpp"]
    output = f"{target}{_setting(python, 'EXT_SUFFIX')}"
    subprocess.run([*command, *flags, "-o", output], check=True)


def install(project, folder, stub=None):
    for path in folder.glob("sample.*"):
        (project.root / path.name).symlink_to(path)
    if stub is not None:
        project.write("sample.pyi", stub)


def build_sample(build, folder, *options):
    [source] = SOURCES.glob(f"{build}.*")
    if build == "python":
        shutil.copy(source, folder / "sample.py")
    else:
        compile_module(build, source, folder / "sample", *options)
