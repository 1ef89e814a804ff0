"""What `pytest.mark.parametrize` passes to a test's parameter."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter
from truestub.index.syntax import dotted
from truestub.model.evidence import Evidence


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    for scope in (function, function.owner) if function.owner else (function,):
        for node in scope.node.decorator_list:
            for value in _values(node, subject.name):
                yield from map(subject.at_least, subject.arrivals.sources(scope.parent, value))


def _values(decorator: ast.expr, name: str) -> Iterator[ast.expr]:
    match decorator:
        case ast.Call(head, [written, ast.List(rows) | ast.Tuple(rows), *_]) if _is(
            head, "parametrize"
        ):
            parts = (getattr(each, "value", "") for each in getattr(written, "elts", [written]))
            names = " ".join(map(str, parts)).replace(",", " ").split()
            is_bare = len(names) == 1 and isinstance(written, ast.Constant)
            for row in rows if name in names else ():
                if isinstance(row, ast.Call) and _is(row.func, "param"):
                    cells = row.args
                else:
                    cells = [row] if is_bare else getattr(row, "elts", [])
                yield from cells[names.index(name) :][:1]


def _is(node: ast.expr, name: str) -> bool:
    return (dotted(node) or "").rpartition(".")[2] == name
