"""Add imports where isort and ruff would sort them."""

from __future__ import annotations

import ast
import heapq
import sys
from bisect import bisect_right
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from truestub.emit.layout import Layout
from truestub.emit.sections import (
    ImportNode,
    find_guard,
    is_future,
    leading_imports,
    line_above,
)
from truestub.index.scopes import Module
from truestub.index.syntax import FunctionNode, is_docstring
from truestub.project.source import Splice, last_line


class Need(NamedTuple):
    """An import to add: `from <module> import <name>`, or `import <module>`."""

    module: str
    name: str | None
    is_guarded: bool = False  # Under TYPE_CHECKING

    @property
    def bound(self) -> str:
        return self.name or self.module.partition(".")[0]


class _Key(NamedTuple):
    """An import's place in isort's order."""

    section: int
    is_from: bool
    closeness: int
    module: str


class ImportWriter:
    def __init__(self, module: Module, layout: Layout, first_party: Collection[str] = ()) -> None:
        self._first_party = {*first_party, module.name.partition(".")[0]}
        self._module = module
        self._source = module.source
        self._line_length = layout.line_length
        self._indent = layout.indent
        self._newline = module.source.newline(1)

    def splices(self, needs: Collection[Need], guard: str | None) -> list[Splice]:
        plain = [need for need in needs if not need.is_guarded]
        guarded = [need for need in needs if need.is_guarded]
        leading = [node for node in leading_imports(self._module) if self._stands_alone(node)]
        block = find_guard(self._module)
        splices = []
        tail: list[str] = []
        if guarded and block:
            first = block.body[0]
            margin = self._source.line(first.lineno)[: first.col_offset]
            run = _leading_run(block.body)
            splices += self._among(
                [n for n in run if self._stands_alone(n)] or run[:1], guarded, margin
            )
        elif guarded:
            tail = ["", f"if {guard}:", *self.lines(guarded, self._indent)]
        if not leading:
            lines = [*self.lines(plain, ""), *tail]
            return [*splices, *([self._at_top(lines)] if lines else [])]
        splices += self._among(leading, plain, "")
        if tail:
            splices.append(self._insert(last_line(leading[-1]) + 1, tail + self._gap(leading[-1])))
        return splices

    @cached_property
    def _is_one_per_line(self) -> bool:
        """Whether the file follows isort's `force-single-line`."""
        nodes = [node for node in leading_imports(self._module) if isinstance(node, ast.ImportFrom)]
        modules = [_from_module(node) for node in nodes if not node.names[0].asname]
        return len(set(modules)) < len(modules) and all(len(node.names) == 1 for node in nodes)

    def _stands_alone(self, node: ImportNode) -> bool:
        source = self._source
        before = source.data[source.line_start(node.lineno) : source.start(node)]
        after = source.data[source.end(node) : source.line_start(last_line(node) + 1)]
        return not before.strip() and after.lstrip()[:1] in (b"", b"#")

    def _gap(self, node: ast.stmt) -> list[str]:
        return [""] if self._source.line(last_line(node) + 1).strip() else []

    def _at_top(self, lines: list[str]) -> Splice:
        """For a file with no imports to go by: after the docstring and the header comments."""
        body = self._module.node.body
        count = int(is_docstring(body[0]))
        while is_future(body[count]) or (
            count and body[count].lineno == last_line(body[count - 1])
        ):
            count += 1
        first = body[count]
        line = line_above(self._module, first)
        blanks = 0
        while line - blanks > 1 and not self._source.line(line - blanks - 1).strip():
            blanks += 1
        is_definition = isinstance(first, FunctionNode | ast.ClassDef)
        wanted = 2 if is_definition and not self._module.is_stub else 1
        start = line - max(0, blanks - 1)
        above = [""] if count and not blanks else []
        return self._insert(start, [*above, *lines, *[""] * max(0, wanted - (line - start))])

    def _among(
        self, nodes: Sequence[ImportNode], needs: Collection[Need], margin: str
    ) -> list[Splice]:
        splices = []
        keys = [self._node_key(node) for node in nodes]
        placed: dict[int, list[Need]] = {}
        lowest = [*accumulate(reversed(keys), min)][::-1]  # From each import on.
        plain = (node for node in reversed(nodes) if not any(each.asname for each in node.names))
        twins = {} if self._is_one_per_line else {_from_module(node): node for node in plain}
        for module, group in _grouped(needs):
            twin = twins.get(module) if group[0].name else None
            if twin and self._stands_alone(twin) and (merged := self._merged(twin, group, margin)):
                splices.append(merged)
                continue
            key = self._key(module, group[0].name is not None)
            # After the last import that sorts ahead of it, which also suits an unsorted file.
            placed.setdefault(bisect_right(lowest, key), []).extend(group)
        for position, group in placed.items():
            lines = self.lines(group, margin)
            sections = sorted(self._key(need.module, True).section for need in group)
            if position and keys[position - 1].section < sections[0]:
                lines.insert(0, "")
            if position < len(nodes) and keys[position].section == sections[-1]:
                if position and keys[position - 1].section < sections[0]:
                    lines.pop(0)
                    if sections[0] == sections[-1]:
                        splices.append(
                            self._insert(line_above(self._module, nodes[position]), lines)
                        )
                        continue
            if position:
                is_new_last = position == len(nodes) and is_future(nodes[-1])
                lines += self._gap(nodes[-1]) if is_new_last else []
                splices.append(self._insert(last_line(nodes[position - 1]) + 1, lines))
            else:
                lines += [""] if keys[0].section > sections[-1] else []
                splices.append(self._insert(line_above(self._module, nodes[0]), lines))
        return splices

    def _merged(self, node: ImportNode, needs: list[Need], margin: str) -> Splice | None:
        """The file's own `from module import ...` with more names in it."""
        source = self._source
        text = source.segment(node).decode()
        if (
            "#" in text
            or "*" in text
            or source.line(last_line(node)).encode()[node.end_col_offset :].strip()
        ):
            return None  # A comment is about the names that are there now.
        # Each goes ahead of the first name that sorts after it, and the others keep their order.
        new = sorted((need.name for need in needs if need.name), key=_name_key)
        names = [*heapq.merge(map(ast.unparse, node.names), new, key=_name_key)]
        is_exploded = text.rstrip(") \t\r\n").endswith(",")
        lines = self.from_lines(needs[0].module, names, margin, is_exploded)
        return Splice(
            source.start(node), source.end(node), self._newline.join(lines).removeprefix(margin)
        )

    def lines(self, needs: Collection[Need], margin: str) -> list[str]:
        groups = sorted(_grouped(needs), key=lambda item: self._key(item[0], bool(item[1][0].name)))
        lines: list[str] = []
        section = None
        for module, group in groups:
            if section not in (None, self._key(module, True).section):
                lines.append("")
            section = self._key(module, True).section
            names = sorted((need.name for need in group if need.name), key=_name_key)
            if not names:
                lines.append(f"{margin}import {module}")
            for part in [[name] for name in names] if self._is_one_per_line else [names]:
                lines += self.from_lines(module, part, margin) if part else []
        return lines

    def from_lines(
        self, module: str, names: list[str], margin: str, explode: bool = False
    ) -> list[str]:
        head = f"{margin}from {module} import "
        line = head + ", ".join(names)
        if not explode and len(line.expandtabs(4)) <= self._line_length:
            return [line]
        return [f"{head}(", *(f"{margin}{self._indent}{name}," for name in names), f"{margin})"]

    def _insert(self, line: int, lines: list[str]) -> Splice:
        offset = self._source.line_start(line)
        is_unended = offset > 0 and self._source.data[offset - 1] not in b"\r\n"
        text = "".join(each + self._newline for each in ["", *lines][not is_unended :])
        return Splice(offset, offset, text)

    def _node_key(self, node: ImportNode) -> _Key:
        module = _from_module(node)
        return self._key(module or node.names[0].name, module is not None)

    def _key(self, module: str, is_from: bool) -> _Key:
        top = module.partition(".")[0]
        if top == "__future__":
            section = 0
        elif top in sys.stdlib_module_names:
            section = 1
        else:
            section = 4 if not top else 3 if top in self._first_party else 2
        bare = module.lstrip(".")
        return _Key(section, is_from, len(bare) - len(module), bare.lower())


def _leading_run(block: list[ast.stmt]) -> list[ImportNode]:
    run = []
    for node in block:
        if not isinstance(node, ImportNode):
            break
        run.append(node)
    return run


def _from_module(node: ImportNode) -> str | None:
    return "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else None


def _grouped(needs: Collection[Need]) -> list[tuple[str, list[Need]]]:
    """The needs by statement."""
    groups: dict[tuple[str, bool], list[Need]] = {}
    for need in sorted(needs, key=lambda need: (need.module, need.name or "")):
        groups.setdefault((need.module, need.name is None), []).append(need)
    return [(module, group) for (module, _), group in groups.items()]


def _name_key(name: str) -> tuple[int, str]:
    """Constants, then classes, then the rest."""
    first = name.split()[0]
    return (
        0 if first.isupper() and len(first) > 1 else 1 if first[0].isupper() else 2,
        name.lower(),
    )
