"""A scratch view of the project: links to the user's files, with our probed copies laid over."""

from __future__ import annotations

import ast
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from truestub.emit.header import find_header
from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import end_position, position
from truestub.project.source import Splice

_MARK = re.compile(rb"reveal_type\(\( # truestub probe (\d+)\n")


def probed_text(
    module: Module,
    edits: Sequence[Splice],
    probes: Sequence[tuple[Function, ast.expr]],
    doubts: Collection[ast.expr],
) -> tuple[bytes, dict[int, int]]:
    """The module with its edits and probes, and the number of the probe on each line."""
    source = module.source
    # A call to a function that does not exist is of unknown type, whatever its argument.
    wrappers = [(node, "truestub_doubts(", ")") for node in doubts]
    for number, (_, node) in enumerate(probes):
        wrappers.append((node, f"(\nreveal_type(( # truestub probe {number}\n", ")))"))
    splices: list[Splice] = []
    for node, opening, closing in sorted(wrappers, key=_outermost_first):
        start, end = source.start(node), source.end(node)
        splices += (Splice(start, start, opening), Splice(end, end, closing))
    cuts = list(_needless_bodies(module, {function for function, _ in probes}))
    kept = [each for each in edits if not any(cut.start < each.start < cut.end for cut in cuts)]
    text = source.spliced([*kept, *splices, *cuts]).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    lines: dict[int, int] = {}
    line, offset = 1, 0
    for mark in _MARK.finditer(text):
        line += text.count(b"\n", offset, mark.start())
        offset = mark.start()
        lines[line] = int(mark[1])
    return text, lines


def _outermost_first(wrapper: tuple[ast.expr, str, str]) -> tuple[object, ...]:
    node, opening, _ = wrapper
    return (position(node), [-number for number in end_position(node)], opening)


def _needless_bodies(scope: Scope, probed: set[Function]) -> Iterator[Splice]:
    """Cuts for the bodies that tell pyrefly nothing that we ask about. They halve its work."""
    source = scope.module.source
    for child in scope.children:
        if not isinstance(child, Function):
            yield from _needless_bodies(child, probed)
        elif probed.isdisjoint((child, *child.descendants())):
            declares_attributes = child.owner is not None and child.names.attributes
            if not declares_attributes and not (child.is_async and child.yields):
                start = find_header(source, child.node).colon + 1
                yield Splice(start, source.end(child.node), " pass")


class Mirror:
    """Mirrors the folder `top` at `folder`. Nothing is ever written through a link."""

    def __init__(self, top: Path, folder: Path) -> None:
        self._top = top
        self._folder = folder
        self._real: set[Path] = set()
        self._contents: dict[Path, bytes] = {}
        self._open(top)

    def place(self, path: Path) -> Path:
        return self._folder / path.relative_to(self._top)

    def write(self, path: Path, content: bytes) -> Path:
        place = self.place(path)
        place = place if place.suffix == ".py" else place.with_name(f"{place.name}_script.py")
        if self._contents.get(path) != content:
            self._contents[path] = content
            self._open(path.parent)
            place.unlink(missing_ok=True)
            with place.open("xb") as stream:
                stream.write(content)
        return place

    def _open(self, folder: Path) -> None:
        """Turn the link to a folder into a real folder of links."""
        if folder in self._real:
            return
        place = self.place(folder)
        if folder != self._top:
            self._open(folder.parent)
            if place.is_symlink():
                place.unlink()
        place.mkdir(exist_ok=True)
        self._real.add(folder)
        with os.scandir(folder) as entries:
            for entry in entries:
                is_folder = entry.is_dir() and entry.name.replace("-", "_").isidentifier()
                if is_folder or entry.name.endswith((".py", ".pyi", "py.typed")):
                    _link(entry.path, place / entry.name, is_folder)


def _link(target: str, link: Path, is_folder: bool) -> None:
    if link.exists():
        return
    try:
        link.symlink_to(target, target_is_directory=is_folder)
    except OSError:  # Windows allows links only to some users.
        if is_folder:
            shutil.copytree(target, link, ignore=_not_python, ignore_dangling_symlinks=True)
        else:
            shutil.copyfile(target, link)


def _not_python(folder: str, names: list[str]) -> list[str]:
    others = (name for name in names if not name.endswith((".py", ".pyi", "py.typed")))
    return [name for name in others if not os.path.isdir(os.path.join(folder, name))]
