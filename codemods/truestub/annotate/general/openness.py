"""Tell a parameter that takes anything from one whose samples show its type.

A test passes a generic function whatever is at hand. Such samples say nothing of other callers.
"""

from __future__ import annotations

from collections.abc import Sequence

from truestub.annotate.general.words import ANY_COLLECTION, ANY_VALUE, words
from truestub.annotate.usage.needs import Needs
from truestub.index.hierarchy import Hierarchy
from truestub.index.layout import Origin
from truestub.model.types import (
    ANY,
    NONE,
    FixedTuple,
    Instance,
    Signature,
    Type,
    is_definite,
    is_instance_of,
    map_parts,
    members,
    walk,
)


def takes_anything(
    hierarchy: Hierarchy, name: str, merged: Type, needs: Needs, explained: Sequence[Type]
) -> bool:
    """`explained` are the types that the code itself speaks of, as by a default or a test."""
    options = [each for each in members(merged) if each is not NONE]
    if _is_named(name, ANY_VALUE) and len(options) > 1 and are_filler(hierarchy, options, 2):
        return needs.is_type_tested or not needs.members
    if needs.members or any(map(is_definite, needs.declared)):
        return False
    others = [e for e in options if not any(hierarchy.fits(_bare(e), _bare(o)) for o in explained)]
    if _is_named(name, {"key"}) and len(options) == 1 and is_instance_of(options[0], "str"):
        return False
    if _is_named(name, ANY_VALUE):
        return len(options) > 1 or any(_is_filler(hierarchy, each) for each in others)
    return len(options) > 2 and are_filler(hierarchy, others, 2)


def with_open_items(hierarchy: Hierarchy, name: str, type_: Type, needs: Needs) -> Type:
    """With `Any` for the items of a container that may hold anything."""
    if not isinstance(type_, Instance | FixedTuple) or any(map(is_definite, needs.declared)):
        return type_
    if _is_named(name, ANY_COLLECTION | ANY_VALUE) and not needs.uses_items:
        keeps_key = isinstance(type_, Instance) and len(type_.args) == 2
        opened = map_parts(type_, lambda part: ANY if _is_filler(hierarchy, part) else part)
        if keeps_key and isinstance(type_, Instance) and isinstance(opened, Instance):
            if is_instance_of(type_.args[0], "str"):
                return Instance(type_.cls, (type_.args[0], opened.args[1]))
        return opened
    return type_


def without_echoes(result: Type, open_samples: Sequence[Type]) -> Type:
    """With `Any` for each part of a result that may just be what an open parameter was given."""
    echoes = {_bare(part) for each in open_samples for part in walk(each)} - {NONE}

    def cleared(part: Type) -> Type:
        is_container = isinstance(part, FixedTuple) or (isinstance(part, Instance) and part.args)
        if _bare(part) in echoes and not is_container and not is_instance_of(part, "bool"):
            return ANY
        changed = map_parts(part, cleared)
        return ANY if ANY in members(changed) else changed

    return cleared(result)


def are_filler(hierarchy: Hierarchy, types: Sequence[Type], least: int) -> bool:
    """Whether that many are of the standard classes, and are not just text in its usual forms."""
    found = [each for each in types if each is not NONE and _is_filler(hierarchy, each)]
    is_text = all(is_instance_of(each, "str", "bytes") or _holds_text(each) for each in found)
    return len(found) >= least and not (is_text and least > 1)


def _is_named(name: str, generic: set[str]) -> bool:
    return bool(parts := words(name)) and parts[-1] in generic


def _is_filler(hierarchy: Hierarchy, type_: Type) -> bool:
    """Whether it is made of the standard classes, as a test's data is."""
    classes = [hierarchy.class_of(part) for part in walk(type_)]
    is_called = any(isinstance(part, Signature) for part in walk(type_))
    return not is_called and all(e.module.origin is Origin.STDLIB for e in classes if e)


def _holds_text(type_: Type) -> bool:
    args = type_.args if isinstance(type_, Instance) else ()
    return len(args) == 1 and is_instance_of(args[0], "str")


def _bare(type_: Type) -> Type:
    return Instance(type_.cls) if isinstance(type_, Instance) else type_
