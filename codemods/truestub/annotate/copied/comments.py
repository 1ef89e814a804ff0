"""Turn a signature's type comments into annotations."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from truestub.annotate.copied.refusals import Refusal
from truestub.annotate.guards.clearance import Guards
from truestub.annotate.guards.comments import has_type_comment, opts_out
from truestub.annotate.infer.evaluator import Evaluator
from truestub.emit.copying import Meaning, copied
from truestub.emit.edits import Edit
from truestub.emit.forms import SINCE
from truestub.emit.header import find_header
from truestub.emit.names import Reference, UnnameableError
from truestub.emit.speller import Sketch, Speller
from truestub.emit.stdlib import CHECKER_BUILTINS, exists_everywhere
from truestub.index.resolve import Index
from truestub.index.scopes import Class, Function, Module, visible_scopes
from truestub.index.syntax import is_constant, parameters
from truestub.model.codes import Reason
from truestub.project.output import count
from truestub.project.source import Splice

_COMMENT = re.compile(rb"[ \t]*(#[ \t]*type:(?![ \t]*ignore)([^#\r\n]*))(#?)")


def convert(
    evaluator: Evaluator, guards: Guards, speller: Speller, module: Module
) -> Iterator[Edit | Refusal]:
    for function in module.functions if b"type:" in module.source.data else ():
        if not has_type_comment(function) or opts_out(function) or opts_out(function, True):
            continue
        if guards.against_signature(function):
            continue
        own = evaluator.traits.own_parameters(function)
        try:
            yield from _edits(evaluator.index, speller, function, own)
            guards.converted.add(function)
        except UnnameableError as error:
            reason = Reason("type-comment", f"its type comment is not converted: {error}")
            bare = [each.arg for each in own if not each.annotation]
            for name in bare if function.node.returns else (*bare, None):
                yield Refusal(function, name, reason)


def _edits(index: Index, speller: Speller, function: Function, own: list[ast.arg]) -> list[Edit]:
    """All of them or none, since the comments go."""
    types, removals = _read(function, own)
    resolve, edits = partial(_meaning, index, speller), []
    for name, node in types.items():
        if isinstance(spelling := copied(speller, node, function, resolve), Reason):
            raise UnnameableError(spelling.message)
        edits.append(Edit(function, spelling, name, function, removals))
    return edits


def _read(
    function: Function, own: list[ast.arg]
) -> tuple[dict[str | None, ast.expr], tuple[Splice, ...]]:
    source, node = function.module.source, function.node
    if node.returns or any(each.annotation for each in parameters(node)):
        raise UnnameableError("the signature has annotations too")
    colon, removals = find_header(source, node).colon, []
    types: dict[str | None, ast.expr] = {}
    for found in _comments(function):
        text = found[2].decode().strip()
        if found.start(1) < colon:
            owner = [each for each in parameters(node) if source.end(each) < found.start(1)][-1:]
            if not owner or owner[0].arg in types:
                raise UnnameableError(f"`{text}` belongs to no parameter")
            one = _parsed(text, "eval")
            assert isinstance(one, ast.Expression)
            types[owner[0].arg] = one.body
        else:
            whole = _parsed(text, "func_type")
            assert isinstance(whole, ast.FunctionType)
            given, every = whole.argtypes, parameters(node)
            if len(given) != 1 or not is_constant(given[0], ...):
                named = every if len(given) == len(every) else own
                if len(given) != len(named):
                    counts = f"{count(len(given), 'type')} for {count(len(named), 'parameter')}"
                    raise UnnameableError(f"it has {counts}")
                types.update(zip((each.arg for each in named), given, strict=True))
            types[None] = whole.returns
        removals.append(_removal(function.module, found))
    return types, tuple(removals)


def _parsed(text: str, mode: str) -> ast.AST:
    try:
        return ast.parse(text, mode=mode)
    except (SyntaxError, ValueError):
        wanted = "a type" if mode == "eval" else "of the form `(types) -> type`"
        raise UnnameableError(f"`{text}` is not {wanted}") from None


def _comments(function: Function) -> Iterator[re.Match[bytes]]:
    source, node = function.module.source, function.node
    defaults = [each for each in (*node.args.defaults, *node.args.kw_defaults) if each]
    for found in _COMMENT.finditer(source.data, source.start(node), source.start(node.body[0])):
        if not any(source.start(each) < found.start(1) < source.end(each) for each in defaults):
            yield found


def _removal(module: Module, found: re.Match[bytes]) -> Splice:
    source, line = module.source, module.source.line_at(found.start(1))
    if found[3]:  # Another comment follows.
        return Splice(found.start(1), found.start(3), "")
    if found.start() == source.line_start(line):
        return Splice(found.start(), source.line_start(line + 1), "")
    return Splice(found.start(), found.end(), "")


def _meaning(index: Index, speller: Speller, name: str, sketch: Sketch) -> Meaning:
    place, (head, _, rest) = sketch.place, name.partition(".")
    node = ast.parse(name, mode="eval").body
    bindings = next(
        filter(None, (each.names.bindings.get(head) for each in visible_scopes(place.parent))), None
    )
    if index.lookup(place.parent, head) is None or (not bindings and head in CHECKER_BUILTINS):
        raise UnnameableError(f"`{head}` is not defined")
    symbol = index.resolve(place.parent, node)
    if not bindings:
        # `WindowsError` is another name for a class that every platform has.
        is_live = name in ("EnvironmentError", "IOError") or (
            isinstance(symbol, Class)
            and symbol.fullname == f"builtins.{name}"
            and exists_everywhere(symbol, "builtins", speller.target, index.layout)
        )
        return Meaning(Reference(name, is_live), value=speller.value_of(symbol))
    is_live = speller.names.is_live(head, place) and not head.startswith("__")  # Not mangled.
    if rest:
        is_there = rest in SINCE and SINCE[rest] <= speller.target
        is_live &= is_there and bindings[0].imported == ("typing", None, 0)
    written = index.written_name(place.parent, node)
    value = written if written.startswith("typing.") else speller.value_of(symbol)
    return Meaning(Reference(name, is_live), value=value)
