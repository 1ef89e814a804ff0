"""The edits whose types were inferred from other edits.

A parameter that a checker objects to may well be false. Once it is bare again, nothing would
object to a result that was inferred from it, so that has to go too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from truestub.annotate.plans import FilePlan
from truestub.annotate.verify.blame import type_names
from truestub.emit.edits import Edit

# These only looked at other annotations for something that speaks against them.
_INDEPENDENT = ("no-value", "never-returns", "convention", "default-value", "traced", "documented")


def derived_edits(plans: Sequence[FilePlan]) -> dict[Edit, list[Edit]]:
    evidence = {edit: plan.evidence[edit] for plan in plans for edit in plan.edits}
    by_site = {each.site: edit for edit, each in evidence.items()}
    found: dict[Edit, list[Edit]] = defaultdict(list)
    for edit, each in evidence.items():
        if each.code in _INDEPENDENT:
            continue
        for ground in filter(None, map(by_site.get, each.depends_on - {each.site})):
            # What a function computes from a parameter may have any type.
            is_own = edit.function is ground.function and not edit.parameter
            if is_own or (type_names(ground) & type_names(edit)) - {"None"}:
                found[ground].append(edit)
    return found
