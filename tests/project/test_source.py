"""A file keeps its encoding and line endings, and a bad one is named."""

import sys

import pytest

from support.samples import BARE, TYPED
from truestub.project.source import MAX_BYTES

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
