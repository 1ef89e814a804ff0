"""Put each function before the guards that need to look at the rest of the project."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from truestub.annotate.guards.readers import Readers
from truestub.annotate.guards.torchscript import TorchScript
from truestub.annotate.outcomes import Reason
from truestub.index.scopes import Function


class Clearance(NamedTuple):
    objection: Reason | None  # To any annotation.
    may_be_scripted: bool = False


def clear(readers: Mapping[Function, Readers], script: TorchScript) -> list[Clearance]:
    objections = {each: _objection(each, readers[each], script) for each in readers}
    return [Clearance(reason, script.has_reached(each)) for each, reason in objections.items()]


def _objection(function: Function, readers: Readers, script: TorchScript) -> Reason | None:
    try:
        if script.compiles(function):
            return Reason("torchscript", "TorchScript compiles its annotations")
        script.search_callers(function)
        return readers.objects(function)
    except RecursionError:
        return Reason("too-complex", "the code around it nests too deeply to follow")
