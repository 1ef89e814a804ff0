"""Turn the evidence that decides a site into an edit, if the guards and the file's names allow."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial

from truestub.annotate.guards.clearance import Guards
from truestub.annotate.guards.torchscript import is_scriptable
from truestub.annotate.plans import FilePlan
from truestub.emit.edits import Edit
from truestub.emit.speller import Speller, Spelling
from truestub.index.scopes import Function, Module
from truestub.model.codes import Reason
from truestub.model.evidence import Evidence
from truestub.model.types import NONE, first_unknown


def record(
    plans: Mapping[Module, FilePlan], guards: Guards, function: Function, evidence: Evidence
) -> bool:
    """Add an edit to its file's plan, or else the reason for a skip. True for an edit."""
    plan, parameter = plans[function.module], evidence.site.name or None
    if unknown := first_unknown(evidence.type):
        plan.skip(function, Reason(unknown.code, unknown.detail), parameter)
        return False
    spelling = _spell(plan.speller, guards, function, evidence)
    if isinstance(spelling, Reason):
        plan.skip(function, spelling, parameter)
        return False
    plan.add(Edit(function, spelling, parameter), evidence)
    return True


def _spell(
    speller: Speller, guards: Guards, function: Function, evidence: Evidence
) -> Spelling | Reason:
    if evidence.site.name and (objection := guards.against_parameters(function)):
        return objection
    if evidence.type is not NONE and (objection := guards.against_value(function)):
        return objection
    spell = partial(speller.spell, evidence.type, function, evidence.code != "inherited")
    try:
        spelling, by_reader = spell(), guards.against_strings(function)
        if isinstance(spelling, Spelling) and not spelling.is_live:
            if by_reader or guards.may_be_scripted(function):
                spelling = spell(is_read=True)
    except RecursionError:
        return Reason("too-complex", "the code around it nests too deeply to follow")
    if isinstance(spelling, Reason):
        return spelling
    if not (spelling.is_live and is_scriptable(evidence.type, function)):
        if guards.may_be_scripted(function):
            message = f"TorchScript may compile it, and does not accept `{spelling.text}`"
            return Reason("torchscript", message)
    return by_reader if by_reader and not spelling.is_live else spelling
