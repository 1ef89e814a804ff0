"""Copy typeshed's stubs into real packages, and see whether a user's program checks the same.

    inlining.py [--show] [PACKAGE==VERSION:STUBS==VERSION ...]

The program reveals the type of every public function, variable, method and attribute that the
stubs declare. mypy reads it once with the stubs, and once with the annotated source alone.
A name counts if its stub gives it a type without `Incomplete`. For a function, the kinds and the
defaults of its parameters are the source's own, so only their types and the result are compared.
"""

import argparse
import ast
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from recover import importable

SAMPLES = [
    "python-dateutil==2.9.0.post0:types-python-dateutil==2.9.0.20261223",
    "PyYAML==6.0.5:types-PyYAML==6.0.12.20261226",
    "toml==0.10.2:types-toml==0.10.8.20260518",
    "polib==1.2.0:types-polib==1.2.0.20260518",
    "simplejson==4.3.0:types-simplejson==4.3.0.20261226",
]


def install(requirement, folder):
    command = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--target", folder]
    subprocess.run([*command, requirement], check=True, capture_output=True)


def declared(body):
    """The public names that a block gives a type, each with its statement."""
    for node in body:
        name = getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", "")
        if isinstance(node, ast.ClassDef | ast.FunctionDef | ast.AnnAssign) and name[0] != "_":
            if isinstance(node, ast.ClassDef) or is_typed(node):
                yield name, node


def is_typed(node):
    if re.search(r"\b(Incomplete|TypeAlias)\b", ast.unparse(node)):
        return False
    if isinstance(node, ast.AnnAssign):
        return True
    given = (e for e in ast.walk(node.args) if isinstance(e, ast.arg))
    return node.returns and all(e.annotation or e.arg in ("self", "cls") for e in given)


def program(stubs):
    lines = []
    for path in sorted(stubs.rglob("*.pyi")):
        module = ".".join(path.relative_to(stubs).with_suffix("").parts).removesuffix(".__init__")
        lines.append(f"import {module}")
        for name, node in dict(declared(ast.parse(path.read_bytes()).body)).items():
            if not isinstance(node, ast.ClassDef):
                lines.append(f"reveal_type({module}.{name})")
            elif "type_check_only" not in map(ast.unparse, node.decorator_list):
                holder = f"{module}.{name}".replace(".", "_")
                members = (k for k, v in declared(node.body) if not isinstance(v, ast.ClassDef))
                lines.append(f"{holder}: {module}.{name}")
                lines += (f"reveal_type({holder}.{each})" for each in dict.fromkeys(members))
    return lines


def revealed(root, search):
    flags = ["--output=json", "--follow-imports=silent", "--cache-dir=/dev/null", "use.py"]
    (root / "mypy.ini").write_text(f"[mypy]\nmypy_path = {search}\nno_site_packages = True\n")
    ended = subprocess.run([sys.executable, "-m", "mypy", *flags], cwd=root, capture_output=True)
    said = (json.loads(each) for each in ended.stdout.splitlines() if each.startswith(b"{"))
    return {e["line"]: plainly(e["message"]) for e in said if "Revealed" in e["message"]}


def plainly(message):
    """Without the modules of classes, or the names, kinds and defaults of parameters."""
    text = re.sub(r"(?:\w+\.)+(?=\w)|`-?\d+|\?", "", message.removeprefix("Revealed type is "))
    return re.sub(r"\b\w+: | =|[*/], |, /", "", text)


def measure(sample, root, shows):
    source, stubs = root / "source", root / "stubs"
    for requirement, folder in zip(sample.split(":"), (source, stubs), strict=True):
        install(requirement, folder)
    names = [each.name.removesuffix("-stubs") for each in stubs.glob("*-stubs")]
    for name in names:
        (stubs / f"{name}-stubs").rename(stubs / name)
    packages = [source / n if (source / n).is_dir() else source / f"{n}.py" for n in names]
    (source / "pyproject.toml").write_text('[project]\nrequires-python = ">=3.11"\n')
    lines = program(stubs)
    (root / "use.py").write_text("\n".join(lines))
    wanted, modules = revealed(root, stubs), [importable(source, each) for each in packages]
    command = ["truestub", "annotate", "--no-cache", "--from-stubs", stubs, *packages]
    subprocess.run(command, cwd=source, check=True, capture_output=True)
    again = subprocess.run([*command, "--check"], cwd=source, capture_output=True).returncode
    shutil.move(stubs, root / "gone")
    found = revealed(root, source)
    others = [line for line, text in wanted.items() if found.get(line) != text]
    for line in others if shows else ():
        print(f"  {lines[line - 1]}\n    stub:   {wanted[line]}\n    source: {found.get(line)}")
    broken = sum(len(m - importable(source, p)) for m, p in zip(modules, packages, strict=True))
    return Counter(names=len(wanted), same=len(wanted) - len(others), broken=broken, again=again)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--show", action="store_true", help="list the names that differ")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the results")
    parser.add_argument("samples", nargs="*", default=SAMPLES)
    options = parser.parse_args()
    for sample in options.samples:
        with tempfile.TemporaryDirectory() as folder:
            tally = measure(sample, Path(folder).resolve(), options.show)
            if options.keep:
                shutil.copytree(folder, options.keep / sample.partition("=")[0])
        print(
            f"{sample.partition(':')[0]}: {tally['same']} of {tally['names']} names have the same "
            f"type; broken {tally['broken']}; a second run exits {tally['again']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
