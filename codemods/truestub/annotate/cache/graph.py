"""Who has read whom in a run, by outermost function and by variable, under names that last."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from truestub.annotate.infer.memo import Memo
from truestub.index.scopes import Function
from truestub.model.names import Name
from truestub.model.sites import Site, SiteKind

BODY, ANNOTATION, VARIABLE = "body", "annotation", "variable"


class Node(NamedTuple):
    kind: str
    file: str
    qualname: str

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]


def body_of(function: Function) -> Node:
    return Node(BODY, function.ref.file, (function.outermost or function).qualname)


def bodies_around(function: Name) -> Iterator[Node]:
    """One of these is its outermost function's."""
    parts = function.qualname.split(".")
    return (Node(BODY, function.file, ".".join(parts[: n + 1])) for n in range(len(parts)))


class Graph:
    def __init__(self) -> None:
        self.readers: defaultdict[Node, set[Node]] = defaultdict(set)
        self.order_dependent: set[Node] = set()

    def add(self, memo: Memo) -> None:
        node = cache(_node)
        for owner, readers in memo.readers.items():
            if read := node(owner):
                self.readers[read].update(filter(None, map(node, readers)))
        self.order_dependent.update(filter(None, map(node, memo.order_dependent)))

    def outdated_by(self, seeds: Iterable[Node]) -> set[Node]:
        """All that rests on these, and all that shares with that a value found at a certain step.

        An answer of pyrefly's comes when it is first asked for, so its readers go together.
        """
        inputs = defaultdict(list)
        for read, readers in self.readers.items():
            for reader in readers:
                inputs[reader].append(read)
        outdated: set[Node] = set()
        below: set[Node] = set()
        new = set(seeds)
        while new:
            added = _spread(new, self.readers, outdated)
            new = (_spread(added, inputs, below) & self.order_dependent) - outdated
        return outdated

    def to_data(self) -> Any:
        nodes = sorted(self.order_dependent.union(self.readers, *self.readers.values()))
        number = {node: position for position, node in enumerate(nodes)}
        return [
            (*node, node in self.order_dependent, [number[e] for e in self.readers.get(node, ())])
            for node in nodes
        ]

    @classmethod
    def from_data(cls, rows: Any) -> Graph:
        graph, nodes = cls(), [Node(*row[:3]) for row in rows]
        for node, (*_, is_order_dependent, readers) in zip(nodes, rows, strict=True):
            graph.readers[node] = {nodes[each] for each in readers}
            if is_order_dependent:
                graph.order_dependent.add(node)
        return graph


def _node(owner: Hashable) -> Node | None:
    if isinstance(owner, Function):
        return body_of(owner)
    if not isinstance(owner, Site):
        return None
    if owner.kind in (SiteKind.RESULT, SiteKind.PARAMETER):
        return Node(ANNOTATION, owner.owner.file, owner.owner.qualname)
    return Node(VARIABLE, owner.owner.file, f"{owner.owner.qualname}.{owner.name}")


def _spread(start: set[Node], edges: Mapping[Node, Iterable[Node]], seen: set[Node]) -> set[Node]:
    """Add to `seen` all that can be reached, and give what was not there yet."""
    found = list(start - seen)
    seen.update(found)
    for node in found:
        new = [each for each in edges.get(node, ()) if each not in seen]
        seen.update(new)
        found += new
    return set(found)
