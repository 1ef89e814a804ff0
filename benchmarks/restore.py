"""Strip every annotation from typed projects, let a tool type them again, and score it.

    restore.py --run 'truestub annotate --params {src}' click==8.5.1 jinja2==3.1.6

A project's tests stay, so a tool may run them: `{src}` stands for the package's folder. Docstrings,
imports, aliases, type variables and the fields of dataclasses stay too. Overloads and ignore
comments go.

A site is a parameter or a result that the authors annotated with more than `Any`. An `Any` or an
`Incomplete` from the tool counts as nothing written. An alias and its expansion count as different.

recall     sites equal to the authors' / sites
precision  sites equal to the authors' / sites written
complete   functions with every site written / functions
broken     modules that no longer import, plus tests that no longer pass
"""

import argparse
import ast
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import libcst

from annotations import arguments
from corpus import unpack
from recover import importable
from support.annotations import canonical, defs

FOLDERS = {
    "markdown-it-py": "markdown_it",
    "python-dotenv": "dotenv",
    "python-dateutil": "dateutil",
}
NOTHING = ("Any", "Incomplete")
IGNORE = re.compile(rb"[ \t]*# type: ?ignore(\[[^]\n]*\])?[ \t]*(?=\r?\n)")
PYTEST = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "tests"]
SETTINGS = """
[project]
name = "sample"
version = "0"
requires-python = ">=3.11"
[tool.pyrefly]
[tool.pytest.ini_options]
addopts = "--continue-on-collection-errors -m 'not stress'"
"""


class Strip(libcst.CSTTransformer):
    def __init__(self):
        self._keeps_fields, self._code = [False], libcst.Module([]).code_for_node

    def visit_ClassDef(self, node):
        bases = " ".join(self._code(each.value) for each in node.bases)
        self._keeps_fields.append(node.decorators or re.search("NamedTuple|TypedDict", bases))

    def leave_ClassDef(self, _, node):
        self._keeps_fields.pop()
        return node

    def visit_FunctionDef(self, node):
        self._keeps_fields.append(False)

    def leave_FunctionDef(self, _, node):
        self._keeps_fields.pop()
        if any(self._code(each.decorator).endswith("overload") for each in node.decorators):
            return libcst.RemoveFromParent()
        return node.with_changes(returns=None)

    def leave_Param(self, _, node):
        return node.with_changes(annotation=None)

    def leave_AnnAssign(self, _, node):
        if self._keeps_fields[-1] or "TypeAlias" in self._code(node.annotation.annotation):
            return node
        targets = [libcst.AssignTarget(node.target)]
        return libcst.Assign(targets, node.value) if node.value else libcst.RemoveFromParent()


@contextlib.contextmanager
def stripped(requirement):
    """Gives the root of an untyped copy, its package, the authors' sites, and an environment."""
    name, version = requirement.split("==")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        original, root = unpack(name, version, Path(first)), Path(second).resolve()
        folder = FOLDERS.get(name, name.replace("-", "_"))
        places = (f"src/{folder}", folder, f"{folder}.py")
        src = next(each for each in places if (original / each).exists())
        tests = next(each for each in ("tests", "test", "testing") if (original / each).is_dir())
        left_out = shutil.ignore_patterns("*.pyi", "py.typed", "type_check", "mypy*")
        if (original / src).is_dir():
            shutil.copytree(original / src, root / src, ignore=left_out)
        else:
            shutil.copy(original / src, root / src)
        shutil.copytree(original / tests, root / "tests", ignore=left_out)
        shutil.rmtree(root / "tests/typing", ignore_errors=True)
        (root / "pyproject.toml").write_text(SETTINGS)
        for path in modules_of(root / src):
            bare = libcst.parse_module(path.read_bytes()).visit(Strip()).bytes
            path.write_bytes(IGNORE.sub(b"", bare))
        variables = {"PYTHONPATH": str((root / src).parent), "PYTHONHASHSEED": "0"}
        yield root, root / src, dict(sites(original / src)), os.environ | variables


def modules_of(package):
    return sorted(package.rglob("*.py")) if package.is_dir() else [package]


def sites(package):
    for path in modules_of(package):
        found = defs(ast.parse(path.read_bytes()))
        plain = [(n, f) for n, f in found if not any(map(is_overload, f.decorator_list))]
        for number, (name, function) in enumerate(plain):
            args = arguments(function)
            args = (
                args[1:] if "." in name and args and args[0].arg in ("self", "cls", "mcs") else args
            )
            for label, node in [
                *((a.arg, a.annotation) for a in args),
                ("return", function.returns),
            ]:
                text = node and canonical(node, owner=("." + name).split(".")[-2])
                yield (path.relative_to(package), number, label), None if text in NOTHING else text


def is_overload(decorator):
    return ast.unparse(decorator).endswith("overload")


def working(root, package, environment):
    command = [sys.executable, *PYTEST, "-rp"]
    ended = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    return len(importable(package.parent, package)) + ended.stdout.count("\nPASSED")


def score(requirement, command):
    with stripped(requirement) as (root, package, truth, environment):
        before = working(root, package, environment)
        command = command.format(src=package.relative_to(root))
        subprocess.run(command, shell=True, cwd=root, env=environment, capture_output=True)
        broken = max(0, before - working(root, package, environment))
        return compared(truth, package) + Counter(broken=broken)


def compared(truth, package):
    written = dict(sites(package))
    wanted = {site: text for site, text in truth.items() if text}
    functions, gaps = {site[:2] for site in truth}, {s[:2] for s in wanted if not written.get(s)}
    return Counter(
        sites=len(wanted),
        written=sum(bool(written.get(site)) for site in wanted),
        equal=sum(written.get(site) == text for site, text in wanted.items()),
        functions=len(functions),
        complete=len(functions - gaps),
    )


def summary(label, tally):
    recall, precision = tally["equal"] / tally["sites"], tally["equal"] / max(tally["written"], 1)
    return (
        f"{label}: recall {recall:.1%}, precision {precision:.1%}, of {tally['sites']} sites; "
        f"complete {tally['complete'] / tally['functions']:.1%}; broken {tally['broken']}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--run", required=True, help="the tool's shell command")
    parser.add_argument("requirements", nargs="+")
    options, total = parser.parse_args(), Counter()
    for requirement in options.requirements:
        tally = score(requirement, options.run)
        print(summary(requirement, tally), flush=True)
        total.update(tally)
    print(summary("total", total))


if __name__ == "__main__":
    main()
