"""Find the annotations that have typeshed's `Incomplete` in them, and take them out."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from truestub.emit.proof import prove
from truestub.index.syntax import FunctionNode, dotted, parameters
from truestub.project.source import Source, Splice, last_line

HOME, INCOMPLETE = "_typeshed", "Incomplete"
_IMPORT = re.compile(rb"\bfrom _typeshed import (?:\([^)]*|.*)\bIncomplete\b(?! as )")
_QUALIFIED = b"_typeshed.Incomplete"
_AHEAD = re.compile(rb"(?:[ \t]*(?:->|:))[ \t]*\Z")


class Key(NamedTuple):
    """A site, in terms that hold with or without its annotation."""

    line: int  # Of the `def` or the assignment.
    name: str
    parameter: str | None = None


class Placeholder(NamedTuple):
    key: Key
    annotation: ast.expr
    is_removable: bool = True


def may_have_placeholders(data: bytes) -> bool:
    return HOME.encode() in data and (_QUALIFIED in data or bool(_IMPORT.search(data)))


def is_placeholder(source: Source, annotation: ast.expr) -> bool:
    if INCOMPLETE.encode() not in source.segment(annotation):
        return False
    wanted = {_QUALIFIED.decode(), *[INCOMPLETE] * bool(_IMPORT.search(source.data))}
    return any(dotted(each) in wanted for each in ast.walk(_unquoted(annotation)))


def find_placeholders(source: Source, tree: ast.Module) -> list[Placeholder]:
    every = _annotations(tree) if may_have_placeholders(source.data) else ()
    return [each for each in every if is_placeholder(source, each.annotation)]


def without_placeholders(source: Source) -> tuple[bytes, dict[Key, str]]:
    """The file's bytes with every line where it was, and the annotations that were taken out."""
    if not may_have_placeholders(source.data):
        return source.raw, {}
    splices, removed = [], {}
    for key, annotation, is_removable in find_placeholders(source, source.parse()):
        start = source.start(annotation)
        ahead = _AHEAD.search(source.data, source.line_start(annotation.lineno), start)
        is_alone = key not in removed and last_line(annotation) == annotation.lineno
        if ahead and is_removable and is_alone and ahead.start() > source.line_start(key.line):
            if ahead.start() > source.line_start(annotation.lineno):
                splices.append(Splice(ahead.start(), source.end(annotation), ""))
                removed[key] = source.segment(annotation).decode()
    bare = Source(source.path, source.encode(source.spliced(splices)))
    prove(bare, bare.parse(), source, len(removed))
    return bare.raw, removed


def fills(new: str, old: str) -> bool:
    """Whether an annotation is the old one with a type for some `Incomplete`."""
    trees = [_unquoted(ast.parse(each, mode="eval").body) for each in (new, old)]
    return ast.dump(trees[0]) != ast.dump(trees[1]) and _matches(*trees)


def _matches(new: object, old: object) -> bool:
    if isinstance(old, ast.expr) and _is_incomplete(old):
        return True
    if isinstance(old, ast.BinOp) and isinstance(new, ast.expr):
        known = [each for each in _members(old) if not _is_incomplete(each)]
        is_open = len(known) < len(_members(old)) or len(known) == len(_members(new))
        return is_open and all(any(_matches(n, o) for n in _members(new)) for o in known)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_matches, new, old))
    if isinstance(old, ast.AST) and type(old) is type(new):
        return all(_matches(getattr(new, name), getattr(old, name)) for name in old._fields)
    return old == new


def _is_incomplete(node: ast.expr) -> bool:
    return dotted(node) in (INCOMPLETE, _QUALIFIED.decode())


def _members(node: ast.expr) -> list[ast.expr]:
    return [*_members(node.left), *_members(node.right)] if isinstance(node, ast.BinOp) else [node]


def _unquoted(node: ast.expr) -> ast.expr:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            return ast.parse(node.value, mode="eval").body
        except (SyntaxError, ValueError):
            pass
    return node


def _annotations(tree: ast.Module) -> Iterator[Placeholder]:
    fields: set[ast.AST] = set()  # Without its annotation, such a variable may be no field.
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and node.decorator_list:
            fields.update(node.body)
        elif isinstance(node, FunctionNode):
            sites = [(each.arg, each.annotation) for each in parameters(node)]
            for name, annotation in (*sites, (None, node.returns)):
                if annotation:
                    yield Placeholder(Key(node.lineno, node.name, name), annotation)
        elif isinstance(node, ast.AnnAssign) and (target := dotted(node.target)):
            key = Key(node.target.lineno, target.rpartition(".")[2])
            is_plain = bool(node.value) and node.col_offset == node.target.col_offset
            yield Placeholder(key, node.annotation, is_plain and node not in fields)
