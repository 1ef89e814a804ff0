"""Rank the open sites by the number of other open sites that take their values from them."""

from __future__ import annotations

import ast
import contextlib
import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from truestub.annotate.coverage import is_typed, signature_sites
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.pyrefly.doubts import sources
from truestub.annotate.usage.callers import bind
from truestub.annotate.variables.candidates import Candidate
from truestub.annotate.verify.inputs import Input, Inputs, Role, Written, results_of
from truestub.index.scopes import Function, Module, Scope
from truestub.index.syntax import own_nodes
from truestub.model.types import ClassOf
from truestub.project.progress import Progress

MOST_LEVERS = 10
_MOST_FOLLOWED = 200  # Following every site to the end would take quadratic time.


class Lever(NamedTuple):
    settles: int
    path: Path
    line: int
    symbol: str
    kind: str  # "result", "parameter" or "variable".
    parameter: str | None = None


def levers(
    evaluator: Evaluator, variables: Mapping[Module, Sequence[Candidate]], progress: Progress
) -> list[Lever]:
    """`variables` has each module, with its variables that need an annotation."""
    sites = {
        key: site
        for module, own in variables.items()
        for key, site in _open(evaluator, module, own)
    }
    inputs, fed = Inputs(evaluator), defaultdict[Input, set[Input]](set)
    for module in progress.over("Following values", list(variables)):
        with contextlib.suppress(RecursionError):
            for site, scope, nodes in _flows(evaluator, module, variables[module]):
                for source in inputs.of(scope, nodes, is_loose=False) if site in sites else ():
                    if source in sites and source != site:
                        fed[source].add(site)

    def near(site: Input) -> int:
        return sum(1 + len(fed.get(each, ())) for each in fed[site])

    followed = heapq.nlargest(_MOST_FOLLOWED, sorted(fed, key=lambda e: sites[e][:5]), key=near)
    return best(sites[each]._replace(settles=_reach(fed, each)) for each in followed)


def best(found: Iterable[Lever]) -> list[Lever]:
    return sorted(found, key=lambda e: (-e.settles, e.path, e.line, e.parameter or ""))[
        :MOST_LEVERS
    ]


def _open(
    evaluator: Evaluator, module: Module, variables: Sequence[Candidate]
) -> Iterator[tuple[Input, Lever]]:
    for function in (each for each in module.functions if not evaluator.traits.is_overloaded(each)):
        place = (0, module.path, function.node.lineno, function.fullname)
        for name, annotation in signature_sites(function):
            if not is_typed(module, annotation) and (name or results_of(function)):
                kind = "parameter" if name else "result"
                yield Input(function, name or Role.RESULT), Lever(*place, kind, name)
    for each in variables:
        line = each.write.node.lineno
        yield _variable(each), Lever(0, module.path, line, each.place.fullname, "variable")


def _variable(candidate: Candidate) -> Input:
    write = candidate.write
    return Input(Written(write.scope, write.node.lineno, candidate.slot.name), Role.VALUE)


def _flows(
    evaluator: Evaluator, module: Module, variables: Sequence[Candidate]
) -> Iterator[tuple[Input, Scope, Sequence[ast.AST]]]:
    """Each site, with the expressions whose values get there."""
    for function in module.functions:
        yield Input(function, Role.RESULT), function, results_of(function)
    for each in variables:
        yield from ((_variable(each), w.scope, list(sources(w))) for w in each.slot.writes)
    for scope in (module, *module.descendants()):
        for call in (each for each in own_nodes(scope.node.body) if isinstance(each, ast.Call)):
            if called := _called(evaluator, scope, call):
                for name, argument in bind(call, *called).items():
                    yield Input(called[0], name), scope, [argument]


def _called(evaluator: Evaluator, scope: Scope, call: ast.Call) -> tuple[Function, bool] | None:
    """The function, and whether its first parameter is filled in."""
    if callee := evaluator.calls.callee(scope, call.func):
        traits = evaluator.traits(callee.function)
        is_on_class = isinstance(callee.receiver, ClassOf) and not traits.takes_class
        return callee.function, bool(callee.receiver) and not (traits.is_static or is_on_class)
    made = evaluator.own(scope, call.func)
    cls = evaluator.hierarchy.class_of(made.instance) if isinstance(made, ClassOf) else None
    found = evaluator.hierarchy.member(cls, "__init__") if cls else None
    return (found[1], True) if found and isinstance(found[1], Function) else None


def _reach(fed: Mapping[Input, set[Input]], start: Input) -> int:
    seen, pending = {start}, [start]
    while pending:
        new = fed.get(pending.pop(), set()) - seen
        seen |= new
        pending += new
    return len(seen) - 1
