"""Whether a function's parameters may be annotated at all."""

from __future__ import annotations

import ast

from truestub.annotate.drafts import Draft
from truestub.annotate.guards.clearance import clear
from truestub.index.scopes import Function
from truestub.index.syntax import parameters
from truestub.model.codes import Reason


def objection(draft: Draft, function: Function) -> Reason | None:
    """TorchScript takes a bare parameter for a tensor, so any annotation changes what it does."""
    readers = draft.readers(draft.styles[function.module.path], True)
    [clearance] = clear({function: readers}, draft.torchscript)
    if not clearance.objection and clearance.may_be_scripted:
        return Reason("torchscript", "TorchScript may compile it, and acts on its annotations")
    return clearance.objection


def own_parameters(draft: Draft, function: Function) -> list[ast.arg]:
    """Without `self` or `cls`."""
    found = parameters(function.node)
    is_bound = function.owner and not draft.traits(function).is_static
    return found[1:] if is_bound and found[:1] != [function.node.args.vararg] else found
