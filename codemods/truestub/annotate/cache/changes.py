"""Compare two versions of a module, function by function and statement by statement."""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from truestub.annotate.guards.comments import file_opts_out
from truestub.annotate.guards.readers.known import may_read
from truestub.annotate.guards.readers.unseen import BUILD_FILES
from truestub.annotate.infer.finishing import generator_habit
from truestub.annotate.infer.slots import SETS_ANY
from truestub.index.scopes import Class, Function, Module, Scope
from truestub.index.survey import LISTED, Inheritance, class_aliases, outline
from truestub.index.syntax import first_line, is_docstring
from truestub.project.source import last_line

_SIMPLE = ast.Import | ast.ImportFrom | ast.Assign | ast.AnnAssign | ast.Pass
_IMPORTED_PACKAGE = re.compile(rb"(?m)^[ \t]*(?:from (\w+)[ .]|import (\w+)\.)")


class FarReachingError(Exception):
    """What an edit may have changed cannot be bounded, so the run starts from scratch."""


class Part(NamedTuple):
    """A statement of a module or a class. Of a class statement, only the header."""

    scope: Module | Class
    node: ast.stmt
    text: bytes
    defines: Scope | None


def changed_parts(
    old: Module, new: Module, inheritance: Inheritance
) -> tuple[list[Part], list[Part]]:
    """Those that only the old version has, and those that only the new one has."""
    if new.path.name in BUILD_FILES:
        raise FarReachingError
    if _whole_file_facts(old, inheritance) != _whole_file_facts(new, inheritance):
        raise FarReachingError
    before, after = list(_parts(old)), list(_parts(new))
    common = Counter(map(_key, before)) & Counter(map(_key, after))
    (kept, gone), (still, come) = _split(before, common), _split(after, common)
    if kept != still:
        raise FarReachingError
    for part in (*gone, *come):
        is_plain = isinstance(part.node, _SIMPLE) and b"__" not in part.text.partition(b"=")[0]
        if not (isinstance(part.defines, Function) or is_docstring(part.node) or is_plain):
            raise FarReachingError
    return gone, come


def imported_packages(text: bytes) -> set[str]:
    return {(first or second).decode() for first, second in _IMPORTED_PACKAGE.findall(text)}


def _whole_file_facts(module: Module, inheritance: Inheritance) -> object:
    """What the analysis reads from a file's text as a whole."""
    text = module.source.data
    classes = (each for each in module.children if isinstance(each, Class))
    # Without a `self`, the name of a method's receiver is told by how often the class uses it.
    selfless = [
        t for t in (module.source.segment(each.node) for each in classes) if b"(self" not in t
    ]
    return (
        module.source.encoding,
        module.exports,
        [module.source.segment(each.node) for each in module.names.bindings.get("__all__", ())],
        outline(text),
        may_read(text),
        class_aliases(text, inheritance),
        generator_habit(text),
        file_opts_out(module),
        SETS_ANY.findall(text),
        LISTED.findall(text),
        [each for each in selfless if b"def " in each],
    )


def _parts(scope: Module | Class) -> Iterator[Part]:
    source = scope.module.source
    children: dict[ast.stmt, Class | Function] = {each.node: each for each in scope.children}
    for node in scope.node.body:
        child, last = children.get(node), last_line(node)
        if isinstance(child, Class):
            arguments = (*child.node.bases, *(each.value for each in child.node.keywords))
            last = max(map(last_line, arguments), default=node.lineno)
        text = source.data[source.line_start(first_line(node)) : source.line_start(last + 1)]
        yield Part(scope, node, text.rstrip(), child)
        if isinstance(child, Class):
            yield from _parts(child)


def _key(part: Part) -> tuple[object, bytes]:
    return part.scope.ref, part.text


def _split(
    parts: list[Part], common: Counter[tuple[object, bytes]]
) -> tuple[list[object], list[Part]]:
    """The keys of the common parts, in order, and the other parts."""
    left, kept, others = common.copy(), list[object](), []
    for part in parts:
        left[_key(part)] -= 1
        if left[_key(part)] >= 0:
            kept.append(_key(part))
        else:
            others.append(part)
    return kept, others
