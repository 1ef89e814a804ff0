"""`truestub stub` beside stubgen, pybind11-stubgen and nanobind's generator, on real extensions.

The names are the public ones that `vars` shows in the module and in its classes. A signature has
types if each parameter and the result has an annotation without `Any` or `Incomplete`, the result
is not `object`, and no checker has an error there. The checkers see each stub in place of any that
the package ships.
"""

import ast
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TUNED = {
    "torch._C._distributed_c10d": "pybind11",
    "mpi4py.MPI": "Cython",
    "manifold3d": "nanobind",
    "rpds.rpds": "PyO3",
    "bitarray._bitarray": "C",
}
HELD_OUT = {
    "iminuit._core": "pybind11",
    "rapidfuzz.distance._initialize_cpp": "Cython",
    "pypcode.pypcode_native": "nanobind",
    "watchfiles._rust_notify": "PyO3",
    "xxhash._xxhash": "C",
}


def generators(name, kind):
    """Each command writes `pkg/mod.pyi` below the folder `out`."""
    python, parent = sys.executable, Path("out", *name.split(".")[:-1])
    yield "truestub", ["truestub", "stub", name, "--output=out"]
    yield "stubgen", ["stubgen", "--include-private", "-q", "-m", name, "-o", "out"]
    if kind == "pybind11":
        flags = ["--ignore-all-errors", "-o", "out"]
        yield "pybind11-stubgen", [python, "-m", "pybind11_stubgen", name, *flags]
    if kind == "nanobind":
        yield "nanobind", [python, "-m", "nanobind.stubgen", "-q", "-P", "-m", name, "-O", parent]


def running_names(owner, package, prefix=""):
    """Each public name, and whether it is a function."""
    for name, value in vars(owner).items():
        home = str(getattr(value, "__module__", None) or package) if callable(value) else package
        is_own = home.partition(".")[0].lstrip("_") in (package, "builtins") or prefix
        if name.startswith("_") or not name.isidentifier() or isinstance(value, type(sys)):
            continue
        if is_own:
            is_wrapped = isinstance(value, classmethod | staticmethod)
            yield prefix + name, is_wrapped or (callable(value) and not isinstance(value, type))
        if is_own and isinstance(value, type) and value.__name__ == name:
            yield from running_names(value, package, f"{prefix}{name}.")


def declared_names(node, wrong_lines, prefix=""):
    """Each name, with None or with whether that `def` has all its types."""
    for each in node.body:
        match each:
            case ast.ClassDef(name):
                yield prefix + name, None
                yield from declared_names(each, wrong_lines, f"{prefix}{name}.")
            case ast.FunctionDef(name, args) | ast.AsyncFunctionDef(name, args):
                given = [a for a in ast.walk(args) if isinstance(a, ast.arg)]
                types = [a.annotation for a in given if a.arg not in ("self", "cls")]
                texts = [ast.unparse(t) if t else "Any" for t in (*types, each.returns)]
                is_open = (
                    re.search(r"\b(Any|Incomplete)\b", " ".join(texts)) or texts[-1] == "object"
                )
                is_right = wrong_lines.isdisjoint(range(each.lineno, each.end_lineno + 1))
                yield prefix + name, is_right and not is_open
            case ast.AnnAssign(ast.Name(name)) | ast.Assign([ast.Name(name)]):
                yield prefix + name, None
            case ast.ImportFrom(names=aliases):
                yield from ((alias.asname or alias.name, None) for alias in aliases)


def checker_errors(folder, module, relative):
    package = Path(importlib.import_module(module.partition(".")[0]).__file__)
    placed = folder / "placed"
    if package.stem == "__init__":
        others = shutil.ignore_patterns("*.so", "*.so.*", "__pycache__", "include", "bin")
        shutil.copytree(package.parent, placed / package.parent.name, ignore=others)
    shutil.copytree(folder / "out", placed, dirs_exist_ok=True)
    mypy = ["mypy", "--follow-imports=silent", "--output=json", relative]
    lines = subprocess.run(mypy, cwd=placed, capture_output=True, text=True).stdout.splitlines()
    pyright = ["pyright", "--pythonpath", sys.executable, "--outputjson", relative]
    report = json.loads(subprocess.run(pyright, cwd=placed, capture_output=True).stdout)
    found = (each for each in report["generalDiagnostics"] if each["severity"] == "error")
    check = ["truestub", "check", module, "--stubs=out", "--format=json"]
    findings = json.loads(subprocess.run(check, cwd=folder, capture_output=True).stdout)["findings"]
    errors = [json.loads(each) for each in lines if each.startswith("{")]
    own = [
        each["line"] for each in errors if each["severity"] == "error" and each["file"] == relative
    ]
    return own, [each["range"]["start"]["line"] + 1 for each in found], findings


def score(name, command, folder):
    subprocess.run(command, cwd=folder, capture_output=True)
    base = folder.joinpath("out", *name.split("."))
    path = next((p for p in (base.with_suffix(".pyi"), base / "__init__.pyi") if p.exists()), None)
    try:
        tree = ast.parse(path.read_bytes())
    except (AttributeError, SyntaxError):
        return "wrote no stub that parses"
    errors = checker_errors(folder, name, os.path.relpath(path, folder / "out"))
    declared = list(declared_names(tree, {*errors[0], *errors[1]}))
    running = dict(running_names(importlib.import_module(name), name.partition(".")[0]))
    functions = {each for each, is_function in running.items() if is_function}
    typed = {e for e, is_typed in declared if is_typed} - {e for e, t in declared if t is False}
    covered = len(running.keys() & {each for each, _ in declared})
    ignores = len(re.findall(r"# (?:type|pyright): ignore.*", path.read_text()))
    return (
        f"names {covered}/{len(running)}, typed {len(typed & functions)}/{len(functions)}, "
        "mypy {}, pyright {}, check {}".format(*map(len, errors))
        + f", ignores {ignores}"
    )


if __name__ == "__main__":
    modules = TUNED | HELD_OUT
    for name in sys.argv[1:] or modules:
        for tool, command in generators(name, modules[name]):
            with tempfile.TemporaryDirectory() as scratch:
                result = score(name, command, Path(scratch))
            print(f"{name} ({modules[name]}), {tool}: {result}", flush=True)
