"""Put each function before the guards that need to look at the rest of the project."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from truestub.annotate.guards.readers import Readers
from truestub.annotate.guards.torchscript import TorchScript
from truestub.annotate.outcomes import Reason
from truestub.index.scopes import Function


class Clearance(NamedTuple):
    objection: Reason | None  # To any annotation.
    may_be_scripted: bool = False


def clear(functions: Sequence[Function], readers: Readers, script: TorchScript) -> list[Clearance]:
    objections = [_objection(function, readers, script) for function in functions]
    return [
        Clearance(objection, script.has_reached(function))
        for function, objection in zip(functions, objections, strict=True)
    ]


def _objection(function: Function, readers: Readers, script: TorchScript) -> Reason | None:
    try:
        if script.compiles(function):
            return Reason("torchscript", "TorchScript compiles its annotations")
        script.search_callers(function)
        return readers.objects(function)
    except RecursionError:
        return Reason("too-complex", "the code around it nests too deeply to follow")
