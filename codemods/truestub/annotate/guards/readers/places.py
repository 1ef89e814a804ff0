"""Find the places where code uses a word, each with the syntax around it."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from truestub.annotate.guards.readers.files import passes
from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import (
    FunctionNode,
    default_of,
    dotted,
    end_position,
    first_line,
    position,
)
from truestub.project.source import last_line, occurrences

_CALLABLE = re.compile(r"(?i), .*(?:func|method|callable|property|types)")


class Place(NamedTuple):
    scope: Scope  # The one in which the node runs.
    node: ast.AST
    above: Place | None

    @property
    def parent(self) -> Place:
        assert self.above is not None
        return self.above

    def ancestors(self) -> Iterator[Place]:
        place = self.above
        while place is not None:
            yield place
            place = place.above


def places(scope: Scope, word: str, before: bytes = b"", called: bool = True) -> Iterator[Place]:
    """The names, attributes and imports with that word. Calls of it count if `called`."""
    source = scope.module.source
    text = source.data if isinstance(scope, Module) else source.segment(scope.node)
    start = 0 if isinstance(scope, Module) else source.start(scope.node)
    ends: Iterable[int]
    if isinstance(scope, Function):
        found = occurrences(text, word.encode(), before)
        ends = (end for end in found if called or text[end : end + 1] != b"(")
    else:
        ends = passes(text, word, called, before)
    for end in (start + each for each in ends):
        line = source.line_at(end - 1)
        place = _descend(scope, (line, end - 1 - source.line_start(line)))
        match place.node:
            case ast.Name(name) | ast.Attribute(_, name) | ast.alias(name) if name == word:
                yield place


def _descend(scope: Scope, spot: tuple[int, int]) -> Place:
    # The statements of a block are left out of the chain, so that a long file costs no more.
    inner = scope.module.scope_at(spot[0])
    while inner.parent and inner is not scope and spot < position(inner.node.body[0]):
        inner = inner.parent  # A header runs in the scope around it.
    place = Place(inner, inner.node, None)
    child: ast.AST | None = _statement(inner.node.body, spot)
    while child is not None:
        place = Place(inner, child, place)
        child = _child(child, spot)
    return place


def _statement(block: Sequence[ast.stmt], spot: tuple[int, int]) -> ast.stmt | None:
    number = bisect.bisect_right(block, spot, key=end_position)
    return block[number] if number < len(block) and first_line(block[number]) <= spot[0] else None


def _child(node: ast.AST, spot: tuple[int, int]) -> ast.AST | None:
    children: Iterable[ast.AST]
    if isinstance(node, FunctionNode):
        children = node.decorator_list if spot[0] < node.lineno else [node.args]
    elif isinstance(node, ast.ClassDef):
        children = (*node.decorator_list, *node.bases, *node.keywords)
    elif isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        items = node.values if isinstance(node, ast.Dict) else node.elts
        number = bisect.bisect_right(items, spot, key=end_position)
        children = items[number : number + 1]
    else:
        children = ast.iter_child_nodes(node)
    for each in children:
        if isinstance(each, ast.stmt):
            if first_line(each) <= spot[0] <= last_line(each) and spot < end_position(each):
                return each
        elif isinstance(each, ast.expr | ast.arg | ast.keyword | ast.alias):
            if position(each) <= spot < end_position(each):
                return each
        elif _child(each, spot):  # Such as a comprehension's clause, which has no position.
            return each
    return None


def is_ruled_out(place: Place, is_unwrapped: bool) -> bool:
    """Whether a test around it shows that the name is no function, nor any wrapper of one."""
    inner = place
    for outer in place.ancestors():
        match outer.node:
            case ast.If(ast.Call(head, [ast.Name(name), *kinds]), body) if inner.node in body:
                words = {(dotted(each) or "").rpartition(".")[2] for each in (head, *kinds)}
                is_class = words in ({"isclass"}, {"isinstance", "type"})
                is_other = "isinstance" in words and not _CALLABLE.search(
                    ast.unparse(outer.node.test)
                )
                if name == dotted(place.node) and (is_class or (is_unwrapped and is_other)):
                    return True
        inner = outer
    return False


def markers(place: Place) -> Iterator[ast.Call]:
    """The calls such as `Depends()`, which with no argument take the class that is annotated."""
    above, found = place.parent, list[ast.expr | None]()
    if isinstance(above.node, ast.arg):
        header = above.parent.parent.node
        found = [default_of(header, above.node)] if isinstance(header, FunctionNode) else []
    elif isinstance(above.node, ast.Tuple) and isinstance(
        outer := above.parent.node, ast.Subscript
    ):
        found += above.node.elts[1:] if (dotted(outer.value) or "").endswith("Annotated") else ()
    return (each for each in found if isinstance(each, ast.Call) and not each.args)
