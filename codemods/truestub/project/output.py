"""The forms in which both commands show paths, patches and errors."""

from __future__ import annotations

import difflib
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from truestub.project.errors import Failure


def shown(path: Path) -> str:
    """A path as the user would type it."""
    here = Path.cwd()
    is_near = path.parts[:2] == here.parts[:2] or path.is_relative_to(here)
    return Path(os.path.relpath(path) if is_near else path).as_posix()


def unified_diff(path: Path, old: bytes, new: bytes) -> bytes:
    """A patch in the file's own bytes, for `git apply` or `patch -p1`."""
    # A patch tool refuses a link, and the edit belongs to its target anyway.
    name = os.fsencode(shown(path.resolve()).lstrip("/")) + b"\t" * (" " in shown(path))
    sides = [io.BytesIO(each).readlines() for each in (old, new)]
    lines = difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1], b"a/" + name, b"b/" + name)
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)


def github_command(level: str, path: Path, line: int, code: str, message: str) -> str:
    def escape(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    file, text = escape(shown(path), "%\r\n:,"), escape(message, "%\r\n")
    place = f"file={file},line={line}," if line else ""
    return f"::{level} {place}title=truestub ({code})::{text}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_failures(failures: Iterable[Failure], is_github: bool, out: TextIO) -> None:
    for each in failures:
        if is_github:
            print(github_command("error", each.path, each.line, each.code, each.message), file=out)
        else:
            place = f"{shown(each.path)}:{each.line}" if each.line else "truestub"
            print(f"{place}: error: {each.message} [{each.code}]", file=sys.stderr)
