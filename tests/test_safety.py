"""Bad input is named, files stay whole, and only signatures and imports change."""

import ast
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from truestub.emit.proof import prove
from truestub.project.errors import InputError
from truestub.project.source import MAX_BYTES, Source
from truestub.project.writing import replace_file

BARE = "def one():\n    return 1\n"
TYPED = "def one() -> int:\n    return 1\n"

BEFORE = """\
# café
import os


class Menu:
    def dish(self, é="é"):  # crème
        return [os.getcwd().strip() for _ in "é"]

    def closed(self, {long}):
        raise OSError
"""
AFTER = """\
# café
import os
from typing import NoReturn


class Menu:
    def dish(self, é="é") -> list[str]:  # crème
        return [os.getcwd().strip() for _ in "é"]

    def closed(
        self, {long}
    ) -> NoReturn:
        raise OSError
"""
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "two spaces": lambda text: text.replace("    ", "  ").encode(),
    "latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "no final newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_file_stays_as_it_was_saved(project, save):
    path = project.write("m.py", save(BEFORE.format(long="x" * 60)))
    path.chmod(0o751)
    assert project.run().returncode == 0
    assert path.read_bytes() == save(AFTER.format(long="x" * 60))
    assert path.stat().st_mode & 0o777 == 0o751


BAD_FILES = {
    "syntax": (b"def f(:\n", "syntax-error", 1),
    "syntax in a typed body": (b"\ndef f() -> int:\n    x = = 1\n", "syntax-error", 3),
    "syntax beside work": (b"\ndef f() -> int:\n    x = = 1\ndef g(): pass\n", "syntax-error", 3),
    "python 2": (b"try: pass\nexcept A, b: print b\n", "syntax-error", 2),
    "null byte": (b"x = 1\0\n", "syntax-error", 1),
    "undecodable": (b"\n\nx = '\xe9'\n", "undecodable", 3),
    "unknown coding": (b"# coding: klingon\n", "undecodable", 1),
    "utf-16": ("x = 1\n".encode("utf-16"), "undecodable", 1),
    "brackets": (b"x = " + b"(" * 300 + b")" * 300, "too-deep", 1),
    "chain": (b"def f():\n    return " + b"1 + " * 100_000 + b"1", "too-deep", 1),
    "size": (b"#" * (MAX_BYTES + 1), "too-large", 1),
}
if sys.version_info < (3, 12):
    BAD_FILES["newer"] = (b"def first[T](items: list[T]): pass\n", "newer-syntax", 1)


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_and_the_others_go_on(project, name):
    content, code, line = BAD_FILES[name]
    path = project.write("bad.py", content)
    project.write("good.py", BARE)
    run = project.run()
    assert run.returncode == 2
    assert run.stderr.startswith(f"bad.py:{line}: error: ")
    assert run.stderr.endswith(f"[{code}]\n")
    assert (path.read_bytes(), project.read("good.py")) == (content, TYPED)


def test_code_at_the_stated_nesting_limit_is_annotated(project):
    branches = "".join(f"    elif x == {n}:\n        return {n}\n" for n in range(1, 1000))
    calls = "".join(f"def f{n}():\n    return f{n + 1}()\n" for n in range(200))
    project.write("a.py", f"def pick(x):\n    if x == 0:\n        return 0\n{branches}")
    project.write("b.py", "def total():\n    return " + "1 + " * 1000 + "1\n")
    project.write("c.py", f"{calls}def f200():\n    return 1\n")
    found = project.annotations()
    assert (found["a.pick"], found["b.total"], found["c.f0"]) == ("int | None", "int", "int")


def test_special_files_and_dangling_links_are_named(project):
    os.mkfifo(project.root / "pipe.py")
    (project.root / "dangling.py").symlink_to("nowhere.py")
    project.write("notes.txt", BARE)
    errors = project.report(".", "notes.txt")["errors"]
    assert {each["path"]: each["code"] for each in errors} == {
        "dangling.py": "unreadable",
        "notes.txt": "not-python",
        "pipe.py": "unreadable",
    }


def test_a_symlink_stays_a_symlink(project, tmp_path):
    outside = tmp_path / "outside.py"
    outside.write_text(BARE)
    project.write("real.py", BARE)
    links = [project.root / "in.py", project.root / "out.py"]
    links[0].symlink_to("real.py")
    links[1].symlink_to(outside)
    assert project.annotations() == {"real.one": "int"}
    assert project.annotations("out.py") == {"out.one": "int"}
    assert [(link.is_symlink(), link.read_text()) for link in links] == [(True, TYPED)] * 2


def test_a_read_only_file_is_refused():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        path = Path(folder, "m.py")
        path.write_text(BARE)
        path.chmod(0o444)
        program = f"""
import os, pathlib
from truestub.project.writing import replace_file
if os.getuid() == 0:  # Nothing is read-only to root.
    os.setuid(65534)
replace_file(pathlib.Path({str(path)!r}), {BARE.encode()!r}, b"new")
"""
        run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert f"{path}:1: the file is read-only" in run.stderr
        assert path.read_text() == BARE


def test_a_file_that_changed_meanwhile_is_kept(project):
    path = project.write("m.py", "# saved from the editor\n")
    with pytest.raises(InputError, match="changed during the run"):
        replace_file(path, BARE.encode(), TYPED.encode())
    assert project.read("m.py") == "# saved from the editor\n"
    assert sorted(os.listdir(project.root)) == ["m.py", "pyproject.toml"]


@pytest.mark.parametrize("engine", ["syntax", "pyrefly"])
def test_a_full_disk_leaves_the_file_whole(project, engine):
    content = "# padding\n" * 1000 + BARE + "def two(x: str):\n    return x[0:1][0].split\n"
    project.write("m.py", content)
    run = project.run(
        f"--engine={engine}",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert (run.returncode, project.read("m.py")) == (2, content)
    assert "File too large" in run.stderr
    assert sorted(os.listdir(project.root)) == ["m.py", "pyproject.toml"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_every_file_whole(project, number):
    padding = "x = [1, 2, 3]\n" * 300
    paths = [project.write(f"m{n:03}.py", padding + BARE) for n in range(300)]
    # A shell starts a background job with SIGINT ignored, and the command would inherit that.
    options = {"cwd": project.root, "preexec_fn": lambda: signal.signal(number, signal.SIG_DFL)}
    with subprocess.Popen(project.command(), stderr=subprocess.PIPE, **options) as process:
        while "->" not in paths[0].read_text() and process.poll() is None:
            time.sleep(0.001)
        process.send_signal(number)
        assert b"interrupted" in process.communicate()[1]
    assert process.returncode == 130
    assert {path.read_text().removeprefix(padding) for path in paths} == {BARE, TYPED}
    assert len(os.listdir(project.root)) == 301


ORIGINAL = '"""Doc."""\nimport os\n@mark\ndef f(x=1):\n    return x\n'
GOOD = ORIGINAL.replace("x=1)", "x=1) -> int")


@pytest.mark.parametrize(
    "rewritten",
    [
        ORIGINAL,
        GOOD.replace("x=1", "x=2"),
        GOOD.replace("x=1", "x=True"),
        GOOD.replace("x=1", "x: int = 1"),
        GOOD.replace("@mark", "@other"),
        GOOD.replace("return x", "return -x"),
        GOOD.replace("import os\n", ""),
        GOOD.replace("-> int", "-> ("),
        GOOD.replace("import os", "import os\nfrom __future__ import annotations"),
        GOOD.replace("import os", "import os\nif TYPE_CHECKING:\n    x = 1"),
        f"import sys\n{GOOD}",
        f"{GOOD}print()\n",
    ],
)
def test_the_proof_rejects_any_other_change(rewritten):
    def check(text):
        old, new = (Source(Path("m.py"), each.encode()) for each in (ORIGINAL, text))
        prove(old, ast.parse(ORIGINAL), new, annotations=1)

    check(GOOD.replace("import os", "import os, sys\nif TYPE_CHECKING:\n    from a import B"))
    with pytest.raises(InputError, match="was not written"):
        check(rewritten)
