"""How sure each edit is: no surer than its evidence, nor than the edits that it rests on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from truestub.model.codes import GUESSES
from truestub.model.evidence import Evidence
from truestub.model.sites import Site

HIGH, MEDIUM, LOW = "high", "medium", "low"
_DOUBTS = {
    LOW: GUESSES,
    MEDIUM: ("traced", "documented", "default-value"),
}
_SELF_EVIDENT = ("no-value", "never-returns", "convention", "from-comment", "from-stub")


def rate(edits: Iterable[Evidence]) -> dict[Site, str]:
    every = list(edits)
    readers: defaultdict[Site, list[Site]] = defaultdict(list)
    for each in every:
        is_own = each.code in _SELF_EVIDENT or any(each.code in codes for codes in _DOUBTS.values())
        for ground in () if is_own else each.depends_on:
            readers[ground].append(each.site)
    found: dict[Site, str] = {}
    for level, codes in _DOUBTS.items():
        pending = [each.site for each in every if each.code in codes]
        for site in pending:
            if site not in found:
                found[site] = level
                pending += readers[site]
    return {each.site: found.get(each.site, HIGH) for each in every}
