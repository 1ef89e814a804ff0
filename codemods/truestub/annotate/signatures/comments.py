"""Turn a signature's type comments into annotations."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.comments import has_type_comment, opts_out
from truestub.annotate.outcomes import Reason
from truestub.annotate.rewrite.files import Edit
from truestub.annotate.signatures.clearance import objection, own_parameters
from truestub.annotate.spell.copying import Meaning, copied
from truestub.annotate.spell.names import Reference, UnnameableError
from truestub.annotate.spell.speller import Sketch
from truestub.editing.header import find_header
from truestub.index.resolve import full_name
from truestub.index.scopes import Function, Module
from truestub.index.syntax import is_constant, parameters
from truestub.source import Splice

_COMMENT = re.compile(rb"[ \t]*(#[ \t]*type:(?![ \t]*ignore)([^#\r\n]*))(#?)")
_CONVERTED = Reason("from-comment", "its type comment says so")


def convert(draft: Draft, module: Module) -> None:
    for function in module.functions if b"type:" in module.source.data else ():
        if not has_type_comment(function) or opts_out(function) or opts_out(function, True):
            continue
        if objection(draft, function):
            continue
        try:
            types, removals = _read(draft, function)
        except (SyntaxError, ValueError):
            continue  # It is then skipped for having a type comment.
        speller, resolve = draft.speller(module), partial(_meaning, draft)
        spelt = {name: copied(speller, node, function, resolve) for name, node in types.items()}
        good = {name: each for name, each in spelt.items() if not isinstance(each, Reason)}
        for name, spelling in good.items() if len(good) == len(spelt) else ():
            draft.plan(module).add(Edit(function, spelling, name, function, removals), _CONVERTED)


def _read(
    draft: Draft, function: Function
) -> tuple[dict[str | None, ast.expr], tuple[Splice, ...]]:
    source, node = function.module.source, function.node
    if node.returns or any(each.annotation for each in parameters(node)):
        raise ValueError("it has annotations too")
    colon, removals = find_header(source, node).colon, []
    types: dict[str | None, ast.expr] = {}
    for found in _comments(function):
        text = found[2].decode().strip()
        if found.start(1) < colon:
            owner = [each for each in parameters(node) if source.end(each) < found.start(1)][-1:]
            if not owner or owner[0].arg in types:
                raise ValueError("it belongs to no parameter")
            types[owner[0].arg] = ast.parse(text, mode="eval").body
        else:
            whole = ast.parse(text, mode="func_type")
            assert isinstance(whole, ast.FunctionType)
            given, every = whole.argtypes, parameters(node)
            if len(given) != 1 or not is_constant(given[0], ...):
                named = every if len(given) == len(every) else own_parameters(draft, function)
                types.update(zip((each.arg for each in named), given, strict=True))
            types[None] = whole.returns
        removals.append(_removal(function.module, found))
    return types, tuple(removals)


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


def _meaning(draft: Draft, name: str, sketch: Sketch) -> Meaning:
    place, head = sketch.place, name.partition(".")[0]
    if draft.index.lookup(place.parent, head) is None:
        raise UnnameableError(f"`{head}` is not defined")
    home = full_name(draft.index.resolve(place.parent, ast.parse(name, mode="eval").body))
    written = draft.index.written_name(place.parent, ast.parse(name, mode="eval").body)
    is_builtin = home.startswith("builtins.") and written == name == head
    is_standard = is_builtin or written.startswith("typing.")
    is_bound = is_builtin or draft.speller(place.module).names.is_live(head, place)
    return Meaning(Reference(name, is_bound and (is_standard or name == head)), is_standard)
