"""Put each function before the guards that need to look at the rest of the project."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from truestub.annotate.guards.introspection import Introspection
from truestub.annotate.guards.torchscript import TorchScript
from truestub.index.scopes import Function
from truestub.model.codes import Reason


class Clearance(NamedTuple):
    objection: Reason | None  # To any annotation.
    may_be_scripted: bool = False


def clear(introspection: Mapping[Function, Introspection], script: TorchScript) -> list[Clearance]:
    objections = {each: _objection(each, introspection[each], script) for each in introspection}
    return [Clearance(reason, script.has_reached(each)) for each, reason in objections.items()]


def _objection(
    function: Function, introspection: Introspection, script: TorchScript
) -> Reason | None:
    try:
        if script.compiles(function):
            return Reason("torchscript", "TorchScript compiles its annotations")
        script.search_callers(function)
        return introspection.objects(function)
    except RecursionError:
        return Reason("too-complex", "the code around it nests too deeply to follow")
