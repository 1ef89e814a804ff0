"""The forms in which both commands show paths, patches and errors."""

from __future__ import annotations

import difflib
import io
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from truestub.project.errors import Failure

_ODD_BYTE = re.compile(rb'[\x00-\x1f\x7f"\\]')
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def shown(path: Path) -> str:
    """A path as the user would type it."""
    here = Path.cwd()
    is_near = path.parts[:2] == here.parts[:2] or path.is_relative_to(here)
    return Path(os.path.relpath(path) if is_near else path).as_posix()


def unified_diff(path: Path, old: bytes, new: bytes) -> bytes:
    """A patch in the file's own bytes, for `git apply` or `patch -p1`."""
    # A patch tool refuses a link, and the edit belongs to its target anyway.
    name = os.fsencode(shown(path.resolve()).lstrip("/"))
    names = _in_patch(b"a/" + name), _in_patch(b"b/" + name)
    sides = [io.BytesIO(each).readlines() for each in (old, new)]
    lines = difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1], *names)
    ending = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + ending for line in lines)


def _in_patch(name: bytes) -> bytes:
    """Quoted as git does. Without quotes, a tab marks the end of a name that has a space."""
    escaped = _ODD_BYTE.sub(lambda found: b"\\%03o" % ord(found[0]), name)
    return name + b"\t" * (b" " in name) if escaped == name else b'"%s"' % escaped


def printable(line: str) -> str:
    """As one line, which neither a terminal nor a CI runner takes for a command."""
    line = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], line)
    return inert(line)


def inert(text: str) -> str:
    """GitHub obeys a line that starts with `::`, and one that has `##[` anywhere."""
    return re.sub(r"(?<![^\r\n])([^\S\r\n]*):(?=:)", r"\1\\:", text).replace("##[", "##\\[")


def _from_repository(path: Path) -> str:
    """GitHub reads a path from there, whatever folder the step runs in."""
    path = Path(os.path.abspath(path))
    roots = [each for each in path.parents if os.path.exists(each / ".git")]
    # A submodule has a `.git` file. A folder of that name marks a repository of its own.
    own = next(
        (each for each in roots if os.path.isdir(each / ".git")), roots[-1] if roots else None
    )
    workspace = own or Path(os.environ.get("GITHUB_WORKSPACE") or Path.cwd())
    return path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else shown(path)


def github_command(level: str, path: Path, line: int, code: str, message: str) -> str:
    def escape(text: str, special: str) -> str:
        return "".join(f"%{ord(char):02X}" if char in special else char for char in text)

    file, text = escape(_from_repository(path), "%\r\n:,"), escape(message, "%\r\n")
    place = f"file={file},line={line}," if line else ""
    return f"::{level} {place}title=truestub ({code})::{text}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_failures(
    failures: Iterable[Failure], is_github: bool, out: TextIO, level: str = "error"
) -> None:
    for each in failures:
        if is_github:
            print(github_command(level, each.path, each.line, each.code, each.message), file=out)
        else:
            place = f"{shown(each.path)}:{each.line}" if each.line else "truestub"
            print(
                inert(f"{printable(place)}: {level}: {each.message} [{each.code}]"), file=sys.stderr
            )
