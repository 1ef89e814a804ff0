"""The parameters that stand for one another, in a method and in those that override it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from truestub.annotate.infer.overrides import Relatives
from truestub.index.scopes import Function
from truestub.index.syntax import parameters


def twin(function: Function, arg: ast.arg, relative: Function) -> ast.arg | None:
    own, other = function.node.args, relative.node.args
    names = [each.arg for each in parameters(function.node)]
    if arg in (own.vararg, own.kwarg):  # Only if it gathers just what the other's does.
        is_alike = names == [each.arg for each in parameters(relative.node)]
        return (other.vararg if arg is own.vararg else other.kwarg) if is_alike else None
    positional = [*other.posonlyargs, *other.args]
    named = {each.arg: each for each in (*positional, *other.kwonlyargs)}
    pairs = zip([*own.posonlyargs, *own.args], positional, strict=False)
    by_place = next((theirs for ours, theirs in pairs if ours is arg), None)
    return named.get(arg.arg) or (by_place if by_place and by_place.arg not in names else None)


def below(relatives: Relatives, function: Function) -> list[Function]:
    """Itself, and all that may run in its place."""
    others = (each for _, each in relatives.overriders(function).members)
    return [function, *(each for each in others if isinstance(each, Function))]


def twins_below(
    relatives: Relatives, function: Function, arg: ast.arg
) -> Iterator[tuple[Function, ast.arg]]:
    for each in below(relatives, function):
        if found := arg if each is function else twin(function, arg, each):
            yield each, found
