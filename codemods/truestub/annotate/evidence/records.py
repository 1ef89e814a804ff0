"""A TypedDict, for a dict that always has the same keys and for `**kwargs` read by known keys."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.general.records import Record
from truestub.annotate.infer.evaluator import Evaluator
from truestub.annotate.subjects import Parameter, Result, Subject
from truestub.annotate.usage.consumers import is_only_read
from truestub.annotate.usage.needs import reads_of
from truestub.index.resolve import definitions
from truestub.index.syntax import position, returned_values
from truestub.model.evidence import Evidence
from truestub.model.types import (
    ANY,
    NONE,
    Type,
    is_definite,
    members,
)

_MOST_KEYS = 20
_HAS_UNPACK = (3, 11)


def result(subject: Result, evaluator: Evaluator) -> Iterator[Evidence]:
    function, records = subject.function, subject.context.records
    if not subject.context.has_fallbacks or b"{" not in function.text or function.yields:
        return
    displays = [_entries(each) for each in returned_values(function.node)]
    if not displays or not displays[0] or any(e.keys() != displays[0].keys() for e in displays):
        return
    if NONE in members(subject.returned) or not _stands_alone(subject, evaluator):
        return
    found = records.existing(function, set(displays[0]))
    if not found and len(displays[0]) <= _MOST_KEYS:
        columns = {k: [evaluator.type_of(function, e[k]) for e in displays] for k in displays[0]}
        fields = {key: _field(subject, types, evaluator) for key, types in columns.items()}
        is_known = all(is_definite(each) and each is not NONE for each in fields.values())
        if is_known and len({*fields.values()}) > 1 and is_only_read(evaluator.index, function):
            found = records.declare(function, "result", Record(fields, True))
    if found:
        yield subject.exactly(found, "it always returns a dict with these keys")


def parameter(subject: Parameter, evaluator: Evaluator) -> Iterator[Evidence]:
    function = subject.function
    if subject.arg is not function.node.args.kwarg or evaluator.index.target.version < _HAS_UNPACK:
        return
    uses = sorted(reads_of(function, subject.name), key=lambda each: position(each[0]))
    reads = [_read(*each) for each in uses]
    keys = {each[0]: [] for each in reads if each} if all(reads) else dict[str, list[Type]]()
    if not keys or subject.uses.assigned or not _stands_alone(subject, evaluator):
        return
    for key, default in filter(None, reads):
        keys[key] += [evaluator.own(function, default)] if default else ()
    for passed, value in subject.arrivals.keywords(function, subject.name):
        if passed is None or passed not in keys:
            return  # A caller passes one that the body ignores.
        keys[passed].append(value)
    fields = {}
    for key, types in keys.items():
        type_ = _field(subject, [each for each in types if is_definite(each)], evaluator)
        fields[key] = type_ if is_definite(type_) and type_ is not NONE else ANY
    named = {each.arg for each in evaluator.traits.own_parameters(function)}
    if set(fields.values()) != {ANY} and len(fields) <= _MOST_KEYS and named.isdisjoint(fields):
        if found := subject.context.records.declare(function, "kwargs", Record(fields, False)):
            yield subject.exactly(found, "it is read only by these keys")


def _field(subject: Subject, types: list[Type], evaluator: Evaluator) -> Type:
    joined = evaluator.joins.join(map(evaluator.joins.detached, types))
    return evaluator.finisher.loosely(subject.function, joined)


def _stands_alone(subject: Subject, evaluator: Evaluator) -> bool:
    function, relatives = subject.function, evaluator.relatives
    is_related = relatives.overridden(function) or relatives.overriders(function).members
    return not is_related and len(definitions(function)) == 1 and function.outermost is function


def _entries(node: ast.expr | None) -> dict[str, ast.expr]:
    keys, values = (node.keys, node.values) if isinstance(node, ast.Dict) else ([], [])
    texts = [k.value for k in keys if isinstance(k, ast.Constant) and isinstance(k.value, str)]
    return dict(zip(texts, values, strict=True)) if len(texts) == len(keys) else {}


def _read(node: ast.expr, parents: dict[ast.AST, ast.AST]) -> tuple[str, ast.expr | None] | None:
    """The key and the default of one use, or None if it is of another kind."""
    match parents[node], parents.get(parents[node]):
        case ast.Subscript(_, ast.Constant(str(key)), ast.Load()), _:
            return key, None
        case ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()]), _:
            return key, None
        case ast.Attribute(attr="get" | "pop"), ast.Call(_, [ast.Constant(str(key)), *default]):
            return key, next(iter(default), None)
    return None
